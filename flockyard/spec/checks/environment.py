"""What no single field can show: mistakes between files, and what AWS would refuse later."""

import difflib
import ipaddress
import re
from collections.abc import Iterator
from functools import cache

from flockyard.spec.capacity import collector_type
from flockyard.spec.catalog import Catalog
from flockyard.spec.checks.budget import budget_findings
from flockyard.spec.checks.equipment import equipment_findings
from flockyard.spec.checks.jobs import job_findings
from flockyard.spec.checks.shares import share_findings
from flockyard.spec.checks.sites import site_findings
from flockyard.spec.checks.upkeep import upkeep_findings
from flockyard.spec.reading.finding import Finding
from flockyard.spec.reading.values import is_private
from flockyard.spec.release import DEFAULT_IMAGES, Release, WorkersSpec
from flockyard.spec.settings import Home, Limit, Settings
from flockyard.spec.sites.cluster import cluster_findings
from flockyard.spec.sites.pilots import Site

MOST_GROUPS = 200  # An account has 500 in a region, unless AWS raises that.
MOST_ADDRESSES = 50  # A security group takes 60 rules.
_A_MONDAY = 1_767_571_200  # 5 January 2026, in UTC.
RUN_CATALOG = "run `flockyard catalog`"


def findings(release: Release, settings: Settings, catalog: Catalog) -> Iterator[Finding]:
    if settings.aws:
        yield from _in_aws(release, settings, catalog, settings.aws.region)
        yield from _homes(settings)
    elif release.workers or not (settings.own_collector or release.clusters or _is_home(settings)):
        message = "workers and our collector run in AWS: give `account` and `region`"
        remedy = "" if release.workers else ", or let pilots join your `own_collector`"
        yield Finding("settings", ("aws",), message + remedy)
    yield from _own_collector(settings)
    yield from _limits(release, settings, catalog)
    yield from budget_findings(settings)
    yield from share_findings(settings)
    yield from job_findings(release)
    yield from equipment_findings(release, catalog)
    yield from site_findings(release, settings)
    yield from upkeep_findings(release, settings, catalog)
    yield from cluster_findings(release.clusters, settings.clusters)


def _is_home(settings: Settings) -> bool:
    """A pool that borrows nothing, and takes only the plain files."""
    return bool(settings.homes) and not settings.sites


def _in_aws(
    release: Release, settings: Settings, catalog: Catalog, region: str
) -> Iterator[Finding]:
    if catalog.region != region:
        message = f"the pool is in {region}, so these prices are wrong: {RUN_CATALOG}"
        yield Finding("catalog", ("region",), message)
    yield from _collector(release, catalog)
    for name, workers in release.workers.items():
        yield from _instance_types(name, workers, catalog)
        yield from _boot(name, workers)
        if workers.os == "windows":
            yield from _installer(name, workers, release.htcondor)
    if sum(len(w.instance_types) * len(w.markets) for w in release.workers.values()) > MOST_GROUPS:
        message = f"more than {MOST_GROUPS} groups (instance types times markets): remove some"
        yield Finding("release", ("workers",), message)
    if not settings.budget.is_set:
        message = "none is set, so only `limits` caps the bill: set per_hour or per_month"
        yield Finding("settings", ("budget",), message, is_error=False)
    if not settings.alarms.email:
        message = "nobody hears the alarms: set an address, or subscribe to their topic"
        yield Finding("settings", ("alarms", "email"), message, is_error=False)


@cache
def _aws_instance_types() -> list[str]:
    import botocore.session  # Slow to load, and needed only for a type that the catalog lacks.

    shape = botocore.session.get_session().get_service_model("ec2").shape_for("InstanceType")
    return list(shape.metadata["enum"])


def unknown_type(name: str) -> str | None:
    if name in _aws_instance_types():
        return None
    close = difflib.get_close_matches(name, _aws_instance_types(), n=1)
    guess = f"did you mean {close[0]}? " if close else ""
    return f"unknown instance type {name}: {guess}If it is new, {RUN_CATALOG}"


def _collector(release: Release, catalog: Catalog) -> Iterator[Finding]:
    kind = release.collector.instance_type
    size = collector_type(release, catalog)
    if not size:
        message = unknown_type(kind) or f"{kind} is not in catalog.yaml: {RUN_CATALOG}"
        yield Finding("release", ("collector", "instance_type"), message)
    elif size.arch == "arm64" and release.collector.image == DEFAULT_IMAGES["linux"]:
        message = f"the default image cannot boot {kind}: give the collector an arm64 `image`"
        yield Finding("release", ("collector", "instance_type"), message)


def _own_collector(settings: Settings) -> Iterator[Finding]:
    if not settings.own_collector:
        return
    if settings.network.layout != "inbound":
        message = "workers must dial your collector and schedds: set `network.layout: inbound`"
        yield Finding("settings", ("own_collector",), message)
    if settings.autoscaler != "service":
        message = "a Lambda cannot reach your collector: set `autoscaler: service`"
        yield Finding("settings", ("own_collector",), message)


