"""checkpoint.sh around a stand-in for DMTCP. The lab's tests run it with the real CRIU."""

import shutil
import subprocess
from pathlib import Path

import pytest

from tests.autoscaler.real_pool import eventually
from tests.environments import ROOT

pytestmark = pytest.mark.slow

PROGRAM = """#!/bin/sh
[ ! -e deep/state ] || { echo "resumed $(cat deep/state) with $1"; exit 7; }
mkdir deep; echo 41 >deep/state; echo began; sleep 900
"""


@pytest.fixture
def start(tmp_path):
    tools = tmp_path / "bin"
    tools.mkdir()
    for name in ("launch", "restart", "command"):
        (tools / f"dmtcp_{name}").symlink_to(Path(__file__).with_name("dmtcp.sh"))
    (tools / "unshare").symlink_to("/bin/false")

    def run(machine, *arguments, checkpoint=None):
        folder = tmp_path / machine
        folder.mkdir()
        (folder / "program").write_text(PROGRAM)
        if checkpoint:
            shutil.copy(tmp_path / checkpoint / "flockyard.checkpoint", folder)
        return subprocess.Popen(
            [ROOT / "scripts/node/features/checkpoint.sh", *arguments],
            cwd=folder,
            env={"PATH": f"{tools}:/usr/bin:/bin"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    return run


def ending(process):
    return process.communicate(timeout=120)[0], process.returncode


def test_a_program_that_is_told_to_stop_goes_on_elsewhere_with_its_files(start, tmp_path):
    arguments = "900", "./program", "a b"
    first = start("first", *arguments)
    out = tmp_path / "first/.checkpoint/out"
    eventually(lambda: out.exists() and out.read_text())
    first.terminate()
    assert ending(first) == ("", 85)

    second = start("second", *arguments, checkpoint="first")
    assert ending(second) == ("began\nresumed 41 with a b\n", 7)
    assert {path.name for path in (tmp_path / "second").iterdir()} == {"deep", "program"}

    (tmp_path / "bin/dmtcp_restart").unlink()
    (tmp_path / "bin/dmtcp_restart").symlink_to("/bin/false")
    said, code = ending(start("third", *arguments, checkpoint="first"))
    assert ("could not be restored" in said, code) == (True, 86)
    assert (tmp_path / "third/flockyard.checkpoint").exists()


def test_with_neither_tool_the_program_still_runs(start, tmp_path):
    (tmp_path / "bin/dmtcp_launch").unlink()
    said, code = ending(start("only", "5", "echo", "ran"))
    assert ("nothing is saved\nran" in said, code) == (True, 0)


@pytest.mark.parametrize("arguments", [(), ("600",), ("10m", "./program"), ("0", "./program")])
def test_wrong_arguments_are_explained(start, arguments):
    said, code = ending(start("only", *arguments))
    assert ("SECONDS PROGRAM" in said, code) == (True, 2)
