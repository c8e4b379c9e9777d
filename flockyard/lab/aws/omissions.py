"""What moto leaves out: a subnet's IPv6 range, an endpoint's routes, the check of a schedule's
rate, and tags that it does not give back as they were given, which Pulumi would see as drift."""

import re
from typing import Any
from xml.etree import ElementTree

from moto.ec2.models.launch_templates import LaunchTemplateBackend
from moto.ec2.models.subnets import Subnet
from moto.ec2.models.vpcs import VPCEndPoint
from moto.s3.responses import S3Response
from moto.scheduler.exceptions import ValidationException
from moto.scheduler.models import EventBridgeSchedulerBackend
from werkzeug import Request

from flockyard.lab.aws.patching import wraps

_SECONDS = {"minute": 60, "hour": 3600, "day": 86400}


@wraps(LaunchTemplateBackend)
def create_launch_template(
    original: Any, ec2: Any, name: str, description: str, data: dict[str, Any], tags: Any
) -> Any:
    """moto mixes a template's own tags in with those for what it launches."""
    listed = data.get("TagSpecifications", [])
    listed[:] = [each for each in listed if each["ResourceType"] != "launch-template"]
    return original(ec2, name, description, data, tags)


@wraps(Subnet)
def get_filter_value(original: Any, subnet: Any, name: str, *args: Any) -> Any:
    if name == "ipv6-cidr-block-association.association-id":
        return list(subnet.ipv6_cidr_block_associations)
    return original(subnet, name, *args)


def _ipv6_ranges(subnet: Any) -> list[dict[str, Any]]:
    """moto nests each one's state once too often."""
    found = subnet.ipv6_cidr_block_associations.values()
    return [each for each in found if each["ipv6CidrBlockState"]["State"] == "associated"]


Subnet.ipv6_cidr_block_association_set = property(_ipv6_ranges)  # type: ignore[assignment,method-assign]


@wraps(VPCEndPoint)
def modify(original: Any, endpoint: Any, *args: Any) -> None:
    """moto gives a route table that is added no route, and then cannot delete the endpoint."""
    before, prefixes = set(endpoint.route_table_ids), endpoint.destination_prefix_list_id
    original(endpoint, *args)
    for table in set(endpoint.route_table_ids) - before:
        route = {"gateway_id": endpoint.id, "destination_prefix_list_id": prefixes}
        endpoint.ec2_backend.create_route(table, None, **route)
    for table in before - set(endpoint.route_table_ids):
        endpoint.ec2_backend.delete_route(table, prefixes)


@wraps(S3Response)
def _bucket_response_put(
    original: Any, call: Any, request: Request, bucket: str, *args: Any
) -> Any:
    """moto drops the tags that come with CreateBucket."""
    response = original(call, request, bucket, *args)
    if call.body and not request.args:
        tags = ElementTree.fromstring(call.body).iterfind("{*}Tags/{*}Tag")
        pairs = {tag.findtext("{*}Key"): tag.findtext("{*}Value") for tag in tags}
        call.backend.put_bucket_tagging(bucket, pairs)
    return response


def seconds_of(expression: str) -> int:
    match = re.fullmatch(r"rate\(([1-9]\d{0,5}) (minute|hour|day)s?\)", expression)
    if match is None:
        raise ValidationException(f"Invalid Schedule Expression {expression}. The lab runs rates.")
    return int(match[1]) * _SECONDS[match[2]]


@wraps(EventBridgeSchedulerBackend)
def create_schedule(original: Any, backend: Any, **schedule: Any) -> Any:
    seconds_of(schedule["schedule_expression"])
    return original(backend, **schedule)


@wraps(EventBridgeSchedulerBackend)
def update_schedule(original: Any, backend: Any, **schedule: Any) -> Any:
    seconds_of(schedule["schedule_expression"])
    return original(backend, **schedule)
