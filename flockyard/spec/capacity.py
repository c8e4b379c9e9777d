"""How large a pool may get, and the collector and the Lambda that this takes.

The figures are those of `python -m benchmarks.scale`, in docs/scale.md.
"""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

from flockyard.spec.catalog import Catalog, InstanceType
from flockyard.spec.reading.finding import Finding
from flockyard.spec.release import DEFAULT_IMAGES, Release
from flockyard.spec.settings import MOST_MACHINES, Limit, Settings

MOST_CORES = 128_000
# The least that Lambda gives.
CLOCK_MEGABYTES = 128
# Of the collector's CPU time: for an ad, for a worker's questions between two updates, and in each
# second for an ad that the autoscaler's queries pass over.
_AD_SECONDS, _WORKER_SECONDS, _SEARCH_SHARE = 0.00015, 0.0018, 0.000004
# One thread takes every update, and must also be able to catch up.
_MOST_OF_A_THREAD = 0.7
_MB_AN_AD, _MB_A_RELAYED_JOB, _SYSTEM_MB = 0.023, 0.1, 900
# The negotiator, which was not measured, holds and searches the same ads.
_WITH_THE_NEGOTIATOR = 2
# Another image than Debian's may run more, and dnf needs far more memory than apt.
_OWN_IMAGE_MB = 400
# A burstable type gives this share of its cores for good, and with 1 GiB that of one core only. AWS
# bills for more.
_BURSTABLE_SHARE = 0.2


def _type(cores: int, memory: int, price: float) -> InstanceType:
    prices = {"linux": {"on-demand": price}}
    return InstanceType.model_validate({"cores": cores, "memory_gib": memory, "prices": prices})


# From which we choose, with the prices of us-east-1 for a catalog that lacks them.
COLLECTORS = {
    "t3.micro": _type(2, 1, 0.0104),
    "t3.small": _type(2, 2, 0.0208),
    "m6i.large": _type(2, 8, 0.096),
    "m6i.xlarge": _type(4, 16, 0.192),
}


def collector_type(release: Release, catalog: Catalog) -> InstanceType | None:
    """The catalog's word on it comes first, and ours fills in what that lacks."""
    name = release.collector.instance_type
    listed, ours = catalog.instance_types.get(name), COLLECTORS.get(name)
    if listed and ours and not listed.price("linux", "on-demand"):
        return listed.model_copy(update={"prices": ours.prices})
    return listed or ours


@dataclass(frozen=True)
class Size:
    """At its limits, with a job on every core."""

    machines: int = 0
    cores: int = 0
    relayed_cores: int = 0
    system_megabytes: int = _SYSTEM_MB

    @classmethod
    def of(cls, kinds: Iterable[tuple[Limit, Collection[int], bool]]) -> "Size":
        """Given for each kind of machine its limit, its types' cores, and whether it is relayed."""
        machines = cores = relayed = 0
        for limit, sizes, is_relayed in (kind for kind in kinds if kind[1]):
            most = max(min(e.max * max(sizes), e.max_cores or math.inf) for e in limit.variants)
            machines += limit.machines(min(sizes))
            cores, relayed = cores + int(most), relayed + int(most) * is_relayed
        return cls(machines, cores, relayed)

    @property
    def lambda_megabytes(self) -> int:
        """Lambda gives CPU by memory, and a whole core at 1,769 MB."""
        return 1024 if self.machines <= 2000 and self.cores <= 20_000 else 1769

    @property
    def seconds_an_update(self) -> float:
        return _AD_SECONDS * (self.machines + self.cores) + _WORKER_SECONDS * self.machines

    def fits(self, name: str, size: InstanceType, update: float) -> bool:
        ads = self.machines + self.cores
        megabytes = _WITH_THE_NEGOTIATOR * _MB_AN_AD * ads + _MB_A_RELAYED_JOB * self.relayed_cores
        load = _WITH_THE_NEGOTIATOR * (self.seconds_an_update / update + _SEARCH_SHARE * ads)
        cores: float = size.cores
        if name[0] == "t" and name[1].isdigit():
            cores = _BURSTABLE_SHARE * min(cores, size.memory_gib)
        return self.system_megabytes + megabytes <= 1024 * size.memory_gib and load <= cores

    def collector(self, update: float) -> str:
        fitting = (name for name, size in COLLECTORS.items() if self.fits(name, size, update))
        return next(fitting, [*COLLECTORS][-1])


def size_of(release: Release, settings: Settings, catalog: Catalog) -> Size:
    known, is_relayed = catalog.instance_types, settings.network.layout == "outbound"
    sizes = {
        name: [known[each].cores for each in workers.instance_types if each in known]
        for name, workers in release.workers.items()
    } | {name: [pilots.cores] for name, pilots in release.pilots.items()}
    size = Size.of(
        (settings.limits.get(name, Limit()), cores, is_relayed and name in release.pilots)
        for name, cores in sizes.items()
    )
    is_own = release.collector.image != DEFAULT_IMAGES["linux"]
    return replace(size, system_megabytes=_SYSTEM_MB + _OWN_IMAGE_MB * is_own)


def with_collector(release: Release, settings: Settings, catalog: Catalog) -> Release:
    """With the smallest that serves the limits, unless the release names one."""
    if "instance_type" in release.collector.model_fields_set:
        return release
    kind = size_of(release, settings, catalog).collector(settings.intervals.update)
    if kind == release.collector.instance_type:
        return release
    collector = release.collector.model_copy(update={"instance_type": kind})
    return release.model_copy(update={"collector": collector})


def refusals(release: Release, settings: Settings, catalog: Catalog) -> Iterator[Finding]:
    size, update = size_of(release, settings, catalog), settings.intervals.update
    allowed = f"the limits allow {size.machines:,} machines with {size.cores:,} cores"
    if size.machines > MOST_MACHINES or size.cores > MOST_CORES:
        message = (
            f"{allowed}, and no pool past {MOST_MACHINES:,} machines or {MOST_CORES:,} cores has "
            "been measured: lower `max`, or set `max_cores`"
        )
        yield Finding("settings", ("limits",), message)
    elif (least := math.ceil(size.seconds_an_update / _MOST_OF_A_THREAD)) > update:
        message = f"{allowed}, whose updates no collector could take so often: raise it to {least}s"
        yield Finding("settings", ("intervals", "update"), message)


def warnings(release: Release, settings: Settings, catalog: Catalog) -> Iterator[Finding]:
    size, update = size_of(release, settings, catalog), settings.intervals.update
    allowed = f"the {size.machines:,} machines with {size.cores:,} cores that the limits allow"
    name, named = release.collector.instance_type, collector_type(release, catalog)
    is_ours = settings.aws and not settings.own_collector
    if is_ours and named and not size.fits(name, named, update) and name != size.collector(update):
        message = f"too small for {allowed}: {size.collector(update)} would do, or leave this out"
        yield Finding("release", ("collector", "instance_type"), message, is_error=False)
    if (settings.lambda_memory or math.inf) < size.lambda_megabytes:
        message = f"too little for {allowed}: {size.lambda_megabytes} would do, or leave this out"
        yield Finding("settings", ("lambda_memory",), message, is_error=False)
