"""Everything that has an address in the lab, in one form: instances, functions and homes."""

from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import IPv4Network, IPv6Address

from flockyard.lab.aws.world import REGION, Function, Instance, Subnet

METADATA_ADDRESS = "169.254.169.254"

# Each service has an address of its own, so that the firewall can tell them apart.
_SERVICES = "s3 secretsmanager autoscaling ec2 sts ssm lambda logs monitoring sns"
SERVICE_ADDRESSES = {name: f"198.18.0.{n}" for n, name in enumerate(_SERVICES.split(), start=1)}
# Of these services, only Secrets Manager has one under its usual name.
IPV6_ADDRESSES = {
    name: f"2001:db8::{n}" for n, name in enumerate(("autoscaling", "ec2", "secretsmanager"), 1)
}

# For functions that are in no VPC.
OUTSIDE_ADDRESSES = [f"198.18.1.{n}" for n in range(1, 10)]
OUTSIDE_GROUP = "outside"


@dataclass(frozen=True)
class Host:
    address: str
    site: str  # a VPC or a home; private addresses work within one
    security_groups: tuple[str, ...]
    public_address: str | None = None  # at which others can dial it
    source_address: str | None = None  # from which it dials others; None if it has no way out
    gateway_services: frozenset[str] = frozenset()
    has_metadata: bool = False
    has_ipv6: bool = False  # a way out, and none in


def instance_host(instance: Instance, subnet: Subnet) -> Host:
    public = instance.public_address if subnet.internet_gateway else None
    return Host(
        instance.private_address,
        instance.vpc,
        instance.security_groups,
        public_address=public,
        source_address=public or subnet.nat_address,
        gateway_services=subnet.gateway_services,
        has_metadata=instance.metadata_options.get("HttpEndpoint") != "disabled",
    )


def function_host(function: Function, subnet: Subnet | None, address: str) -> Host:
    """A function in a VPC gets no public address, even in a public subnet."""
    if subnet is None:
        return Host(address, function.name, (OUTSIDE_GROUP,), source_address=address)
    return Host(
        address,
        subnet.vpc,
        function.security_groups,
        source_address=subnet.nat_address,
        gateway_services=subnet.gateway_services,
        has_ipv6=function.ipv6 and subnet.ipv6,
    )


def ipv6_of(address: str) -> str:
    """It is a private one, so the C library puts a name's IPv4 addresses first."""
    return str(IPv6Address(f"fd00::{address}"))


def reserved_addresses(subnet: Subnet) -> list[str]:
    """Addresses that AWS gives to no instance. The lab's functions and endpoints use them."""
    return [str(IPv4Network(subnet.cidr)[offset]) for offset in (3, 2, 1)]


def service_names(buckets: list[str]) -> dict[str, str]:
    """AWS's host names, with their addresses."""
    names = {f"{name}.{REGION}.amazonaws.com": at for name, at in SERVICE_ADDRESSES.items()}
    for domain in (f"s3.{REGION}.amazonaws.com", "s3.amazonaws.com"):
        for name in (domain, *(f"{bucket}.{domain}" for bucket in buckets)):
            names[name] = SERVICE_ADDRESSES["s3"]
    return names | {"sts.amazonaws.com": SERVICE_ADDRESSES["sts"]}


def dual_stack_names() -> Iterator[tuple[str, str]]:
    """The further pairs of a name and an address that a function with IPv6 can use."""
    for service, address in IPV6_ADDRESSES.items():
        domain = "amazonaws.com" if service == "secretsmanager" else "api.aws"
        for each in (SERVICE_ADDRESSES[service], address):
            yield f"{service}.{REGION}.{domain}", each
