"""What share of a queue or a history would burst, and why the rest would stay."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from flockyard.batches import batches
from flockyard.condor.ad import Ad
from flockyard.condor.at_start import at_start
from flockyard.condor.classads.ads import AD_ERRORS, BadAd, read_machine
from flockyard.condor.classads.matcher import SECONDS_PER_JOB
from flockyard.condor.sandbox import Overrun, Sandbox
from flockyard.planner.explaining import diagnosis
from flockyard.planner.explaining.explain import explain
from flockyard.planner.explaining.explanation import Explained, Question, Share, Staying, Summary
from flockyard.planner.snapshot import Job, Snapshot
from flockyard.simulator.traces import history
from flockyard.simulator.traces.trace import Line, Trace
from flockyard.spec.errors import UserError

_AT_ONCE = 25
_PLENTY = 1e9
# Reasons that differ only in these are counted as one.
_PARTICULARS = re.compile(r'^\S+ comes nearest\. |"[^"]*"|\S*[/\\]\S*|\d[\d,.]*')


def survey(lines: Iterable[Line], name: str, pool: Snapshot) -> Summary:
    """Each job is judged as if it were idle and alone, in a pool with no machine yet."""
    trace = Trace(name, skip_bad=True)
    jobs, seconds = _shapes(lines, trace, pool)
    if not jobs:
        raise UserError(
            f"{name} holds no job that needs a machine: --summary takes what"
            " `condor_q -allusers -long` or `condor_history -long` prints"
        )
    bursting: list[Share] = []
    reasons = defaultdict[str, list[Staying]](list)
    for shape, found in _explained(list(jobs), pool):
        hours = seconds[shape] * found.request.get("cpus", 1) / 3600
        if why := _why_it_stays(found):
            each = Staying(jobs=jobs[shape], core_hours=hours, detail=why)
            reasons[_PARTICULARS.sub("", why)].append(each)
        else:
            bursting.append(Share(jobs=jobs[shape], core_hours=hours))
    stays = sorted(map(_as_one, reasons.values()), key=lambda each: -each.jobs)
    notes = [f"Jobs {why} are left out: {count:,}." for why, count in trace.skipped.items()]
    if trace.bad_lines:
        notes.append(f"Bad lines: {trace.bad_lines:,}. The first is {trace.messages[0]}.")
    total = _sum([*bursting, *stays])
    return Summary(total=total, bursting=_sum(bursting), staying=stays, notes=notes)


def _shapes(lines: Iterable[Line], trace: Trace, pool: Snapshot) -> tuple[Counter[Ad], Counter[Ad]]:
    """How many jobs each shape has, and for how long they ran."""
    reading = diagnosis.reading([read_machine(g.machine) for g in pool.groups], pool.shared_files)
    wanted = {*history.ALWAYS, *reading.wanted}
    for_paths = {name.lower() for name in re.findall(r"\w+", reading.paths)}
    jobs, seconds = Counter[Ad](), Counter[Ad]()
    with Sandbox() as sandbox:

        @lru_cache(maxsize=4096)
        def shape_of(ad: Ad) -> Ad:
            with suppress(BadAd, Overrun, *AD_ERRORS):
                return sandbox.call(SECONDS_PER_JOB, diagnosis.shape_of, ad, reading)
            return ad  # The planner says what is wrong with it.

        for ad, ran in history.whole_ads(lines, trace):
            shape = shape_of(Ad.of(at_start(ad, wanted | for_paths)))
            jobs[shape] += 1
            seconds[shape] += round(ran)
    return jobs, seconds


def _explained(shapes: list[Ad], pool: Snapshot) -> Iterator[tuple[Ad, Explained]]:
    # Jobs that are explained together must not use up each other's concurrency limits.
    limits = {name: _PLENTY * most for name, most in (pool.concurrency_limits or {}).items()}
    pool = pool.model_copy(update={"concurrency_limits": limits})
    for some in batches(shapes, _AT_ONCE):
        question = Question(jobs=[Job(count=1, ad=ad) for ad in some])
        yield from zip(some, explain(question, pool).jobs, strict=True)


def _why_it_stays(found: Explained) -> str | None:
    """A job that only waits its turn, at a maximum or at the budget, bursts."""
    turn = ("group-full", "budget") if any(fit.is_open for fit in found.groups) else ()
    return next((each.detail for each in found.waiting if each.reason not in turn), None)


def _as_one(alike: list[Staying]) -> Staying:
    """In the words that most of the jobs are given."""
    details = Counter[str]()
    for each in alike:
        details[each.detail] += each.jobs
    return Staying(**_sum(alike).model_dump(), detail=details.most_common(1)[0][0])


def _sum(shares: Sequence[Share]) -> Share:
    hours = round(sum(each.core_hours for each in shares), 3)
    return Share(jobs=sum(each.jobs for each in shares), core_hours=hours)
