"""The open book: this month's sums, and the last hour, which has yet to become rows.

It is the one object of the accounts that is replaced, and only by whoever read it last. Rows are
first written into it and then appended, so each is appended once although passes die or run twice.
"""

import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from flockyard.accounting.budget import DAY, HOUR, start_of_month
from flockyard.accounting.usage import rows
from flockyard.accounting.usage.rows import Row, pieces
from flockyard.accounting.usage.shares import Payer
from flockyard.accounting.usage.sheet import Sheet
from flockyard.batches import batches
from flockyard.condor.client.runs import Amount, Run
from flockyard.spec.prices import FixedCost

KEY = "usage/open.jsonl.gz"
ROWS_IN_AN_OBJECT = 10_000
_USUAL_DAYS, _FEWEST_RUNS = 7, 3


class Damaged(Exception):
    pass


@dataclass
class Book:
    version: Literal[2]
    # By day: the dollars that rows have, and what counts toward caps, by USER, GROUP and HOME.
    spent: dict[int, float] = field(default_factory=dict)
    paid: dict[int, dict[str, float]] = field(default_factory=dict)
    # By day, and by USER and CORES: the seconds and the number of the jobs that were done.
    run_times: dict[int, dict[str, tuple[Amount, Amount]]] = field(default_factory=dict)
    # The home of each schedd whose jobs have run.
    homes: dict[str, str] = field(default_factory=dict)
    fixed: FixedCost = field(default_factory=FixedCost)
    fixed_since: Amount = 0
    # When the pool had any machine.
    busy: list[tuple[Amount, Amount]] = field(default_factory=list)
    # The most idle jobs in each minute since 1970.
    demand: dict[int, int] = field(default_factory=dict)
    # The end of the last record of version 1 that has been taken over.
    taken_over_until: Amount = 0
    # Rows by day, which wait for more. Then by the key under which they are being appended.
    waiting: dict[int, list[str]] = field(default_factory=dict)
    outgoing: dict[str, list[str]] = field(default_factory=dict)
    # That of the last rows that went out. It is the time, as long as that goes forward.
    batch: int = 0
    written_at: Amount = 0
    sheets: dict[str, Sheet] = field(default_factory=dict)

    def close(self, name: str, until: float) -> int:
        """Turns a machine's time up to then into rows, and gives their number."""
        sheet = self.sheets[name]
        found = list(sheet.rows(name, until, self.homes))
        self._add(found)
        for each in found:
            self.count(int(each["start_time"] // DAY), each["dollars"])
        for day, payer, dollars in sheet.toward_caps(until, self.homes):
            self.charge(day, payer, dollars)
        sheet.close(until)
        return len(found)

    def finish(self, name: str) -> int:
        self.sheets[name].settle()
        count = self.close(name, self.sheets[name].until)
        del self.sheets[name]
        return count

    def count(self, day: int, dollars: float) -> None:
        self.spent[day] = self.spent.get(day, 0) + dollars

    def charge(self, day: int, payer: Payer, dollars: float) -> None:
        paid, name = self.paid.setdefault(day, {}), "\0".join(payer)
        paid[name] = paid.get(name, 0) + dollars

    def payments(self) -> Iterator[tuple[int, Payer, float]]:
        for day, paid in self.paid.items():
            for name, dollars in paid.items():
                user, group, home = [*name.split("\0"), "", ""][:3]
                yield day, (user, group, home), dollars
        for sheet in self.sheets.values():
            yield from sheet.toward_caps(sheet.until, self.homes)

    def note_run_time(self, run: Run, now: float) -> None:
        if run.ending == "done":
            times = self.run_times.setdefault(int(now // DAY), {})
            name = f"{run.user.partition('@')[0].lower()}\0{round(run.cpus)}"
            seconds, count = times.get(name, (0, 0))
            times[name] = seconds + run.end - run.start, count + 1

    def usual_run_times(self) -> dict[tuple[str, int], float]:
        """The mean seconds of the jobs that were done in the last week, by their user and cores."""
        sums: dict[str, tuple[float, float]] = {}
        for name, (seconds, count) in (e for day in self.run_times.values() for e in day.items()):
            before = sums.get(name, (0, 0))
            sums[name] = before[0] + seconds, before[1] + count
        return {
            (name.rpartition("\0")[0], int(name.rpartition("\0")[2])): seconds / count
            for name, (seconds, count) in sums.items()
            if count >= _FEWEST_RUNS
        }

    def note_busy(self, start: float, end: float) -> None:
        if self.busy and start <= self.busy[-1][1]:
            start, end = self.busy[-1][0], max(end, self.busy.pop()[1])
        self.busy.append((start, end))

    def is_due(self, now: float, fixed: FixedCost) -> bool:
        """Rows go out once an hour, and those of an empty pool once a day."""
        if self.waiting or self.demand:
            return now // HOUR > self.batch // HOUR or self._waiting >= ROWS_IN_AN_OBJECT / 2
        return fixed != self.fixed or (fixed.per_hour > 0 and now // DAY > self.batch // DAY)

    def send(self, now: float, fixed: FixedCost) -> None:
        self._add(self._pools_rows(now))
        self.batch = max(self.batch + 1, int(now))
        self.outgoing = {
            rows.key(day, self.batch, part): some
            for day, lines in self.waiting.items()
            for part, some in enumerate(batches(lines, ROWS_IN_AN_OBJECT))
        }
        self.waiting, self.busy, self.fixed, self.fixed_since = {}, [], fixed, now
        self.demand = {minute: n for minute, n in self.demand.items() if minute >= now // 60}
        first, week = start_of_month(now) // DAY, now // DAY - _USUAL_DAYS
        self.spent = {day: each for day, each in self.spent.items() if day >= first}
        self.paid = {day: each for day, each in self.paid.items() if day >= first}
        self.run_times = {day: each for day, each in self.run_times.items() if day >= week}

    def lines(self, now: float) -> Iterator[str]:
        """All that has not been appended for certain, with the running jobs as they stand."""
        for lines in (*self.outgoing.values(), *self.waiting.values()):
            yield from lines
        yield from map(rows.line, self._pools_rows(now, now + 60))
        for name, sheet in self.sheets.items():
            yield from map(rows.line, sheet.rows(name, sheet.until, self.homes))

    @property
    def _waiting(self) -> int:
        return sum(map(len, self.waiting.values()))

    def _add(self, found: Iterable[Row]) -> None:
        for each in found:
            self.waiting.setdefault(int(each["start_time"] // DAY), []).append(rows.line(each))

    def _pools_rows(self, now: float, demand_until: float | None = None) -> Iterator[Row]:
        spans = [(self.fixed_since, now, self.fixed.per_hour)]
        spans += ((start, end, self.fixed.busy_per_hour) for start, end in self.busy)
        for start, end, price in spans:
            for low, high in pieces(start, end, DAY) if price else ():
                yield rows.row(low, high, item="fixed", dollars=price * (high - low) / HOUR)
        for minute, idle in self.demand.items():
            if minute < (demand_until or now) // 60:
                yield rows.row(60.0 * minute, 60.0 * minute + 60, idle_jobs=idle)


_BOOK, _SHEET = TypeAdapter(Book), TypeAdapter(tuple[str, Sheet])


def packed(book: Book) -> bytes:
    """The book itself, and then each sheet, on a line of its own."""
    data = io.BytesIO()
    with gzip.GzipFile(mode="wb", compresslevel=1, fileobj=data, mtime=0) as file:
        file.write(to_json(replace(book, sheets={})) + b"\n")
        file.writelines(to_json(each) + b"\n" for each in book.sheets.items())
    return data.getvalue()


def parsed(data: bytes) -> Book:
    try:
        with gzip.open(io.BytesIO(data)) as file:
            book = _BOOK.validate_json(file.readline())
            book.sheets = dict(map(_SHEET.validate_json, file))
    except (ValidationError, OSError, EOFError, zlib.error):
        raise Damaged from None
    return book
