"""Arguments that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

Env = Annotated[
    str, typer.Argument(metavar="ENV", help="A name under environments/, or a folder's path.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write to.")]
