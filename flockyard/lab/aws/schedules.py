"""Reads a schedule's rate. moto stores any text."""

import re
from typing import Any

from moto.scheduler.exceptions import ValidationException
from moto.scheduler.models import EventBridgeSchedulerBackend

from flockyard.lab.aws.patching import wraps

_SECONDS = {"minute": 60, "hour": 3600, "day": 86400}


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
