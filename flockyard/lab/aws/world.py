"""What exists in the lab's AWS account at one moment, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

ACCOUNT = "123456789012"
REGION = "us-east-1"
PUBLIC_ADDRESSES = "198.51.100.0/24"

LINUX_IMAGE = "flockyard-lab-debian-13"
BARE_IMAGE = "flockyard-lab-debian-13-bare"
WINDOWS_IMAGE = "flockyard-lab-windows"

Market = Literal["spot", "on-demand"]


@dataclass(frozen=True)
class Credentials:
    access_key: str
    secret_key: str = field(repr=False)
    token: str | None = field(default=None, repr=False)

    def environment(self) -> dict[str, str]:
        variables = {
            "AWS_ACCESS_KEY_ID": self.access_key,
            "AWS_SECRET_ACCESS_KEY": self.secret_key,
            "AWS_REGION": REGION,
            "AWS_DEFAULT_REGION": REGION,
        }
        return variables | ({"AWS_SESSION_TOKEN": self.token} if self.token else {})


@dataclass(frozen=True)
class Instance:
    id: str
    tags: Mapping[str, str]
    group: str | None
    type: str
    market: Market
    image_id: str
    image: str
    disk_gib: int
    user_data: bytes = field(repr=False)
    private_address: str
    public_address: str | None
    zone: str
    subnet: str
    vpc: str
    security_groups: tuple[str, ...]
    role: str | None
    metadata_options: Mapping[str, str | int]  # the launch template's, as the EC2 API names them


@dataclass(frozen=True)
class Rule:
    """One permission of a security group. Its peer is a CIDR block or a group, or else nobody."""

    security_group: str
    direction: Literal["ingress", "egress"]
    protocol: str  # "tcp", "udp", "icmp", or "-1" for all
    ports: tuple[int, int] | None
    cidr: str | None = None
    peer_group: str | None = None


def all_egress(security_group: str) -> Rule:
    return Rule(security_group, "egress", "-1", None, "0.0.0.0/0")


@dataclass(frozen=True)
class Subnet:
    id: str
    vpc: str
    cidr: str
    internet_gateway: bool  # whether the default route leads to one
    nat_address: str | None  # the public address of the NAT gateway that it leads to
    gateway_services: frozenset[str]  # gateway endpoints in its route table, such as "s3"
    ipv6: bool = False  # whether it has a range, and a route from that to an egress-only gateway


@dataclass(frozen=True)
class Endpoint:
    vpc: str
    service: str  # as in the host name: "s3", "autoscaling", "secretsmanager"
    private_dns: bool
    subnets: tuple[str, ...]
    security_groups: tuple[str, ...]


@dataclass(frozen=True)
class Function:
    name: str
    arn: str
    code: bytes = field(repr=False, compare=False)
    code_hash: str  # SHA-256, in hex
    runtime: str
    handler: str
    environment: Mapping[str, str]
    timeout: int
    memory_mb: int
    subnets: tuple[str, ...]
    security_groups: tuple[str, ...]
    role: str
    ipv6: bool = False


@dataclass(frozen=True)
class Schedule:
    """An enabled schedule whose role may invoke its function."""

    name: str
    seconds: int
    function: str
    input: str | None


@dataclass(frozen=True)
class World:
    instances: tuple[Instance, ...]  # those that run
    rules: tuple[Rule, ...]
    subnets: tuple[Subnet, ...]
    endpoints: tuple[Endpoint, ...]
    functions: tuple[Function, ...]
    schedules: tuple[Schedule, ...]


@dataclass(frozen=True)
class Outcome:
    """What a function returned or, if it failed, Lambda's JSON form of the error."""

    payload: bytes
    failed: bool = False
