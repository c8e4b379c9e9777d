"""Which connections the routes and security groups allow. Pure: the router enforces the answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_address, ip_network
from itertools import product

from flockyard.lab.aws.world import Rule, World
from flockyard.lab.network.hosts import IPV6_ADDRESSES, SERVICE_ADDRESSES, Host, reserved_addresses

ALL_PORTS = (0, 65535)
PROTOCOLS = ("tcp", "udp", "icmp")


@dataclass(frozen=True, order=True)
class Ports:
    protocol: str
    first: int
    last: int


@dataclass(frozen=True)
class Flow:
    source: str
    dialled: str
    seen_as: str  # the source address, as the other end sees it
    ports: tuple[Ports, ...]


@dataclass(frozen=True)
class Peer:
    """The other end, as a security group sees it. A public address belongs to no group."""

    address: str
    security_groups: tuple[str, ...] = ()


def flows(hosts: Sequence[Host], rules: Sequence[Rule]) -> Iterator[Flow]:
    for source, target in product(hosts, hosts):
        for dialled, seen_as in _ways(source, target):
            outward = _allowed(rules, source.security_groups, "egress", dialled)
            inward = _allowed(rules, target.security_groups, "ingress", seen_as)
            if ports := _common(outward, inward):
                yield Flow(source.address, dialled.address, seen_as.address, ports)


def reachable_services(host: Host, world: World) -> list[str]:
    return [service for service in SERVICE_ADDRESSES if _reaches(host, service, world)]


def reachable_over_ipv6(host: Host, rules: Sequence[Rule]) -> list[str]:
    """The addresses."""
    addresses = IPV6_ADDRESSES.values() if host.has_ipv6 else ()
    return [e for e in addresses if _https(rules, host.security_groups, "egress", Peer(e))]


def _ways(source: Host, target: Host) -> Iterator[tuple[Peer, Peer]]:
    if source.site == target.site and source != target:
        yield _private(target), _private(source)
    on_the_same_wire = source.site == target.site and target.public_address == target.address
    if source.source_address and target.public_address and not on_the_same_wire:
        yield Peer(target.public_address), Peer(source.source_address)


def _reaches(host: Host, service: str, world: World) -> bool:
    https = partial(_https, world.rules)
    for endpoint in world.endpoints:
        # Private DNS sends the whole VPC to the endpoint, hosts with a public address too.
        if (endpoint.vpc, endpoint.service) == (host.site, service) and endpoint.private_dns:
            subnets = (subnet for subnet in world.subnets if subnet.id in endpoint.subnets)
            peers = (Peer(reserved_addresses(s)[-1], endpoint.security_groups) for s in subnets)
            admitted = https(endpoint.security_groups, "ingress", _private(host))
            return admitted and any(https(host.security_groups, "egress", each) for each in peers)
    routed = service in host.gateway_services or host.source_address is not None
    return routed and https(host.security_groups, "egress", Peer(SERVICE_ADDRESSES[service]))


def _https(rules: Sequence[Rule], groups: tuple[str, ...], direction: str, peer: Peer) -> bool:
    return bool(_common(_allowed(rules, groups, direction, peer), {Ports("tcp", 443, 443)}))


def _private(host: Host) -> Peer:
    return Peer(host.address, host.security_groups)


def _allowed(
    rules: Sequence[Rule], groups: tuple[str, ...], direction: str, peer: Peer
) -> set[Ports]:
    return {
        Ports(protocol, *(ALL_PORTS if protocol == "icmp" else rule.ports or ALL_PORTS))
        for rule in rules
        if rule.security_group in groups and rule.direction == direction and _names(rule, peer)
        for protocol in PROTOCOLS
        if rule.protocol in (protocol, "-1")
    }


def _names(rule: Rule, peer: Peer) -> bool:
    if rule.cidr:
        return ip_address(peer.address) in ip_network(rule.cidr, strict=False)
    return rule.peer_group in peer.security_groups


def _common(some: set[Ports], others: set[Ports]) -> tuple[Ports, ...]:
    overlaps = {
        Ports(one.protocol, max(one.first, other.first), min(one.last, other.last))
        for one, other in product(some, others)
        if one.protocol == other.protocol
    }
    return tuple(sorted(ports for ports in overlaps if ports.first <= ports.last))
