"""Shows what a change would do."""

COMMANDS: tuple[object, ...] = ()
