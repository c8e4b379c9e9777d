"""Finds the Terraform resource or data source behind a Pulumi token."""

import importlib
import keyword
import threading
from dataclasses import dataclass
from typing import Any

from flockyard.lab.engine import shapes
from flockyard.lab.engine.shapes import Shape
from flockyard.lab.engine.terraform import ProviderError, Terraform

# Where pulumi-aws departs from its own rules.
_TYPES = {"aws:s3/bucketObjectv2:BucketObjectv2": "aws_s3_object"}
_RENAMES = {
    "aws_lambda_function": {"name": "function_name", "code": "filename"},
    "aws_lambda_permission": {"function": "function_name"},
    "aws_cloudwatch_metric_alarm": {"name": "alarm_name"},
    "aws_sns_topic_subscription": {"topic": "topic_arn"},
}


@dataclass(frozen=True)
class Kind:
    type_name: str
    shape: Shape


class Kinds:
    def __init__(self, terraform: Terraform) -> None:
        self._schema = terraform.call("GetSchema")
        self._known: dict[str, Kind] = {}
        self._lock = threading.Lock()  # the SDK's lazy imports are not safe in threads
        self.provider = shapes.of_block(self._schema.provider.block)

    def __getitem__(self, token: str) -> Kind:
        with self._lock:
            if token not in self._known:
                self._known[token] = self._find(token)
            return self._known[token]

    def _find(self, token: str) -> Kind:
        _, path, member = token.split(":")
        module = path.partition("/")[0]
        is_function = member.startswith("get")
        listed = self._schema.data_sources if is_function else self._schema.resources
        schemas = {each.name: each.schema for each in listed}
        plain = {name.replace("_", ""): name for name in schemas}
        word = member.removeprefix("get").lower()
        type_name = _TYPES.get(token) or plain.get(f"aws{module}{word}") or plain.get(f"aws{word}")
        if type_name is None:
            raise ProviderError(f"The lab knows no Terraform type for {token}")
        shape = shapes.of_block(schemas[type_name].block)
        renames = {} if is_function else _RENAMES.get(type_name, {})
        return Kind(type_name, shapes.named(shape, _hints(module, member), renames))


def _hints(module: str, member: str) -> dict[str, Any]:
    from pulumi import _types

    name = f"pulumi_aws.{module}{'_' * keyword.iskeyword(module)}"
    package = importlib.import_module(name.removesuffix(".index"))
    if member.startswith("get"):
        return _types.output_type_types(getattr(package, f"G{member[1:]}Result"))
    return _types.resource_types(getattr(package, member))
