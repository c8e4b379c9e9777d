"""What the monitor tells the startd, on Linux and in PowerShell."""

import shutil
from contextlib import ExitStack, closing

import pytest

from flockyard.spec.machines.upkeep import Health
from tests.autoscaler.real_pool import eventually
from tests.upkeep.monitor import Monitor
from tests.upkeep.test_black_hole import ad, row, sample

pytestmark = pytest.mark.slow

CHECKS = {
    "linux": {
        "passes": "#!/bin/bash\n[[ 1 ]] && echo fine",
        "fails": 'echo first; echo "no \\"GPU\\""; exit 3',
        "crashes": "kill -SEGV $$",
        "hangs": "sleep 600",
    },
    "windows": {
        "passes": "'fine'",
        "fails": "'first'; 'no \"GPU\"'; exit 3",
        "crashes": "throw 'oops'",
        "hangs": "Start-Sleep 600",
    },
}


@pytest.fixture(params=["linux", pytest.param("windows", marks=pytest.mark.lab)])
def system(request):
    return request.param


@pytest.fixture
def start(system, tmp_path):
    with ExitStack() as stack:
        yield lambda **keys: stack.enter_context(closing(Monitor(tmp_path, system, Health(**keys))))


def record(number):
    return "".join(f"{k} = {v}\n" for k, v in ad(number).items()) + "*** Offset = 0\n"


def test_a_check_that_fails_crashes_or_hangs_is_named(start, system):
    name = {"linux": "check.sh", "windows": "check.ps1"}[system]
    checks = {
        key: {"script": {"name": name, "text": text}, "timeout": 1 if key == "hangs" else 600}
        for key, text in CHECKS[system].items()
    }
    monitor = start(checks=checks, every=3600, free_disk=0)
    assert monitor.comes_to("Checked", "rue")
    fault = monitor.comes_to("Fault", "crashes: ", "hangs: no answer within 1 s")
    assert "fails: no 'GPU' (exit code 3)" in fault
    assert "passes" not in fault
    assert monitor.said("Checked")[0].lower() == "false", "no job until the user's checks have run"


def test_a_full_disk_is_named(start):
    assert "MiB are free" in start(free_disk=16384).comes_to("Fault", "disk: ")


def test_it_follows_cordons_scratch_and_the_history_as_they_change(start, tmp_path):
    (tmp_path / "cordons.txt").write_text("there a\nHERE a reviewed reason\n")
    monitor = start(every=1, free_disk=0)
    monitor.comes_to("CordonRead", "a reviewed reason")
    assert (monitor.said("CordonRead")[0], monitor.said("Checked")[0].lower()) == (
        '"a reviewed reason"',
        "true",
    )
    reason = 'née "x" \\\r\nSTART = true\r\n'
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        (tmp_path / "cordon").write_bytes(f"{encoding}: {reason}".encode(encoding))
        monitor.comes_to("CordonRead", f"\"{encoding}: née 'x' / START = true\"")
    (tmp_path / "cordon").write_text("\n")
    monitor.comes_to("CordonRead", "cordon exists")
    (tmp_path / "cordon").unlink()
    (tmp_path / "cordons.txt").write_text("\nthere\n\n")
    monitor.comes_to("CordonRead", '""')

    shutil.rmtree(tmp_path / "execute")
    monitor.comes_to("Fault", "scratch: ")
    (tmp_path / "execute").mkdir()
    monitor.comes_to("Fault", '""')

    (tmp_path / "opinions").touch()
    (tmp_path / "history").write_text("".join(map(record, range(3))))
    monitor.comes_to("Welcome", 'TARGET.User =!= "ann@x"')
    (tmp_path / "opinions").write_text(row("there", "ann@x/desk#7/1/0/3"))
    monitor.comes_to("Welcome", "true")
    (tmp_path / "history").rename(tmp_path / "history.old")
    (tmp_path / "history").write_text(record(4))
    monitor.comes_to("Fault", "black-hole: 4 jobs")


def test_jobs_that_fail_everywhere_cost_the_collector_only_a_sample(start, tmp_path):
    (tmp_path / "opinions").write_text(sample(9))
    monitor = start()
    monitor.comes_to("Welcome", "true")
    (tmp_path / "history").write_text("".join(map(record, range(3))))
    eventually(lambda: any("3 jobs" in each for each in monitor.said("Doubt")))
    monitor.comes_to("Doubt", '""')
    assert set((tmp_path / "limits").read_text().split()) == {"9"}
