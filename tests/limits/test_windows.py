"""The disk guard of Windows workers, under PowerShell 7, on a small disk."""

from pathlib import Path

import pytest

from flockyard.render.templates import node_files
from tests.windows.machine import WindowsMachine

pytestmark = [pytest.mark.lab, pytest.mark.slow]


def test_it_names_the_job_that_is_over_and_ends_every_run_only_on_a_full_disk(tmp_path):
    machine = WindowsMachine(tmp_path)
    for name, text in node_files("features", "disk-guard.ps1").items():
        machine.write(rf"C:\{name}", text)
    machine.write(r"C:\story.sh", Path(__file__).with_name("windows_disk.sh").read_text())
    done = machine.run("--size", str(200 * 2**20), "--tmpfs", "/execute", "sh", "story.sh")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.splitlines() == [
        'FlockyardOverDisk = "greedy#2"',
        "FlockyardOverDiskUsed = 65",
        "short: 2 running",
        "full: 0 running",
        "the log has room",
    ]
