"""A VPC, and the Lambda's way from it to AWS."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import botocore.session
import pulumi_aws as aws
from pulumi import Input, Output

from flockyard.spec.errors import UserError
from flockyard.spec.machines.zones import AVOIDED_ZONE_IDS, OPT_IN_STATUS
from flockyard.spec.settings import Layout, NetworkSpec
from pulumi_flockyard.component import Component, ComponentArgs, Outputs

MOST_ZONES = 4


def serves_ipv6(region: str) -> bool:
    """Where EC2 does, Auto Scaling and Secrets Manager do too."""
    known = botocore.session.get_session().get_data("endpoints")["partitions"]
    endpoints = (each["services"]["ec2"]["endpoints"].get(region, {}) for each in known)
    return any(v["tags"] == ["dualstack"] for each in endpoints for v in each.get("variants", ()))


@dataclass(frozen=True, kw_only=True)
class NetworkArgs(ComponentArgs):
    layout: Layout = "outbound"
    cidr: str = "10.42.0.0/16"
    zones: int = 2
    vpc_id: Input[str] | None = None
    subnet_ids: Input[Sequence[Input[str]]] | None = None
    collector_subnet_id: Input[str] | None = None
    vpn: bool = False
    endpoints: bool = True
    ipv6: bool = False
    """In the `outbound` layout, it saves a VPC of ours the endpoints that are paid for."""

    @property
    def has_nat(self) -> bool:
        return NetworkSpec(layout=self.layout).layout == "inbound" and self.vpc_id is None

    @property
    def paid_endpoints(self) -> tuple[str, ...]:
        """None are needed where the services are reached over IPv6, or through our NAT gateway."""
        is_needed = self.endpoints and not (self.ipv6 or self.has_nat)
        return ("autoscaling", "ec2", "secretsmanager") if is_needed else ()


class Network(Component[NetworkArgs]):
    """Declares a VPC, or adopts the one that `vpc_id` and `subnet_ids` name.

    Workers go in `subnet_ids`: public ones in the `outbound` layout, private ones with a way out
    in the `inbound` layout. The collector and the Lambda go in the first of them by default. With
    `vpn`, homes reach private addresses and nothing gets a public one.
    """

    Args = NetworkArgs
    vpc_id: Output[str]
    subnet_ids: Output[Sequence[str]]
    zones: Output[Sequence[str]]
    """The zone of each of `subnet_ids`."""
    collector_subnet_id: Output[str]
    collector_zone: Output[str]
    lambda_subnet_id: Output[str]
    outgoing_addresses: Output[list[str]]
    """The ranges from which private workers' connections reach a home."""

    def _declare(self, name: str, args: NetworkArgs) -> Outputs:
        spec = NetworkSpec(layout=args.layout, cidr=args.cidr, zones=args.zones)
        if (args.vpc_id is None) != (args.subnet_ids is None):
            raise UserError("to adopt a VPC, give both vpc_id and subnet_ids")
        if args.vpn and (args.vpc_id is None or spec.layout != "inbound"):
            raise UserError('vpn needs layout="inbound", and the vpc_id in which the VPN ends')
        if args.ipv6 and (args.vpc_id is not None or spec.layout != "outbound"):
            raise UserError('ipv6 needs layout="outbound", and no vpc_id')
        self._tags.setdefault("flockyard:pool", name)
        self.layout, self.vpn = spec.layout, args.vpn
        self.outgoing_addresses = Output.from_input([])
        # The route tables whose traffic to S3 goes through its endpoint.
        self._tables: list[Output[str]] = []
        if args.vpc_id is None or args.subnet_ids is None:
            self._declare_vpc(spec)
        else:
            self._adopt(args.vpc_id, args.subnet_ids, args.collector_subnet_id)
        self.lambda_subnet_id = self._ipv6_subnet() if args.ipv6 else self.subnet_ids[0]
        if args.endpoints:
            self._endpoints()
        return {"vpc_id": self.vpc_id, "subnet_ids": self.subnet_ids}

    def _declare_vpc(self, spec: NetworkSpec) -> None:
        vpc = aws.ec2.Vpc(
            self._named("vpc"),
            cidr_block=spec.cidr,
            enable_dns_hostnames=True,
            # Its IPv6 range is a resource of its own, which can be removed after the subnet's.
            **self._owned("vpc", ignore_changes=["assignGeneratedIpv6CidrBlock"]),
        )
        self.vpc_id, self._ranges = vpc.id, Output.from_input([spec.cidr])
        self._choice_of_zones = aws.get_availability_zones_output(
            filters=[{"name": "opt-in-status", "values": [OPT_IN_STATUS]}],
            exclude_zone_ids=AVOIDED_ZONE_IDS,
            opts=self._lookup,
        ).names
        gateway = aws.ec2.InternetGateway(
            self._named("gateway"), vpc_id=vpc.id, **self._owned("gateway")
        )
        # A subnet keeps its range whatever the layout and the number of zones.
        ranges = self._parts = [str(part) for part in ipaddress.IPv4Network(spec.cidr).subnets(3)]
        everywhere = {"destination_cidr_block": "0.0.0.0/0"}
        subnets = self._subnets("public", ranges[: spec.zones], gateway_id=gateway.id, **everywhere)
        self.collector_subnet_id, self.collector_zone = subnets[0].id, subnets[0].availability_zone
        if self.args.has_nat:
            nat = self._nat_gateway(subnets[0], gateway)
            private = ranges[MOST_ZONES:][: spec.zones]
            subnets = self._subnets("private", private, nat_gateway_id=nat.id, **everywhere)
        self.subnet_ids = Output.all(*(subnet.id for subnet in subnets))
        self.zones = Output.all(*(subnet.availability_zone for subnet in subnets))

    def _subnets(
        self, kind: str, ranges: list[str], ipv6_range: Input[str] | None = None, **route: Any
    ) -> list[aws.ec2.Subnet]:
        table = aws.ec2.RouteTable(self._named(kind), vpc_id=self.vpc_id, **self._owned(kind))
        self._tables.append(table.id)
        aws.ec2.Route(self._named(kind), route_table_id=table.id, **route, opts=self._child())
        subnets = []
        for index, cidr in enumerate(ranges):
            name = f"{kind}-{index}"
            subnet = aws.ec2.Subnet(
                self._named(name),
                vpc_id=self.vpc_id,
                cidr_block=cidr,
                ipv6_cidr_block=ipv6_range,
                availability_zone=self._choice_of_zones[index],
                # A zone that AWS adds to the list must not move a subnet that holds workers.
                **self._owned(name, ignore_changes=["availabilityZone"]),
            )
            aws.ec2.RouteTableAssociation(
                self._named(name), subnet_id=subnet.id, route_table_id=table.id, opts=self._child()
            )
            subnets.append(subnet)
        return subnets

    def _ipv6_subnet(self) -> Output[str]:
        """A Lambda in a VPC gets no public IPv4 address. With IPv6 it needs no NAT gateway."""
        name, vpc = self._named("ipv6"), self.vpc_id
        whole = aws.ec2.VpcIpv6CidrBlockAssociation(
            name, vpc_id=vpc, assign_generated_ipv6_cidr_block=True, opts=self._child()
        ).ipv6_cidr_block
        gateway = aws.ec2.EgressOnlyInternetGateway(name, vpc_id=vpc, **self._owned("ipv6"))
        [subnet] = self._subnets(
            "lambda",
            self._parts[-1:],
            whole.apply(lambda cidr: str(next(ipaddress.IPv6Network(cidr).subnets(new_prefix=64)))),
            destination_ipv6_cidr_block="::/0",
            egress_only_gateway_id=gateway.id,
        )
        return subnet.id

    def _nat_gateway(
        self, subnet: aws.ec2.Subnet, gateway: aws.ec2.InternetGateway
    ) -> aws.ec2.NatGateway:
        """One for all zones, so that a home's firewall has one address to admit."""
        name, owned = self._named("nat"), self._owned("nat", depends_on=[gateway])
        address = aws.ec2.Eip(name, domain="vpc", **owned)
        self.outgoing_addresses = address.public_ip.apply(lambda ip: [f"{ip}/32"])
        return aws.ec2.NatGateway(
            name, subnet_id=subnet.id, allocation_id=address.allocation_id, **owned
        )

    def _adopt(
        self,
        vpc_id: Input[str],
        subnet_ids: Input[Sequence[Input[str]]],
        collector_subnet_id: Input[str] | None,
    ) -> None:
        self.vpc_id, self.subnet_ids = Output.from_input(vpc_id), Output.from_input(subnet_ids)  # type: ignore[arg-type]
        self.collector_subnet_id = Output.from_input(
            self.subnet_ids[0] if collector_subnet_id is None else collector_subnet_id
        )
        self.zones = self.subnet_ids.apply(lambda ids: Output.all(*map(self._zone_of, ids)))
        self.collector_zone = self._zone_of(self.collector_subnet_id)
        self._ranges = aws.ec2.get_vpc_output(id=vpc_id, opts=self._lookup).apply(
            lambda vpc: [block.cidr_block for block in vpc.cidr_block_associations]
        )
        own = self._route_tables("association.subnet-id", self.subnet_ids[0])
        main = self._route_tables("association.main", "true")
        self._tables.append(Output.all(own, main).apply(lambda ids: (ids[0] or ids[1])[0]))
        if self.vpn:
            self.outgoing_addresses = self._ranges
        elif self.layout == "inbound":
            self.outgoing_addresses = aws.ec2.get_nat_gateways_output(
                vpc_id=vpc_id,
                filters=[{"name": "state", "values": ["available"]}],
                opts=self._lookup,
            ).ids.apply(self._nat_addresses)

    def _zone_of(self, subnet_id: Input[str]) -> Output[str]:
        return aws.ec2.get_subnet_output(id=subnet_id, opts=self._lookup).availability_zone

    def _route_tables(self, key: str, value: Input[str]) -> Output[Sequence[str]]:
        filters = Output.from_input(value).apply(
            lambda found: [aws.ec2.GetRouteTablesFilterArgs(name=key, values=[found])]
        )
        return aws.ec2.get_route_tables_output(
            vpc_id=self.vpc_id, filters=filters, opts=self._lookup
        ).ids

    def _nat_addresses(self, ids: Sequence[str]) -> Output[list[str]]:
        found = [aws.ec2.get_nat_gateway_output(id=i, opts=self._lookup).public_ip for i in ids]
        return Output.from_input(found).apply(lambda ips: sorted(f"{ip}/32" for ip in ips if ip))

    def _endpoints(self) -> None:
        """S3's is free. Of the others one zone is enough, as each is paid for."""
        region = aws.get_region_output(opts=self._lookup).region
        aws.ec2.VpcEndpoint(
            self._named("s3"),
            vpc_id=self.vpc_id,
            service_name=Output.concat("com.amazonaws.", region, ".s3"),
            vpc_endpoint_type="Gateway",
            route_table_ids=self._tables,
            **self._owned("s3"),
        )
        if not self.args.paid_endpoints:
            return
        group = aws.ec2.SecurityGroup(
            self._named("endpoints"),
            description="Flockyard endpoints",
            vpc_id=self.vpc_id,
            # Private DNS sends the whole VPC's calls here, not only the Lambda's.
            ingress=[
                {"protocol": "tcp", "from_port": 443, "to_port": 443, "cidr_blocks": self._ranges}
            ],
            **self._owned("endpoints"),
        )
        for service in self.args.paid_endpoints:
            aws.ec2.VpcEndpoint(
                self._named(service),
                vpc_id=self.vpc_id,
                service_name=Output.concat("com.amazonaws.", region, f".{service}"),
                vpc_endpoint_type="Interface",
                subnet_ids=[self.subnet_ids[0]],
                security_group_ids=[group.id],
                private_dns_enabled=True,
                **self._owned(service),
            )
