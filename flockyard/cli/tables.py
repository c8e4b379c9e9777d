"""Prints for people. Whatever a job or a schedd is called, it stays text."""

import re
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

PIPED_WIDTH = 200


def printable(text: str) -> str:
    """Without the control characters with which text could drive a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def print_line(text: str) -> None:
    print(printable(text))


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """A table with no rows prints nothing."""
    if not rows:
        return
    columns = (Column(heading, overflow="fold") for heading in headings)
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*(Text("" if cell is None else printable(str(cell))) for cell in row))
    print()
    Console(width=None if Console().is_terminal else PIPED_WIDTH).print(table)
