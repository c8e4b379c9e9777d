"""What Auto Scaling cannot tell: the spot prices in force, and workers that no group owns."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from botocore.exceptions import BotoCoreError, ClientError

from flockyard.batches import batches
from flockyard.providers.ec2.catalog import SPOT_PRODUCTS
from flockyard.spec.manifest import ManagedGroup

if TYPE_CHECKING:
    from mypy_boto3_ec2 import EC2Client

EVERY_SECONDS = 300
_MOST_IN_A_FILTER = 190  # A call takes 200 values in all.
# Auto Scaling puts this on its instances, and takes it off one that is detached.
_OWNER_TAG = "aws:autoscaling:groupName"


class Survey:
    """A survey that fails leaves the last one standing, since a pass can do without."""

    def __init__(
        self,
        client: EC2Client,
        pool: str,
        groups: Iterable[ManagedGroup],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._client, self._pool, self._clock = client, pool, clock
        self._groups = {group.name: group for group in groups if not group.site}
        self._due = -math.inf
        # By group: the zone of each stray, and the price in each zone.
        self.strays: dict[str, dict[str, str]] = {}
        self.prices: dict[str, dict[str, float]] = {}
        self.problem = ""

    def refresh(self, listed: Collection[str], members: Iterable[str]) -> None:
        """A stray is counted with one of the `listed` groups, since the others go unseen."""
        if self._clock() < self._due or not listed:
            return
        self._due = self._clock() + EVERY_SECONDS
        try:
            self.strays = self._strays(listed, set(members))
            self.prices = self._prices()
            self.problem = ""
        except (BotoCoreError, ClientError) as error:
            self.problem = f"spot prices, and instances that no group owns, are unknown: {error}"

    def is_stray(self, instance: str) -> bool:
        return any(instance in each for each in self.strays.values())

    def end(self, instances: list[str]) -> None:
        self._due = -math.inf
        self._client.terminate_instances(InstanceIds=instances)

    def _strays(self, listed: Collection[str], members: set[str]) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {}
        for each in self._workers_besides(members):
            tags = {tag["Key"]: tag["Value"] for tag in each["Tags"]}
            if _OWNER_TAG not in tags:
                group = self._likest(listed, tags.get("flockyard:group"), each["InstanceType"])
                zone = each["Placement"]["AvailabilityZone"]
                found.setdefault(group, {})[each["InstanceId"]] = zone
        return found

    def _workers_besides(self, members: set[str]) -> Iterator[Any]:
        """To describe an instance takes a hundred times as long as to list its tag."""
        ours = {"key": ["flockyard:pool"], "value": [self._pool], "resource-type": ["instance"]}
        tagged = self._found("describe_tags", ours).search("Tags[].ResourceId")
        for others in batches(sorted(set(tagged) - members), _MOST_IN_A_FILTER):
            wanted = {
                "instance-id": others,
                "tag:flockyard:role": ["worker"],
                "instance-state-name": ["running"],
            }
            yield from self._found("describe_instances", wanted).search(
                "Reservations[].Instances[]"
            )

    def _found(self, call: Any, wanted: dict[str, list[str]]) -> Any:
        return self._client.get_paginator(call).paginate(
            Filters=[{"Name": name, "Values": values} for name, values in wanted.items()],
            PaginationConfig={"PageSize": 1000},
        )

    def _likest(self, listed: Collection[str], name: str | None, kind: str) -> str:
        """Its own group may have been removed, or its type changed. Then we guess high."""
        return max(
            (self._groups[each] for each in listed),
            key=lambda group: (
                group.instance_type == kind,
                group.instance_type == kind and group.name == name,
                group.price_per_hour,
            ),
        ).name

    def _prices(self) -> dict[str, dict[str, float]]:
        spot = [group for group in self._groups.values() if group.market == "spot"]
        if not spot:
            return {}
        pages = self._client.get_paginator("describe_spot_price_history").paginate(
            Filters=[{"Name": "instance-type", "Values": sorted({g.instance_type for g in spot})}],
            ProductDescriptions=sorted({SPOT_PRODUCTS[group.os] for group in spot}),
            # This gives the last change before that time.
            StartTime=datetime.fromtimestamp(self._clock(), UTC),
        )
        rows = sorted(pages.search("SpotPriceHistory[]"), key=lambda row: row["Timestamp"])
        return {
            group.name: {
                row["AvailabilityZone"]: float(row["SpotPrice"])
                for row in rows
                if row["InstanceType"] == group.instance_type
                and row["ProductDescription"].startswith(SPOT_PRODUCTS[group.os])
            }
            for group in spot
        }
