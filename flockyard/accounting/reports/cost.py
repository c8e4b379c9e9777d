"""The cost report: the autoscaler's pages, added up. Its JSON form is public (docs/cost.md)."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Literal, get_args

from pydantic import BaseModel

from flockyard.accounting.reports.bill import BillLine, bill_of
from flockyard.accounting.reports.waste import CLASSES, DESCRIPTIONS, PILOT_REMEDIES, Class
from flockyard.accounting.usage.rows import Cause
from flockyard.accounting.usage_pages import Line, Page
from flockyard.batches import batches

Key = Literal["user", "accounting_group", "home", "group", "job", "cluster"]
KEYS: tuple[Key, ...] = get_args(Key)
_MOST_POINTS = 240


def money(dollars: float) -> str:
    return f"${dollars:,.4f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"


class Amounts(BaseModel):
    dollars: float
    core_hours: float
    machine_hours: float
    gpu_hours: float = 0
    gpu_core_hours: float = 0


class Total(Amounts):
    job_hours: float
    runs: int
    classes: dict[Class, Amounts]


class Row(Total):
    """A name is None for time that no job had, and empty for a job that has no such name."""

    names: dict[Key, str | None]


class Waste(Amounts):
    kind: Class
    what: str
    group: str
    setting: str
    remedy: str

    def sentence(self) -> str:
        return (
            f"The largest waste is {self.what}: {money(self.dollars)} and {self.core_hours:,.2f} "
            f"core-hours, most of it in {self.group}. See {self.setting}: {self.remedy}."
        )


class TimeSeries(BaseModel):
    """Means over steps of so many seconds: idle jobs, machines, dollars an hour, cores by class."""

    start: float = 0
    step: float = 0
    series: dict[str, list[float]] = {}


class Report(BaseModel):
    version: Literal[1] = 1
    pool: str
    since: float
    until: float
    total: Total
    bill: list[BillLine] = []
    by: list[Key]
    rows: list[Row]
    largest_waste: Waste | None
    course: TimeSeries
    damaged: list[str]


class CostAccounts:
    def __init__(self, pool: str, since: float, until: float, pages: Sequence[Page]) -> None:
        self._pool, self._since, self._until, self._pages = pool, since, until, pages
        self._lines = [line for page in pages for line in page.lines]

    def report(self, by: Sequence[Key]) -> Report:
        return Report(
            pool=self._pool,
            since=self._since,
            until=self._until,
            total=_total(self._lines),
            bill=bill_of(self._pages),
            by=list(by),
            rows=self.rows(by),
            largest_waste=_largest_waste(self._lines),
            course=_course(self._pages),
            damaged=sorted({key for page in self._pages for key in page.damaged}),
        )

    def rows(self, by: Sequence[Key]) -> list[Row]:
        parts = defaultdict(list)
        for line in self._lines:
            names = (getattr(line, key) if line.user or key == "group" else None for key in by)
            parts[tuple(names)].append(line)
        rows = [
            Row(names=dict(zip(by, names, strict=True)), **dict(_total(lines)))
            for names, lines in parts.items()
        ]
        return sorted(rows, key=lambda row: (-row.dollars, -row.core_hours, str(row.names)))


def _amounts(lines: Iterable[Line]) -> Amounts:
    listed = list(lines)
    return Amounts(
        **{name: sum(getattr(line, name) for line in listed) for name in Amounts.model_fields}
    )


def _total(lines: Sequence[Line]) -> Total:
    return Total(
        **dict(_amounts(lines)),
        job_hours=sum(line.job_hours for line in lines),
        runs=round(sum(line.runs for line in lines)),
        classes={
            kind: _amounts(line for line in lines if DESCRIPTIONS[line.cause].kind == kind)
            for kind in CLASSES
        },
    )


def _weight(lines: Iterable[Line]) -> tuple[float, float]:
    amounts = _amounts(lines)
    return amounts.dollars, amounts.core_hours


def _largest_waste(lines: Sequence[Line]) -> Waste | None:
    """In money, or in core-hours where all is free."""
    causes: defaultdict[Cause, list[Line]] = defaultdict(list)
    for line in lines:
        if DESCRIPTIONS[line.cause].setting and line.machine_hours:
            causes[line.cause].append(line)
    if not causes:
        return None
    cause = max(causes, key=lambda each: _weight(causes[each]))
    groups = defaultdict(list)
    for line in causes[cause]:
        groups[line.group].append(line)
    worst = max(groups.values(), key=_weight)[0]
    kind, what, setting, remedy = DESCRIPTIONS[cause]
    if worst.pilots:
        setting, remedy = PILOT_REMEDIES.get(cause, (setting, remedy))
    return Waste(
        **dict(_amounts(causes[cause])),
        kind=kind,
        what=what,
        group=worst.group,
        setting=setting.replace("NAME", worst.workers or "NAME"),
        remedy=remedy,
    )


def _course(pages: Sequence[Page]) -> TimeSeries:
    """From the first moment at which anything happened to the last."""
    kinds = {str(cause): description.kind for cause, description in DESCRIPTIONS.items()}
    changes: dict[str, defaultdict[int, float]] = {
        name: defaultdict(float) for name in ("demand", "machines", "spend", *CLASSES)
    }
    for page in pages:
        for name, steps in page.changes.items():
            for at, change in steps.items():
                changes[kinds.get(name, name)][at] += change
    moments = [at for steps in changes.values() for at in steps]
    if not moments:
        return TimeSeries()
    span = range(min(moments) - 1, max(moments) + 1)
    width = math.ceil(len(span) / _MOST_POINTS)
    series = {}
    for name, counted in changes.items():
        values = list(accumulate(counted[at] for at in span))
        means = (sum(some) / width for some in batches(values, width))
        series[name] = [max(0, round(mean, 6)) for mean in means]
    return TimeSeries(start=span.start * pages[0].step, step=width * pages[0].step, series=series)
