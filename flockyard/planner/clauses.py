"""Finds the clause of a `Requirements` expression that refuses a match.

The bindings show no syntax tree. So the text that they print is cut at its outermost `&&`, and each
piece goes back to them to be evaluated.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from flockyard.bindings import classad2
from flockyard.planner.ads import ClassAd

_QUOTED = r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"""
_TOKEN = re.compile(rf"{_QUOTED}|=\?=|&&|\|\||[?()\[\]{{}}]")
_REFERENCE = re.compile(rf"{_QUOTED}|(?<![\w.])((?:(?:MY|TARGET)\.)?[A-Z_]\w*+)(?!\s*\()", re.I)
_KEYWORDS = {"true", "false", "undefined", "error", "is", "isnt"}
_MOST_VALUES = 6
_LONGEST = 300


class Refusal(NamedTuple):
    through: tuple[str, ...]  # The attributes that lead to the clause, in lower case.
    clause: str
    values: dict[str, str]  # Of the attributes in the clause.

    def __str__(self) -> str:
        values = ", ".join(f"{name} is {value}" for name, value in self.values.items())
        return _short(self.clause) + (f" ({values})" if values else "")


def refusal(ad: ClassAd, other: ClassAd) -> Refusal | None:
    """The first clause of the ad's Requirements that is not true of the other ad."""
    through: list[str] = []
    clause = "Requirements"
    if _holds(clause, ad, other):
        return None
    while True:
        name = clause.lower().removeprefix("my.")
        if name in ad and name not in through:
            through.append(name)
            parts = [repr(ad.lookup(name))]
        else:
            parts = _parts(clause)
        if parts == [clause] or not (false := [p for p in parts if not _holds(p, ad, other)]):
            return Refusal(tuple(through), clause, _values(clause, ad, other))
        clause = false[0]


def references(expression: str) -> list[str]:
    """The attributes that an expression names, as it writes them."""
    names = filter(None, _REFERENCE.findall(expression))
    return [name for name in dict.fromkeys(names) if name.lower() not in _KEYWORDS]


def _holds(clause: str, ad: ClassAd, other: ClassAd) -> bool:
    return classad2.ExprTree(f"({clause}) && true").eval(ad, other) is True


def _parts(clause: str) -> list[str]:
    """What `&&` joins in it, or what its parentheses hold, or else the clause itself."""
    outer = list(_outermost(clause))
    marks = [token[0] for token in outer]
    if "&&" in marks and "||" not in marks and "?" not in marks:
        cuts = [token.start() for token in outer if token[0] == "&&"]
        spans = zip([-2, *cuts], [*cuts, len(clause)], strict=True)
        return [clause[start + 2 : end].strip() for start, end in spans]
    if marks == ["(", ")"] and clause[0] + clause[-1] == "()":
        return [clause[1:-1].strip()]
    return [clause]


def _outermost(clause: str) -> Iterator[re.Match[str]]:
    depth = 0
    for token in _TOKEN.finditer(clause):
        depth -= token[0] in ")]}"
        if not depth:
            yield token
        depth += token[0] in "([{"


def _values(clause: str, ad: ClassAd, other: ClassAd) -> dict[str, str]:
    names = references(clause)[:_MOST_VALUES]
    return {name: _short(repr(classad2.ExprTree(name).simplify(ad, other))) for name in names}


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."
