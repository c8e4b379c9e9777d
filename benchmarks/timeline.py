"""Measures `flockyard timeline` on big logs: `python benchmarks/timeline.py [MEGABYTES]`.

The logs repeat a real pool's events, in two shapes. Each is read at a hundredth of the size and
whole, with every step printed. Figures are CPU time and peak memory, with the start-up.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import count
from pathlib import Path

REAL = (Path(__file__).parents[1] / "tests/timeline/logs/jobs.log").read_text()
EVENTS = re.findall(r"^(\d+) \((\d+)\.000\.000\)(.*?\n\.\.\.\n)", REAL, re.MULTILINE | re.DOTALL)
# Each gives an event's job in that round, or None to leave the event out.
Shape = Callable[[int, str, str], str | None]
SHAPES: dict[str, Shape] = {
    # A cluster's jobs lie all over the file, so they must really be sorted.
    "many jobs": lambda turn, kind, job: f"{job}.{turn:03}",
    "one job": lambda turn, kind, job: None if kind in ("000", "005", "009") else "001.000",
}
COMMAND = sys.executable, "-c", "from flockyard.cli.main import main; main()", "timeline"


def write(path: Path, shape: Shape, megabytes: int) -> None:
    with path.open("w") as file:
        for turn in count():
            jobs = ((kind, shape(turn, kind, job), rest) for kind, job, rest in EVENTS)
            file.write("".join(f"{kind} ({job}.000){rest}" for kind, job, rest in jobs if job))
            if file.tell() >= megabytes * 10**6:
                return


def measure(log: Path, name: str, megabytes: int) -> tuple[float, float]:
    write(log, SHAPES[name], megabytes)
    child = subprocess.Popen([*COMMAND, log], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{name}: it failed")
    seconds, memory = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"{name}, {megabytes} MB: {seconds:.1f} s, {memory:.0f} MiB", flush=True)
    return seconds, memory


def main(megabytes: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "big.log")
        for name in SHAPES:
            small, big = measure(log, name, megabytes // 100), measure(log, name, megabytes)
            print(f"  100 times the log: {big[0] / small[0]:.0f} times the time, ", end="")
            print(f"{big[1] / small[1]:.2f} times the memory", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
