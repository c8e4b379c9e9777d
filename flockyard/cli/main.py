"""The `flockyard` command. Commands import what is slow to load only when they run."""

import sys

import typer

from flockyard.cli import (
    catalog,
    demo,
    doctor,
    environments,
    join_kit,
    lab,
    operating,
    planning,
    retire,
)
from flockyard.spec.errors import UserError

app = typer.Typer(
    help="Let an HTCondor pool borrow machines.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (environments.init, environments.validate, environments.render, catalog.catalog):
    app.command(rich_help_panel="Environments")(command)
for command in (
    join_kit.join_kit,
    join_kit.store_tokens,
    doctor.doctor,
    operating.status,
    planning.explain,
    planning.plan,
    planning.snapshot,
    operating.logs,
    operating.pause,
    operating.resume,
    retire.retire,
    operating.autoscale,
):
    app.command(rich_help_panel="A deployed pool")(command)
app.command(rich_help_panel="The lab")(demo.demo)
app.add_typer(lab.app, name="lab", rich_help_panel="The lab")


def main() -> None:
    try:
        app()
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
