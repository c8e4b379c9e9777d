"""Turns an environment into HTCondor configuration, boot scripts and join kits."""
