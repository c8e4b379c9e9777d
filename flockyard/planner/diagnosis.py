"""Looks closely at one job's whole ad. It may be monstrous, so call these in a sandbox."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from flockyard.planner.ads import AD_ERRORS, BadAd, ClassAd, Machine, machine_ad, parse
from flockyard.planner.clauses import references, refusal
from flockyard.planner.home_ties import home_ties
from flockyard.planner.matching import Amounts, lacking, read_request

_READ_BY_THE_PLANNER = ("requirements", "jobuniverse", "concurrencylimits")
_HELD = 5
_UNITS = {"memory": "MB of memory", "disk": "KB of disk", "cpus": "cores", "gpus": "GPUs"}


class Essence(NamedTuple):
    """Jobs with equal essences get the same answer."""

    ad: str
    home_ties: tuple[str, ...]


class Finding(NamedTuple):
    request: Amounts
    obstacle: str | None


def essence(text: str, wanted: Iterable[str]) -> Essence:
    """Keeps what matching can read. `wanted` are the names that machines may look up in a job."""
    job = parse(text)
    requests = [name.lower() for name in job if name.lower().startswith("request")]
    names, kept = [*_READ_BY_THE_PLANNER, *requests, *wanted], {}
    while names:
        name = names.pop()
        if name not in kept and name in job:
            kept[name] = repr(job.lookup(name))
            names += _names(kept[name])
    if job.get("JobStatus") == _HELD:
        kept["jobstatus"] = str(_HELD)
    fields = "; ".join(f"{name} = {value}" for name, value in sorted(kept.items()))
    return Essence(f"[ {fields} ]", tuple(home_ties(job)))


def names_in(machines: Iterable[Machine]) -> set[str]:
    """The names that the machines' Requirements can come to look up in a job."""
    found: set[str] = set()
    for machine in machines:
        ad, names, seen = machine_ad(machine.text), ["requirements"], set()
        while names:
            if (name := names.pop()) not in seen:
                seen.add(name)
                names += _names(repr(ad.lookup(name))) if name in ad else []
        found |= seen
    return found


def _names(expression: str) -> list[str]:
    return [name.rpartition(".")[2].lower() for name in references(expression)]


def examine(text: str, machines: Sequence[Machine]) -> list[Finding]:
    job = parse(text)
    try:
        requests = [read_request(job, machine) for machine in machines]
        return [
            Finding(request, _obstacle(job, request, machine))
            for request, machine in zip(requests, machines, strict=True)
        ]
    except AD_ERRORS:
        raise BadAd("has an expression that HTCondor cannot evaluate") from None


def _obstacle(job: ClassAd, request: Amounts, machine: Machine) -> str | None:
    """What no change of size would cure comes first."""
    ad = machine_ad(machine.text)
    theirs, ours = refusal(ad, job), refusal(job, ad)
    if theirs and "flockyardoptedin" in theirs.through:
        return "It opts out, with +MayBurst = false."
    if theirs and "flockyardallowed" in theirs.through:
        return f"The pool's burst_constraint keeps it at home: {theirs}."
    if short := lacking(request, machine):
        amount, unit = dict(request)[short], _UNITS.get(short, f"of {short}")
        if amount == float("inf"):
            return f"Its request for {short} is not an amount."
        if not ours or short in ours.clause.lower():
            has = machine.resources[short]
            return f"It asks for {amount:,.10g} {unit}, and a machine has {has:,.10g}."
    if ours:
        return f"Its Requirements fail at {ours}."
    return f"The machine's START fails at {theirs}." if theirs else None
