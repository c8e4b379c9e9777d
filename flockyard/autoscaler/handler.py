"""The Lambda's entry point."""

import os
import socket
from functools import cache
from typing import Any

from flockyard.autoscaler import replies
from flockyard.autoscaler.runtime import commands, loop
from flockyard.autoscaler.runtime.deployment import Deployment


def handle(event: object, _context: object) -> replies.Answer:
    match event:
        case {"command": "tick"}:
            return {"version": 1, "next": loop.one_pass(_deployment())[1]}
        case {"command": "piece", "key": key}:
            return replies.piece(key, _deployment().store)
    return replies.packed(commands.answer(_deployment(), event), _deployment().store)


@cache
def _deployment() -> Deployment:
    """Kept while the Lambda is warm, with its caches and child processes."""
    if os.environ.get("FLOCKYARD_IPV6"):
        _prefer_ipv6()
    return Deployment(os.environ["FLOCKYARD_BUCKET"])


def _prefer_ipv6() -> None:
    """AWS's SDK has no such option, and would wait in vain for each IPv4 address in turn."""
    look_up = socket.getaddrinfo

    def ipv6_first(*arguments: Any, **options: Any) -> Any:
        return sorted(look_up(*arguments, **options), key=lambda each: each[0] != socket.AF_INET6)

    socket.getaddrinfo = ipv6_first
