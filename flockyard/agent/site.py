"""What an agent is told of its site: site.json, in the folder that it runs from."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


class AgentError(Exception):
    """A call failed, and the message says why. A change may have been made all the same."""


@dataclass(frozen=True)
class Group:
    """One size of pilot. Its HTCondor configuration is pilot-NAME.conf."""

    name: str
    cores: int
    memory_mb: int
    disk_mb: int
    gpus: int
    wall_seconds: int
    pending_seconds: int
    max: int
    # The back end's own settings.
    options: dict[str, Any]


@dataclass(frozen=True)
class Site:
    folder: Path
    name: str
    domain: str
    collector: str
    # The collector's key for pilots' tokens.
    key: str
    interval: int
    # A digest of what the folder was made from, by which the autoscaler knows an outdated one.
    kit: str
    backend: str
    groups: dict[str, Group]


def load(folder: Path) -> Site:
    path = folder.resolve() / "site.json"
    try:
        found = json.loads(path.read_bytes())
        if found.pop("version") != 1:
            raise ValueError("it is of a later release")
        groups = {name: Group(name, **group) for name, group in found.pop("groups").items()}
        return Site(folder=path.parent, groups=groups, **found)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise AgentError(f"{path}: {error}: give the folder of a site's join kit") from None
