"""One line of the doctor's report: a public JSON form."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    check: str
    result: Literal["ok", "warning", "fault"]
    detail: str
