"""Reads moto's back ends into a World."""

import re
from collections.abc import Iterator
from typing import Any

from moto.awslambda.models import lambda_backends
from moto.ec2.models import ec2_backends
from moto.scheduler.models import scheduler_backends

from flockyard.lab.aws.ec2 import IMAGE_GIB, user_data
from flockyard.lab.aws.gateway import policies
from flockyard.lab.aws.gateway.calls import Call, iam
from flockyard.lab.aws.omissions import seconds_of
from flockyard.lab.aws.world import (
    ACCOUNT,
    REGION,
    Endpoint,
    Function,
    Instance,
    Rule,
    Schedule,
    Subnet,
    World,
)


def read_world() -> World:
    ec2: Any = ec2_backends[ACCOUNT][REGION]
    endpoints = [_endpoint(each) for each in ec2.vpc_end_points.values() if each.state != "deleted"]
    groups = [group for in_vpc in ec2.groups.values() for group in in_vpc.values()]
    rules = [rule for group in groups for rule in (*group.ingress_rules, *group.egress_rules)]
    return World(
        instances=tuple(_instance(ec2, each) for each in ec2.all_running_instances()),
        rules=tuple(map(_rule, rules)),
        subnets=tuple(_subnet(ec2, subnet) for subnet in ec2.describe_subnets()),
        endpoints=tuple(endpoints),
        functions=read_functions(),
        schedules=tuple(_schedules()),
    )


def read_functions() -> tuple[Function, ...]:
    return tuple(_function(each) for each in lambda_backends[ACCOUNT][REGION].list_functions())


def _instance(ec2: Any, instance: Any) -> Instance:
    tags = {tag["key"]: tag["value"] for tag in instance.get_tags()}
    template = getattr(instance, "template_data", {})
    interface = instance.nics[0]
    image = getattr(instance, "booted_from", None) or ec2.amis.get(instance.image_id)
    return Instance(
        id=instance.id,
        tags=tags,
        group=tags.get("aws:autoscaling:groupName"),
        type=instance.instance_type,
        market="spot" if instance.lifecycle == "spot" else "on-demand",
        image_id=instance.image_id,
        image=getattr(image, "name", ""),
        disk_gib=_disk_gib(template, getattr(image, "root_device_name", "")),
        user_data=user_data(instance.user_data),
        private_address=interface.private_ip_address,
        public_address=interface.public_ip,
        zone=interface.subnet.availability_zone,
        subnet=interface.subnet.id,
        vpc=interface.subnet.vpc_id,
        security_groups=tuple(sorted({group.id for group in interface.group_set})),
        role=_role_of(template.get("IamInstanceProfile") or _own_profile(ec2, instance)),
        metadata_options=dict(template.get("MetadataOptions", {})),
    )


def _disk_gib(template: dict[str, Any], root_device: str) -> int:
    disks = {each["DeviceName"]: each for each in template.get("BlockDeviceMappings", [])}
    return int(disks.get(root_device, {}).get("Ebs", {}).get("VolumeSize", IMAGE_GIB))


def _own_profile(ec2: Any, instance: Any) -> dict[str, str]:
    """That of an instance which no group has launched."""
    association = ec2.iam_instance_profile_associations.get(instance.id)
    return {"Arn": association.iam_instance_profile.arn} if association else {}


def _role_of(profile: dict[str, str]) -> str | None:
    found = iam().instance_profiles.get(_name(profile.get("Arn", profile.get("Name", ""))))
    names = [role.name for role in found.roles] if found else []
    return next((name for name in names if policies.trusts(name, "ec2")), None)


def _rule(rule: Any) -> Rule:
    return Rule(
        security_group=rule.group_id,
        direction="egress" if rule.is_egress else "ingress",
        protocol=rule.ip_protocol,
        ports=None if rule.from_port is None else (rule.from_port, rule.to_port),
        cidr=rule.cidr_ipv4 or rule.cidr_ipv6,
        peer_group=rule.source_group.get("GroupId"),
    )


def _subnet(ec2: Any, subnet: Any) -> Subnet:
    tables = [table for table in ec2.route_tables.values() if table.vpc_id == subnet.vpc_id]
    own = [table for table in tables if subnet.id in table._associations.values()]
    table = own[0] if own else next(table for table in tables if table.main_association_id)
    default = [route for route in table.routes if route.destination_cidr_block == "0.0.0.0/0"]
    egress_only = [e.destination_ipv6_cidr_block for e in table.routes if e.egress_only_igw]
    nats = [route.nat_gateway for route in default if route.nat_gateway]
    return Subnet(
        id=subnet.id,
        vpc=subnet.vpc_id,
        cidr=subnet.cidr_block,
        internet_gateway=any((route.gateway_id or "").startswith("igw-") for route in default),
        nat_address=nats[0]._eni.public_ip if nats and nats[0].state == "available" else None,
        gateway_services=frozenset(
            _service(endpoint.service_name)
            for endpoint in ec2.vpc_end_points.values()
            if endpoint.state != "deleted" and table.id in (endpoint.route_table_ids or [])
        ),
        ipv6=bool(subnet.ipv6_cidr_block_association_set) and "::/0" in egress_only,
    )


def _endpoint(endpoint: Any) -> Endpoint:
    return Endpoint(
        vpc=endpoint.vpc_id,
        service=_service(endpoint.service_name),
        private_dns=bool(endpoint.private_dns_enabled),
        subnets=tuple(endpoint.subnet_ids or ()),
        security_groups=tuple(endpoint.security_group_ids),
    )


def _function(function: Any) -> Function:
    network = function.vpc_config or {}
    return Function(
        name=function.function_name,
        arn=function.function_arn,
        code=function.code_bytes,
        code_hash=function.code_digest,
        runtime=function.run_time,
        handler=function.handler,
        environment=dict(function.environment_vars),
        timeout=function.timeout,
        memory_mb=function.memory_size,
        subnets=tuple(network.get("SubnetIds", ())),
        security_groups=tuple(network.get("SecurityGroupIds", ())),
        role=_name(function.role),
        ipv6=bool(network.get("Ipv6AllowedForDualStack")),
    )


def _schedules() -> Iterator[Schedule]:
    for group in scheduler_backends[ACCOUNT][REGION].schedule_groups.values():
        for schedule in group.schedules.values():
            target = schedule.target
            role, call = _name(target["RoleArn"]), Call("lambda:InvokeFunction", target["Arn"])
            permitted = policies.trusts(role, "scheduler") and policies.allows(role, call)
            if permitted and schedule.state == "ENABLED":
                seconds = seconds_of(schedule.schedule_expression)
                yield Schedule(schedule.name, seconds, _name(target["Arn"]), target.get("Input"))


def _name(arn: str) -> str:
    return re.split("[/:]", arn)[-1]


def _service(name: str) -> str:
    return name.removeprefix(f"com.amazonaws.{REGION}.")
