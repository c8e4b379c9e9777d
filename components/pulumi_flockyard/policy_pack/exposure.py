"""What is open to the world."""

import ipaddress
from collections.abc import Iterator, Mapping
from typing import Any

from pulumi_policy import ResourceValidationArgs as Resource

from flockyard.spec import names
from pulumi_flockyard.policy_pack.documents import grants, kind_of, listed

# Two halves are the world too. No private range is wider than these, but for IPv6's fc00::/7.
WIDEST = {4: 8, 6: 16}
OPENSTACK_SOURCES = ("remoteIpPrefix", "remoteGroupId", "remoteAddressGroupId")
# Where `policy` says who may use the resource. An endpoint's grants nothing.
SHARING = ("aws:kms/", "aws:s3/", "aws:secretsmanager/", "aws:sns/", "aws:sqs/")


class Exposure:
    """Remembers each collector's layout: a component is registered before its children."""

    def __init__(self) -> None:
        self._excused: set[str] = set()

    def __call__(self, resource: Resource) -> Iterator[str]:
        if kind_of(resource) == "flockyard:index/Collector":
            if resource.props.get("layout") == "outbound":
                self._excused.add(f"flockyard-{resource.name}-collector-from-anywhere")
        elif not self._is_the_collectors_port(resource):
            for source in filter(_is_the_world, _sources(resource)):
                yield f"It admits {source}: name the addresses that need to come in."
        if _is_public(resource):
            yield "It lets anyone in, with no credentials: name who may."

    def _is_the_collectors_port(self, resource: Resource) -> bool:
        return resource.name in self._excused and [
            resource.props.get(key) for key in ("ipProtocol", "fromPort", "toPort")
        ] == ["tcp", names.PORT, names.PORT]


def _sources(resource: Resource) -> Iterator[str]:
    props = resource.props
    match kind_of(resource):
        case "aws:vpc/SecurityGroupIngressRule":
            yield from filter(None, (props.get("cidrIpv4"), props.get("cidrIpv6")))
        case "aws:ec2/SecurityGroupRule" if props.get("type") == "ingress":
            yield from _blocks(props)
        case "aws:ec2/SecurityGroup" | "aws:ec2/DefaultSecurityGroup":
            for rule in props.get("ingress") or ():
                yield from _blocks(rule)
        case "openstack:networking/SecGroupRule" if props.get("direction") == "ingress":
            if prefix := props.get("remoteIpPrefix"):
                yield prefix
            elif not any(map(props.get, OPENSTACK_SOURCES)):  # To Neutron, that is everyone.
                yield "::/0" if props.get("ethertype") == "IPv6" else "0.0.0.0/0"


def _blocks(rule: Mapping[str, Any]) -> Iterator[str]:
    for key in ("cidrBlocks", "ipv6CidrBlocks"):
        yield from rule.get(key) or ()


def _is_the_world(source: str) -> bool:
    network = ipaddress.ip_network(source, strict=False)
    return network.prefixlen < WIDEST[network.version] and not str(network).startswith(("fc", "fd"))


def _is_public(resource: Resource) -> bool:
    props = resource.props
    match kind_of(resource):
        case "aws:lambda/FunctionUrl":
            return props.get("authorizationType") == "NONE"
        case "aws:lambda/Permission":
            narrowed = ("sourceArn", "sourceAccount", "principalOrgId")
            return props.get("principal") == "*" and not any(map(props.get, narrowed))
        case "aws:iam/Role":
            return any(map(_admits_anyone, grants(props.get("assumeRolePolicy"))))
    return resource.resource_type.startswith(SHARING) and (
        props.get("acl") in ("public-read", "public-read-write", "authenticated-read")
        or any(map(_admits_anyone, grants(props.get("policy"))))
    )


def _admits_anyone(statement: dict[str, Any]) -> bool:
    principal = statement.get("Principal")
    named = listed(principal.get("AWS") if isinstance(principal, dict) else principal)
    keys = [key.lower() for test in statement.get("Condition", {}).values() for key in test]
    # Insisting on TLS, say, keeps nobody out.
    is_narrowed = any(word in key for key in keys for word in ("source", "principal", "account"))
    return ("*" in named or "NotPrincipal" in statement) and not is_narrowed
