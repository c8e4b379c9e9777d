"""The cost report as rows of text: for the terminal, the page and CSV."""

import csv
import io
from collections.abc import Sequence
from datetime import UTC, datetime

from flockyard.reports.cost import Amounts, Key, Report, Row, Total, money
from flockyard.reports.waste import CLASSES, title

Table = tuple[list[str], list[list[str]]]
_AMOUNTS = ("Cost", "Core-hours", "Machine-hours")
_IN_CSV = ("dollars", "core_hours", "machine_hours", "job_hours", "runs")


def summary(report: Report) -> str:
    since, until = (datetime.fromtimestamp(each, UTC) for each in (report.since, report.until))
    total = report.total
    return (
        f"From {since:%F %H:%M} to {until:%F %H:%M} UTC: {money(total.dollars)} for "
        f"{total.machine_hours:,.2f} machine-hours, in which {total.runs:,} runs of jobs ended."
    )


def warnings(report: Report) -> list[str]:
    return [f"{key} is damaged or of a later release, and is left out." for key in report.damaged]


def classes(total: Total) -> Table:
    rows = [
        [title(kind), *_amounts(each), f"{each.machine_hours / (total.machine_hours or 1):.1%}"]
        for kind, each in total.classes.items()
    ]
    return ["Class", *_AMOUNTS, "Share"], [*rows, ["Billed", *_amounts(total), ""]]


def breakdown(by: Sequence[Key], rows: Sequence[Row]) -> Table:
    headings = [*map(title, by), *_AMOUNTS, "Job-hours", "Runs", "Goodput"]
    return headings, [
        [
            *("(no job)" if name is None else name or "(none)" for name in row.names.values()),
            *_amounts(row),
            f"{row.job_hours:,.2f}",
            f"{row.runs:,}",
            f"{row.classes['goodput'].machine_hours / (row.machine_hours or 1):.0%}",
        ]
        for row in rows
    ]


def as_csv(report: Report) -> str:
    text = io.StringIO()
    # A spreadsheet that splits at semicolons keeps quoted text whole too.
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    columns = [(kind, name) for name in Amounts.model_fields for kind in CLASSES]
    writer.writerow([*report.by, *_IN_CSV, *(f"{kind}_{name}" for kind, name in columns)])
    for row in report.rows:
        numbers = [getattr(row, name) for name in _IN_CSV]
        numbers += [getattr(row.classes[kind], name) for kind, name in columns]
        writer.writerow([*map(_cell, row.names.values()), *(round(n, 6) for n in numbers)])
    return text.getvalue()


def _cell(name: str | None) -> str:
    """A spreadsheet takes for a formula, a number or a date only what begins with no letter."""
    if name is None:
        return "(no job)"
    text = "".join(each if each.isprintable() else " " for each in name)
    return text if not text or text[0].isalpha() else f"'{text}"


def _amounts(each: Amounts) -> list[str]:
    return [money(each.dollars), f"{each.core_hours:,.2f}", f"{each.machine_hours:,.2f}"]
