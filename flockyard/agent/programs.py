"""Runs HTCondor's and Slurm's own tools."""

from __future__ import annotations

import subprocess
from collections.abc import Mapping, Sequence

from flockyard.agent.site import AgentError

SECONDS = 20


def run(command: Sequence[str], variables: Mapping[str, str], stdin: str = "") -> str:
    try:
        done = subprocess.run(
            command,
            env=variables,
            input=stdin,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise AgentError(f"{command[0]} gave no answer in {SECONDS} s") from None
    except OSError as error:
        raise AgentError(f"cannot run {command[0]}: {error.strerror}") from None
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).split())
        raise AgentError(f"{command[0]} failed: {said[:300]}")
    return done.stdout
