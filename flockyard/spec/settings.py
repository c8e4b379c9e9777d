"""settings.yaml: what stays with one environment."""

import ipaddress
import math
from functools import cached_property
from itertools import combinations
from operator import attrgetter
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from flockyard.spec import names
from flockyard.spec.errors import UserError
from flockyard.spec.machines.upkeep import Cordons
from flockyard.spec.reading.condor_values import Expression
from flockyard.spec.reading.values import (
    HOST,
    Cidr,
    Dollars,
    Line,
    Lower,
    Model,
    Name,
    Region,
    Seconds,
    Several,
    Version,
    matching,
)
from flockyard.spec.shares.caps import Account, Cap, GroupName, UserName
from flockyard.spec.shares.negotiator import Negotiator
from flockyard.spec.shares.schedule import TimeZone, Window, minute_of_week, next_change, told
from flockyard.spec.sites.cluster import ClusterSettings
from flockyard.spec.sites.pilots import Site

MOST_MACHINES = 10_000
Layout = Annotated[Literal["outbound", "inbound"], Lower]
LimitName = Annotated[
    str, Lower, matching(r"[a-z_]\w{0,63}(\.\w{1,63})?", "use letters, digits, _ and one dot")
]
Share = Annotated[int, Field(ge=0, le=10**9)]
Address = Annotated[str, Lower, matching(rf"{HOST}(:\d{{1,5}})?", "write HOST or HOST:PORT")]
Email = Annotated[Line, matching(r"[^@\s]+@[^@\s]+\.[^@\s]+", "write an e-mail address")]
TagKey = Annotated[
    str,
    matching(
        r"(?i)(?!aws:|flockyard:)[\w .:/=+@-]{1,128}",
        "AWS takes up to 128 letters, digits, spaces and _.:/=+@-; aws: and flockyard: are taken",
    ),
]
TagValue = Annotated[
    str,
    matching(
        r"[\w .:/=+@\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f-]{0,256}",
        "AWS takes up to 256 letters, digits, spaces and _.:/=+@-",
    ),
]
Overrun = Annotated[
    str,
    Lower,
    matching(r"0|\d{1,4}(\.\d{1,2})? ?%|unlimited", "write a percentage, as 25%, or unlimited"),
]
VpcId = Annotated[str, Lower, matching(r"vpc-[0-9a-f]{8,17}", "give an id, as vpc-0123abcd")]
SubnetId = Annotated[str, Lower, matching(r"subnet-[0-9a-f]{8,17}", "give a subnet's id")]
GroupId = Annotated[str, Lower, matching(r"sg-[0-9a-f]{8,17}", "give a security group's id")]


class Aws(Model):
    account: Annotated[str, matching(r"\d{12}", "give the account's 12 digits")]
    region: Region
    tags: dict[TagKey, TagValue] = Field(default={}, max_length=40)
    permissions_boundary: (
        Annotated[str, matching(r"arn:[\w-]+:iam::\w+:policy/[\w+=,.@/-]+", "give a policy's ARN")]
        | None
    ) = None


class ExistingVpc(Model):
    id: VpcId
    subnets: Several[SubnetId] = Field(min_length=1)
    collector_subnet: SubnetId | None = None
    endpoints: bool = True


class NetworkSpec(Model):
    layout: Layout = "outbound"
    cidr: Cidr = "10.42.0.0/16"
    zones: int = Field(default=2, ge=1, le=4)
    ipv6: bool = True
    vpc: ExistingVpc | None = None
    vpn: bool = False
    # An interface takes five security groups, and one is ours.
    security_groups: Several[GroupId] = Field(default=(), max_length=4)

    @field_validator("cidr")
    @classmethod
    def _has_room(cls, cidr: str) -> str:
        if not 16 <= ipaddress.IPv4Network(cidr).prefixlen <= 24:
            raise ValueError("a VPC with room for its subnets needs a range from /16 to /24")
        return cidr

    @model_validator(mode="after")
    def _can_work(self) -> Self:
        if self.vpn and not (self.layout == "inbound" and self.vpc):
            raise ValueError("`vpn` needs `layout: inbound`, and the `vpc` in which the VPN ends")
        if self.vpc and self.layout == "inbound" and not (self.vpn or self.vpc.collector_subnet):
            raise ValueError(
                "homes could not reach a collector in the workers' private subnets: "
                "name a public one as `vpc.collector_subnet`, or set `vpn: true`"
            )
        return self


class Home(Model):
    # A security group takes 60 rules.
    addresses: Several[Cidr] = Field(default=(), max_length=50)
    # Whether its machines read a job's files from a shared disk. If None, the kit finds out.
    shared_files: bool | None = None


class Budget(Model):
    per_hour: Dollars | None = None
    per_day: Dollars | None = None
    per_month: Dollars | None = None
    overrun: Overrun = "25%"
    aws_alert: bool = False
    each_user: Cap = Cap()
    users: dict[UserName, Cap] = Field(default={}, max_length=1000)
    accounting_groups: dict[GroupName, Cap] = Field(default={}, max_length=100)
    homes: dict[Name, Cap] = {}

    @property
    def is_set(self) -> bool:
        return (self.per_hour, self.per_day, self.per_month) != (None, None, None)

    @cached_property
    def has_caps(self) -> bool:
        return any(cap.is_set for cap in (self.each_user, *self.named_caps.values()))

    @cached_property
    def named_caps(self) -> dict[Account, Cap]:
        """The canaries have none, so that a smoke test does not fail for lack of money."""
        canaries = {names.SMOKE_ACCOUNT: Cap()} if self.each_user.is_set else {}
        return {
            **{Account("user", name): cap for name, cap in (canaries | self.users).items()},
            **{Account("accounting group", n): cap for n, cap in self.accounting_groups.items()},
            **{Account("home", name): cap for name, cap in self.homes.items()},
        }

    def cap_of(self, account: Account) -> Cap:
        return self.named_caps.get(account, self.each_user if account.kind == "user" else Cap())

    def ceiling(self, cap: float) -> float:
        """How far running jobs may take the bill."""
        if self.overrun == "unlimited":
            return math.inf
        return cap * (1 + float(self.overrun.removesuffix("%")) / 100)


