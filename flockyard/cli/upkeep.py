"""Takes machines out of service, and puts them back."""

COMMANDS: tuple[object, ...] = ()
