"""Observe, plan, act."""
