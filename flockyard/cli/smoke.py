"""Tries a deployed pool."""

COMMANDS: tuple[object, ...] = ()
