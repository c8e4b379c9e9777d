"""Reads a YAML file as plain text values, and remembers the line of each."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, events, nodes
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from flockyard.spec.errors import UserError
from flockyard.spec.values import Bare, canonical

LARGEST_FILE = 256 * 1024
DEEPEST_NESTING = 16
MOST_VALUES = 20_000
Location = tuple[str | int, ...]


@dataclass
class Document:
    path: Path
    data: Any = None
    lines: dict[Location, int] = field(default_factory=dict)

    def describe(self, location: Location, message: str) -> str:
        """`file:line: field: message`, at the nearest line that the file has."""
        key = _comparable(location)
        while key and key not in self.lines:
            key = key[:-1]
        name = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in location).lstrip(".")
        return f"{self.path}:{self.lines.get(key, 1)}: {name + ': ' if name else ''}{message}"

    def refuse(self, line: int, message: str) -> UserError:
        return UserError(f"{self.path}:{line + 1}: {message}")


def read_document(path: Path) -> Document:
    """Scalars stay text, so that 25.10 and an account's leading zero survive."""
    document = Document(path)
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from None
    if len(content) > LARGEST_FILE:
        raise UserError(f"{path}: larger than the limit of {LARGEST_FILE // 1024} KiB")
    try:
        _check_shape(document, content)
        root = YAML(typ="safe", pure=True).compose(content)
    except MarkedYAMLError as error:
        raise _syntax_error(document, error, content) from None
    except YAMLError as error:
        reason = str(error).splitlines()[0]
        raise UserError(f"{path}: not plain text ({reason}): save it as UTF-8") from None
    document.data = _value(document, root, ()) if root else {}
    return document


def _comparable(location: Location) -> Location:
    return tuple(part if isinstance(part, int) else canonical(part) for part in location)


def _syntax_error(document: Document, error: MarkedYAMLError, content: bytes) -> UserError:
    remedy = "check the indentation and quotes here and on the line before"
    if "'\\t'" in str(error.problem):
        remedy = "use spaces, not tabs"
    elif "escape" in str(error.problem):
        remedy = "put text with backslashes in single quotes"
    elif "\N{NO-BREAK SPACE}".encode() in content:
        remedy = "the file has no-break spaces, as text pasted from a page does: type plain ones"
    return document.refuse(error.problem_mark.line, f"not YAML ({error.problem}): {remedy}")


def _check_shape(document: Document, content: bytes) -> None:
    """Refuse deep nesting before the recursive composer meets it."""
    depth = 0
    for count, event in enumerate(YAML(typ="safe", pure=True).parse(content)):
        depth += isinstance(event, events.CollectionStartEvent)
        depth -= isinstance(event, events.CollectionEndEvent)
        _check_limits(document, event.start_mark.line, depth, count)


def _check_limits(document: Document, line: int, depth: int, count: int) -> None:
    if depth > DEEPEST_NESTING:
        raise document.refuse(line, f"nested deeper than the limit of {DEEPEST_NESTING} levels")
    if count > MOST_VALUES:
        raise document.refuse(line, f"more than the limit of {MOST_VALUES} values, aliases counted")


def _value(document: Document, node: nodes.Node, location: Location) -> Any:
    document.lines.setdefault(location, node.start_mark.line + 1)
    _check_limits(document, node.start_mark.line, len(location), len(document.lines))
    if isinstance(node, nodes.SequenceNode):
        return [_value(document, item, (*location, i)) for i, item in enumerate(node.value)]
    if isinstance(node, nodes.MappingNode):
        return _mapping(document, node, location)
    assert isinstance(node, nodes.ScalarNode)
    if str(node.tag).endswith(":null"):
        return None
    return str(node.value) if node.style else Bare(node.value)


def _mapping(document: Document, node: nodes.Node, location: Location) -> dict[str, Any]:
    mapping = {}
    for key, value in node.value:
        line = key.start_mark.line
        if not isinstance(key, nodes.ScalarNode):
            raise document.refuse(line, "a key must be a word, not a list or a mapping")
        place = (*location, canonical(key.value))
        if first := document.lines.get(place):
            raise document.refuse(line, f"{key.value} is already set on line {first}: keep one")
        document.lines[place] = line + 1
        mapping[key.value] = _value(document, value, place)
    return mapping
