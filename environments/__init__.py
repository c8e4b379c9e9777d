"""The starting environments, shipped as flockyard.environments for the lab and init."""
