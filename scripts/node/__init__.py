"""Boot scripts and join kits, shipped as flockyard.node."""