def _instance_types(name: str, workers: WorkersSpec, catalog: Catalog) -> Iterator[Finding]:
    if not workers.instance_types:
        message = f"catalog.yaml has no {workers.os} type to choose for them: {RUN_CATALOG}"
        yield Finding("release", ("workers", name), message)
    arches = set()
    for index, kind in enumerate(workers.instance_types):
        location = ("workers", name, "instance_types", index)
        size = catalog.instance_types.get(kind)
        if not size:
            message = unknown_type(kind) or f"{kind} is not in catalog.yaml: {RUN_CATALOG}"
            yield Finding("release", location, message)
        elif any(size.price(workers.os, market) is None for market in workers.markets):
            message = f"catalog.yaml has no {workers.os} price for {kind}: {RUN_CATALOG}"
            yield Finding("release", location, message)
        else:
            arches.add(size.arch)
    if "arm64" in arches and (len(arches) > 1 or not workers.image):
        message = "one image cannot boot these: give arm64 types their own workers and `image`"
        yield Finding("release", ("workers", name, "instance_types"), message)


def _boot(name: str, workers: WorkersSpec) -> Iterator[Finding]:
    image, location = workers.image or DEFAULT_IMAGES[workers.os], ("workers", name, "image")
    if (workers.os, image.owner) == ("windows", "amazon"):
        if re.search(r"-20\d\d\.", image.name):
            message = "AWS withdraws this image after some months: write * in place of the date"
            yield Finding("release", location, message, is_error=False)
    elif "*" in image.name:
        message = "follows the newest image, so it can change unreviewed: give an exact `name`"
        yield Finding("release", location, message, is_error=False)


def _installer(name: str, workers: WorkersSpec, version: str) -> Iterator[Finding]:
    location = ("workers", name, "installer")
    is_series = version.count(".") == 1
    exact = f"give `htcondor` an exact version, as {version}.N"
    if workers.installer:
        if is_series and not workers.installer.url:
            message = f"the MSI of the series {version} changes, and its checksum with it: {exact}"
            yield Finding("release", location, message)
    elif (workers.image or DEFAULT_IMAGES["windows"]).owner != "amazon":
        return  # An image of one's own may have HTCondor already.
    else:
        message = (
            "HTCondor's MSI is checked only against the checksum that is published beside it: "
            f"to pin it, {f'{exact}, and ' * is_series}set `installer.sha256`"
        )
        yield Finding("release", location, message, is_error=False)


def _limits(release: Release, settings: Settings, catalog: Catalog) -> Iterator[Finding]:
    prices_of: list[tuple[Limit, float]] = []
    for name, limit in settings.limits.items():
        workers = release.workers.get(name)
        if name in release.pilots:
            yield from _cores(name, limit, release.pilots[name].cores)
            continue
        if not workers:
            known = ", ".join([*release.workers, *release.pilots])
            message = f"release.yaml has no such workers or pilots: use one of {known}"
            yield Finding("settings", ("limits", name), message)
            continue
        sizes = list(filter(None, map(catalog.instance_types.get, workers.instance_types)))
        yield from _cores(name, limit, min((size.cores for size in sizes), default=0))
        prices = [size.price(workers.os, market) for size in sizes for market in workers.markets]
        prices_of.append((limit, min(filter(None, prices), default=0)))
    # By the quarter of an hour, over a week.
    scheduled = any(limit.schedule for limit, _ in prices_of)
    times = range(_A_MONDAY, _A_MONDAY + (7 if scheduled else 1) * 86400, 900)
    costs = [sum(limit.at(time).min * price for limit, price in prices_of) for time in times]
    warm, a_day = max(costs), max(sum(costs[n : n + 96]) / 4 for n in range(0, len(costs), 96))
    if settings.budget.per_hour is not None and warm > settings.budget.per_hour:
        message = f"the warm minimums cost ${warm:.2f} an hour: raise this, or lower their `min`"
        yield Finding("settings", ("budget", "per_hour"), message)
    if settings.budget.per_day is not None and round(a_day, 6) > settings.budget.per_day:
        message = f"the warm minimums cost ${a_day:.2f} a day: raise this, or lower their `min`"
        yield Finding("settings", ("budget", "per_day"), message)


def _cores(name: str, limit: Limit, smallest: int) -> Iterator[Finding]:
    needed = smallest * max(limit.min, 1)
    if limit.max_cores and limit.max_cores < needed:
        what = f"the {limit.min} machines of `min`" if limit.min else "any machine"
        message = f"too few for {what}: raise it to at least {needed}"
        yield Finding("settings", ("limits", name, "max_cores"), message)


def _homes(settings: Settings) -> Iterator[Finding]:
    places: list[Home | Site] = [*settings.homes.values(), *settings.sites.values()]
    if sum(len(place.addresses) for place in places) > MOST_ADDRESSES:
        message = f"more than {MOST_ADDRESSES} addresses do not fit a security group: use ranges"
        yield Finding("settings", ("homes",), message)
    for name, home in settings.homes.items():
        if not home.addresses:
            message = "the collector and the workers must admit this home: give its `addresses`"
            yield Finding("settings", ("homes", name, "addresses"), message)
        for index, cidr in enumerate(home.addresses):
            location = ("homes", name, "addresses", index)
            network = ipaddress.IPv4Network(cidr)
            if network.prefixlen < 8:
                message = f"{cidr} opens the workers to the world: give the home's own addresses"
                yield Finding("settings", location, message)
            elif not settings.network.vpn and is_private(cidr):
                message = f"AWS never sees the private {cidr}: give the home's public addresses"
                yield Finding("settings", location, message)
