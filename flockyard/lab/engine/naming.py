"""Names a resource that the program left unnamed, as pulumi-aws does."""

import hashlib
from typing import Any

from flockyard.lab.engine.kinds import Kind

_AUTOMATIC = "__defaults"
_PROPERTIES = {
    "aws_s3_bucket": "bucket",
    "aws_s3_object": "key",
    "aws_lambda_permission": "statementId",
    "aws_cloudwatch_event_target": "targetId",
}


def _property(kind: Kind) -> str | None:
    name = _PROPERTIES.get(kind.type_name, "name")
    settable = (each.name for each in kind.shape.fields.values() if each.settable)
    return name if name in settable else None


def with_name(
    kind: Kind, resource: str, inputs: dict[str, Any], old: dict[str, Any], seed: bytes
) -> dict[str, Any]:
    key = _property(kind)
    if key is None or key in inputs or f"{key}Prefix" in inputs:
        return inputs
    name = f"{resource}-{hashlib.sha256(seed).hexdigest()[:7]}"
    if key in old.get(_AUTOMATIC, ()):
        name = old[key]
    elif key == "key":
        name = resource
    elif key == "bucket":
        name = name.lower()
    return inputs | {key: name, _AUTOMATIC: [key]}


def has_own_name(kind: Kind, inputs: dict[str, Any]) -> bool:
    """Whether the program chose the name, so that a replacement cannot stand beside the old."""
    key = _property(kind)
    return key in inputs and key not in inputs.get(_AUTOMATIC, ())
