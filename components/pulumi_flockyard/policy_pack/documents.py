"""Finds the statements of IAM's language in a resource."""

import json
from collections.abc import Iterator
from typing import Any

from pulumi_policy import ResourceValidationArgs as Resource


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def kind_of(resource: Resource) -> str:
    """As `aws:ec2/Instance`, from the token `aws:ec2/instance:Instance`."""
    module, _, name = resource.resource_type.rpartition(":")
    return f"{module.partition('/')[0]}/{name}"


def grants(document: Any) -> Iterator[dict[str, Any]]:
    """The statements that allow something. Pulumi takes a document as text or as an object."""
    if not document:
        return
    text = document if isinstance(document, str) else json.dumps(document, default=_unwrapped)
    statements = listed(json.loads(text).get("Statement"))
    yield from (each for each in statements if each.get("Effect") != "Deny")


def _unwrapped(proxy: Any) -> Any:
    return dict(proxy) if hasattr(proxy, "keys") else list(proxy)
