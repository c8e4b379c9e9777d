"""The Pulumi program, shipped as flockyard.stacks for the lab and init."""
