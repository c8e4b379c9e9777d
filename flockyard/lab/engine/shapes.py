"""A Terraform type, together with the names and forms that Pulumi's SDK gives it."""

import json
import typing
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

_NESTINGS = {2: "list", 3: "set", 4: "map"}  # any other block is one object


@dataclass(frozen=True)
class Shape:
    kind: str  # string, number, bool, object, list, set or map
    fields: dict[str, "Shape"] = field(default_factory=dict)  # an object's, by Terraform's names
    elements: "Shape | None" = None
    name: str = ""  # Pulumi's, or empty if its SDK has no such property
    single: bool = False  # a list that Pulumi shows as its one element
    block: bool = False
    computed: bool = False
    settable: bool = True

    @property
    def element(self) -> "Shape":
        assert self.elements
        return self.elements


def of_block(block: Any) -> Shape:
    fields = {
        each.name: replace(
            _of_type(json.loads(each.type)),
            computed=each.computed,
            settable=each.required or each.optional,
        )
        for each in block.attributes
    }
    for nested in block.blocks:
        inner = of_block(nested.block)
        kind = _NESTINGS.get(nested.nesting)
        fields[nested.name] = Shape(kind, elements=inner, block=True) if kind else inner
    return Shape("object", fields)


def _of_type(described: Any) -> Shape:
    if isinstance(described, str):
        return Shape(described)
    kind, inner = described[:2]
    if kind == "object":
        return Shape(kind, {name: _of_type(each) for name, each in inner.items()})
    return Shape(kind, elements=_of_type(inner))


def terraform_name(name: str, known: Collection[str]) -> str | None:
    """Pulumi writes names in camel case, and those of lists in the plural."""
    plain = {each.replace("_", ""): each for each in known}
    word = name.lower()
    forms = (word, word.removesuffix("s"), word.removesuffix("es"), word.removesuffix("ies") + "y")
    return next((plain[form] for form in forms if form in plain), None)


def named(shape: Shape, hints: Mapping[str, Any], renames: Mapping[str, str]) -> Shape:
    """Give an object's fields the names and forms of the SDK's type hints."""
    fields = dict(shape.fields)
    # Shortest first, so that `subnetId` has its field before `subnetIds` could take it.
    for name in sorted(hints, key=len):
        key = renames.get(name) or terraform_name(name, fields)
        if key and not fields[key].name:
            fields[key] = replace(_hinted(fields[key], hints[name]), name=name)
    return replace(shape, fields=fields)


def _hinted(shape: Shape, hint: Any) -> Shape:
    from pulumi import _types

    if shape.kind == "object" and _types.is_output_type(hint):
        return named(shape, _types.output_type_types(hint), {})
    if shape.elements is None:
        return shape
    if typing.get_origin(hint) in (Sequence, Mapping):
        return replace(shape, elements=_hinted(shape.element, typing.get_args(hint)[-1]))
    return replace(shape, elements=_hinted(shape.element, hint), single=shape.kind != "map")
