"""Takes a release from one environment to the next."""

COMMANDS: tuple[object, ...] = ()