def _most_machines(given: dict[str, int | None]) -> int:
    """A limit in cores needs none in machines beside it."""
    cores = given.get("max_cores")
    return 10 if cores is None else min(cores, MOST_MACHINES)


class Limit(Model):
    min: int = Field(default=0, ge=0)
    max_cores: int | None = Field(default=None, ge=0, le=10**6)
    max: int = Field(default_factory=_most_machines, ge=0, le=MOST_MACHINES)
    rolling: int | None = Field(default=None, ge=0, le=10_000)
    time_zone: TimeZone | None = None
    schedule: tuple[Window, ...] = Field(default=(), max_length=50)

    @field_validator("schedule")
    @classmethod
    def _is_unambiguous(cls, windows: tuple[Window, ...], info: ValidationInfo) -> object:
        if windows and info.data.get("time_zone", "refused") is None:
            raise ValueError("say whose clocks it follows: set `time_zone`, as to Europe/Berlin")
        for number, window in enumerate(windows, 1):
            if not _set_by(window):
                raise ValueError(
                    f"entry {number} changes nothing: give it a `min`, `max` or `max_cores`"
                )
        for (first, one), (second, other) in combinations(enumerate(windows, 1), 2):
            if both := one.minutes & other.minutes:
                raise ValueError(
                    f"entries {first} and {second} both hold on {told(min(both))}: shorten one"
                )
        return windows

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        for number, each in enumerate(self.variants):
            if each.min > each.max:
                where = f" in entry {number} of the schedule" if number else ""
                raise ValueError(
                    f"min {each.min} is above max {each.max}{where}: lower min or raise max"
                )
        return self

    def machines(self, cores: int) -> int:
        """The most that it allows of machines with that many cores, at any time of the week."""
        return max(
            each.max if each.max_cores is None else min(each.max, each.max_cores // cores)
            for each in self.variants
        )

    @property
    def variants(self) -> list["Limit"]:
        """What holds outside the schedule, and then in each of its entries."""
        return [self, *(self.model_copy(update=_set_by(each)) for each in self.schedule)]

    @property
    def most(self) -> int:
        """At any time of the week."""
        return max(each.max for each in self.variants)

    def at(self, time: float) -> "Limit":
        if self.schedule and self.time_zone:
            minute = minute_of_week(time, self.time_zone)
            for window in self.schedule:
                if minute in window.minutes:
                    return self.model_copy(update=_set_by(window))
        return self

    def next_maximum(self, time: float) -> float:
        """When the schedule next changes one."""
        maximums = attrgetter("max", "max_cores")
        if self.time_zone and len(set(map(maximums, self.variants))) > 1:
            most, end = maximums(self.at(time)), time + 14 * 86400
            while (time := next_change(self.schedule, self.time_zone, time)) < end:
                if maximums(self.at(time)) != most:
                    return time
        return math.inf


def _set_by(window: Window) -> dict[str, object]:
    given = window.model_dump(exclude={"days", "hours"}, exclude_none=True)
    return {"max": _most_machines(given), **given} if "max_cores" in given else given


class Intervals(Model):
    update: Seconds = Field(default=30, ge=2, le=300)
    demand: Seconds = Field(default=10, ge=2, le=300)
    loop: Seconds = Field(default=5, ge=1, le=60)
    loop_when_empty: Seconds = Field(default=60, ge=1, le=60)
    backoff: Seconds = Field(default=120, ge=5)
    silent_schedd: Seconds = Field(default=300, ge=10)
    dead_man: Seconds = Field(default=1800, ge=30)
    lost: Seconds = Field(default=6 * 3600, ge=60)

    @model_validator(mode="after")
    def _leave_slack(self) -> Self:
        if self.silent_schedd < 3 * self.demand:
            raise ValueError("raise `silent_schedd` to at least three times `demand`")
        if self.dead_man < 5 * max(self.update, self.loop, self.loop_when_empty):
            raise ValueError("raise `dead_man` to at least five times `update` and both loops")
        return self


class Alarms(Model):
    email: Several[Email] = ()


class Settings(Model):
    version: Version
    name: Name | None = None
    promoted_from: Name | None = None
    aws: Aws | None = None
    network: NetworkSpec = NetworkSpec()
    own_collector: Address | None = None
    autoscaler: Annotated[Literal["lambda", "service"], Lower] = "lambda"
    # In MB. By default it follows from the limits.
    lambda_memory: int | None = Field(default=None, ge=512, le=10_240)
    state_folder: Line | None = None
    homes: dict[Name, Home] = {}
    sites: dict[Name, Site] = Field(default={}, max_length=20)
    clusters: dict[Name, ClusterSettings] = Field(default={}, max_length=10)
    budget: Budget = Budget()
    limits: dict[Name, Limit] = {}
    negotiator: Negotiator = Negotiator()
    burst_constraint: Expression | None = None
    concurrency_limits: dict[LimitName, Share] = {}
    cordons: Cordons = {}
    alarms: Alarms = Alarms()
    intervals: Intervals = Intervals()

    def needed_aws(self) -> Aws:
        if self.aws is None:
            raise UserError("this is for a pool in AWS, and settings.yaml has no `aws`")
        return self.aws
