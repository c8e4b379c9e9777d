"""The Linux disk guard keeps room for HTCondor's logs, and spares a site's large disk."""

import runpy
import subprocess
import time

import pytest

from tests.environments import ROOT

GUARD = ROOT / "scripts/node/features/disk_guard.py"
STORY = """
await() { timeout 120 sh -c "until $1; do sleep 0.1; done"; }
fill() { cat /dev/zero >>filler 2>/dev/null || true; }
has_room() { await "[ \\$(du -k '$1' | cut -f 1) -ge $2 ]"; }
mkdir execute log starters
echo old >log/StartLog
python3 -IS "$0" execute inf log starters >/dev/null &
has_room log/StartLog 1024

# A log that comes later, and one that has used its room.
echo new >starters/StarterLog.slot1_1
head -c 1M /dev/zero >>log/StartLog
has_room starters/StarterLog.slot1_1 1024
has_room log/StartLog 2048

fill
for file in log/StartLog starters/StarterLog.slot1_1 log/other; do
    head -c 100K /dev/zero >>$file 2>/dev/null || true
    echo "$(head -c 3 $file) $(stat -c %s $file)"
done
"""


@pytest.mark.lab
@pytest.mark.slow
def test_logs_can_be_written_on_a_full_disk_and_their_text_is_unchanged():
    sandbox = ["bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/"]
    sandbox += ["--dev", "/dev", "--proc", "/proc"]
    disk = ["--size", str(20 * 2**20), "--tmpfs", "/mnt", "--chdir", "/mnt"]
    story = ["sh", "-ec", STORY, GUARD]
    done = subprocess.run([*sandbox, *disk, *story], capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    added = 100 * 1024
    assert done.stdout.splitlines() == [f"old {4 + 2**20 + added}", f"new {4 + added}", " 0"]


@pytest.mark.parametrize(("free", "visits"), [(10 * 2**30, 80), (10 * 2**40, 2)])
def test_the_logs_are_visited_less_often_on_a_large_disk(tmp_path, monkeypatch, free, visits):
    guard = runpy.run_path(str(GUARD))["Guard"](tmp_path, float("inf"), [tmp_path])
    (tmp_path / "StartLog").touch()
    slept, visited = [], []

    def sleep(seconds):
        slept.append(seconds)
        if sum(slept) > 79.5:
            raise TimeoutError

    monkeypatch.setattr(time, "sleep", sleep)
    monkeypatch.setattr(guard.disks[0], "free", lambda: free)
    monkeypatch.setitem(guard.watch.__globals__, "keep_room_in", visited.append)
    with pytest.raises(TimeoutError):
        guard.watch()
    assert visited == [tmp_path / "StartLog"] * visits
