"""Whether the account's vCPU quotas allow what the limits do."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from flockyard.providers.checks import Finding
from flockyard.spec.capacity import collector_type
from flockyard.spec.environment import Environment
from flockyard.spec.reading.values import Market

if TYPE_CHECKING:
    from mypy_boto3_service_quotas import ServiceQuotasClient

# By the letters that begin a type's name: the quota's family, and its on-demand and spot codes.
QUOTAS = {
    r"[acdhimrtz]|im|is": ("standard", "L-1216C47A", "L-34B43A08"),
    r"g|gr|vt": ("G and VT", "L-DB2E81BA", "L-3819A6DF"),
    r"p": ("P", "L-417A185B", "L-7212CCBC"),
    r"x": ("X", "L-7295265B", "L-E3A00192"),
    r"f": ("F", "L-74FC7D96", "L-88CF9481"),
    r"dl": ("DL", "L-6E869C2A", "L-85EED4F7"),
    r"inf": ("Inf", "L-1945791B", "L-B5D1601B"),
    r"trn": ("Trn", "L-2C3B7624", "L-6B0D517C"),
}
Quota = tuple[str, str]
"""Its description and its code."""


def _quota_of(instance_type: str, market: Market) -> Quota | None:
    for letters, (family, on_demand, spot) in QUOTAS.items():
        if re.match(rf"({letters})\d", instance_type):
            return f"{market} {family}", spot if market == "spot" else on_demand
    return None


def check_quotas(client: "ServiceQuotasClient", environment: Environment) -> Iterator[Finding]:
    most: Counter[Quota] = Counter()
    smallest: dict[Quota, int] = {}
    for name in environment.release.workers:
        # Groups share their workers' limit, so the worst case is all of the widest type.
        widest: Counter[Quota] = Counter()
        for group in (group for group in environment.groups if group.workers == name):
            if not (quota := _quota_of(group.instance_type, group.market)):
                yield Finding("quota", "warning", f"check the quota of {group.name} yourself")
                continue
            for limit in environment.limit(name).variants:
                cores = group.size.cores * limit.max
                if limit.max_cores is not None:
                    cores = min(cores, limit.max_cores)
                widest[quota] = max(widest[quota], cores)
            smallest[quota] = min(smallest.get(quota, group.size.cores), group.size.cores)
        most += widest
    size = collector_type(environment.release, environment.catalog)
    quota = _quota_of(environment.release.collector.instance_type, "on-demand")
    if size and quota and not environment.settings.own_collector:
        most[quota] += size.cores
        smallest[quota] = smallest.get(quota, 0) + size.cores
    for quota, needed in most.items():
        found = client.get_service_quota(ServiceCode="ec2", QuotaCode=quota[1])
        yield _judge(quota, int(found["Quota"]["Value"]), smallest[quota], needed)


def _judge(quota: Quota, allowed: int, least: int, most: int) -> Finding:
    name, code = quota
    has = f"{name}: the account allows {allowed} vCPUs"
    remedy = f"ask for more in Service Quotas ({code})"
    if allowed < least:
        return Finding("quota", "fault", f"{has}, too few for one worker: {remedy}")
    if allowed < most:
        return Finding("quota", "warning", f"{has}, and `limits` up to {most}: {remedy}")
    return Finding("quota", "ok", f"{has}, and the pool needs at most {most}")
