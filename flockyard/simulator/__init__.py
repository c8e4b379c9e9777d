"""Replays a trace of jobs through the planner, in a model of a pool."""
