"""Workers in EC2, through one Auto Scaling group for each of ours."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from botocore.exceptions import BotoCoreError, ClientError

from flockyard.batches import batches
from flockyard.providers.ec2.failures import latest_failure
from flockyard.providers.ec2.instance_lists import InstanceLists
from flockyard.providers.ec2.survey import Survey
from flockyard.providers.interface import AwsClients, GroupListing, ListedMachine, ProviderError
from flockyard.spec import names
from flockyard.spec.manifest import Manifest
from flockyard.spec.settings import MOST_MACHINES

if TYPE_CHECKING:
    from mypy_boto3_autoscaling import AutoScalingClient
    from mypy_boto3_autoscaling.type_defs import AutoScalingGroupTypeDef

DEAD_MAN_ACTION = "flockyard-dead-man"
_MOST_PER_CALL = 50


@dataclass(frozen=True)
class Instance(ListedMachine):
    # From scale-in: a lower desired capacity leaves it running.
    protected: bool = True


class Ec2:
    def __init__(self, client: AutoScalingClient, pool: str, survey: Survey | None = None) -> None:
        self._client = client
        self._survey = survey
        self._pool = pool

    def list(self, groups: Collection[str]) -> dict[str, GroupListing]:
        ours = {self._name(group): group for group in groups}
        pages = self._client.get_paginator("describe_auto_scaling_groups")
        with _translated():
            listed = {
                ours[found["AutoScalingGroupName"]]: found
                for batch in batches(sorted(ours), _MOST_PER_CALL)
                for page in pages.paginate(AutoScalingGroupNames=batch)
                for found in page["AutoScalingGroups"]
            }
            if self._survey:
                members = (e["InstanceId"] for g in listed.values() for e in g.get("Instances", ()))
                self._survey.refresh(listed, members)
            return {group: self._listing(ours, found) for group, found in listed.items()}

    def launch(self, listing: GroupListing, up_to: int) -> None:
        with _translated():
            self._protect(listing)
            self._client.set_desired_capacity(
                AutoScalingGroupName=self._name(listing.group),
                DesiredCapacity=up_to,
                HonorCooldown=False,
            )

    def end(self, group: str, machines: Sequence[str]) -> None:
        strays = [each for each in machines if self._survey and self._survey.is_stray(each)]
        members = [each for each in machines if each not in strays]
        with _translated():
            if members:
                self._end(group, members)
            if strays and self._survey:
                self._survey.end(strays)

    def _end(self, group: str, machines: Sequence[str]) -> None:
        """AWS refuses them all if one has gone. The next listing shows which are left."""
        which: dict[str, Any] = {"InstanceIds": machines, "AutoScalingGroupName": self._name(group)}
        try:
            # With a decrement, a call that was made twice could lower the size twice.
            self._client.terminate_instance_in_auto_scaling_group(
                ShouldDecrementDesiredCapacity=False,
                **(which if len(machines) > 1 else {"InstanceId": machines[0]}),
            )
        except ClientError as error:
            if len(machines) > 1 or "instance id not found" not in str(error).lower():
                raise

    def stop_launching(self, listing: GroupListing, time: float) -> None:
        with _translated():
            self._protect(listing)
            self._client.put_scheduled_update_group_action(
                AutoScalingGroupName=self._name(listing.group),
                ScheduledActionName=DEAD_MAN_ACTION,
                StartTime=datetime.fromtimestamp(round(time), UTC),
                DesiredCapacity=0,
            )

    def end_times(self, group: str, since: float) -> Mapping[str, float]:
        """A group keeps six weeks of its activities, the newest first."""
        pages = self._client.get_paginator("describe_scaling_activities")
        with _translated():
            try:
                found = pages.paginate(AutoScalingGroupName=self._name(group))
                told = (each for page in found for each in page["Activities"])
                return {
                    each["Description"].split()[-1]: each["StartTime"].timestamp()
                    for each in takewhile(lambda e: e["StartTime"].timestamp() >= since, told)
                    if each.get("Description", "").startswith("Terminating")
                }
            except ClientError as error:
                if error.response["Error"]["Code"] != "ValidationError":
                    raise
                return {}  # The group has been deleted.

    def _name(self, group: str) -> str:
        return names.auto_scaling_group(self._pool, group)

    def _listing(self, ours: dict[str, str], found: AutoScalingGroupTypeDef) -> GroupListing:
        name, size = found["AutoScalingGroupName"], found["DesiredCapacity"]
        survey = self._survey
        prices = survey.prices.get(ours[name], {}) if survey else {}
        machines: tuple[ListedMachine, ...] = tuple(
            _instance(
                each["InstanceId"],
                each["LifecycleState"],
                each["ProtectedFromScaleIn"],
                prices.get(each["AvailabilityZone"]) if prices else None,
            )
            for each in found.get("Instances", ())
        )
        short = size > sum(not machine.leaving for machine in machines)
        failure = latest_failure(self._client, found) if short else None
        listing = GroupListing(ours[name], size, found["MaxSize"], machines, failure)
        return _surveyed(listing, found, survey) if survey else listing

    def _protect(self, listing: GroupListing) -> None:
        """Someone may have lifted the protection, and then a lower size would end a busy worker."""
        instances = (each for each in listing.machines if isinstance(each, Instance))
        for batch in batches([e.id for e in instances if not e.protected], _MOST_PER_CALL):
            self._client.set_instance_protection(
                AutoScalingGroupName=self._name(listing.group),
                InstanceIds=batch,
                ProtectedFromScaleIn=True,
            )


def connect(manifest: Manifest, aws: AwsClients) -> Ec2:
    pool, groups = manifest.pool.name, [each for each in manifest.groups if each.cloud == "ec2"]
    scaling = aws("autoscaling")
    InstanceLists().attach(scaling)
    return Ec2(scaling, pool, Survey(aws("ec2"), pool, groups))


@lru_cache(maxsize=2 * MOST_MACHINES)
def _instance(name: str, state: str, is_protected: bool, spot_price: float | None) -> Instance:
    return Instance(
        name,
        leaving=state.startswith(("Terminat", "Detach")),
        starting=state.startswith("Pending"),
        # Protection can be set only in service, and is in force only then.
        protected=is_protected or state != "InService",
        spot_price=spot_price,
    )


def _surveyed(
    listing: GroupListing, found: AutoScalingGroupTypeDef, survey: Survey
) -> GroupListing:
    prices, strays = survey.prices.get(listing.group, {}), survey.strays.get(listing.group, {})
    listed = {each.id for each in listing.machines} if strays else set()
    machines = [*listing.machines] + [
        ListedMachine(name, stray=True, spot_price=prices.get(zone))
        for name, zone in strays.items()
        if name not in listed
    ]
    dearest = max(filter(None, map(prices.get, found["AvailabilityZones"])), default=None)
    return replace(listing, machines=tuple(machines), spot_price=dearest, problem=survey.problem)


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise ProviderError(f"Auto Scaling: {error}") from error
