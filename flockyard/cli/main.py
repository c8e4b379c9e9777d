"""The `flockyard` command. Commands import what is slow to load only when they run."""

import sys

import typer

from flockyard.spec.errors import UserError

app = typer.Typer(
    help="Let an HTCondor pool borrow machines.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)


def main() -> None:
    try:
        app()
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
