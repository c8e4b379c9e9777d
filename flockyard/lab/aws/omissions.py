"""What moto does not give back as it was given, so that a second `pulumi up` would see drift."""

from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from moto.ec2.models.launch_templates import LaunchTemplateBackend
from moto.ec2.models.security_groups import SecurityGroupBackend, SecurityGroupRule
from moto.s3.responses import S3Response
from werkzeug import Request

from flockyard.lab.aws.patching import wraps


@wraps(LaunchTemplateBackend)
def create_launch_template(
    original: Any, ec2: Any, name: str, description: str, data: dict[str, Any], tags: Any
) -> Any:
    """moto mixes a template's own tags in with those for what it launches."""
    listed = data.get("TagSpecifications", [])
    listed[:] = [each for each in listed if each["ResourceType"] != "launch-template"]
    return original(ec2, name, description, data, tags)


class _DescribedRule(SecurityGroupRule):
    peer_description: str | None = None

    @property
    def description(self) -> str | None:
        return super().description or self.peer_description


@wraps(SecurityGroupBackend)
def _iterate_security_rules(original: Any, *args: Any, **named: Any) -> Iterator[Any]:
    """moto keeps a rule's description only if its peer is a CIDR block."""
    peers = [peer for listed in args[5:8] for peer in listed]
    for rule, peer in zip(original(*args, **named), peers, strict=True):
        rule.__class__ = _DescribedRule
        rule.peer_description = peer.get("Description")
        yield rule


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
