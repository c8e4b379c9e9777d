"""Decides what to launch, drain and terminate: a pure function of a snapshot."""
