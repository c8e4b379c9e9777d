"""Jinja templates of HTCondor configuration, shipped as flockyard.condor_config."""
