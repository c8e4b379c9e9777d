"""What `validate` and `diff` cost: `python -m benchmarks.commands`.

It counts CPU time, git's included, which a busy machine changes less than time on the clock. The
yardstick is a Python that starts and does nothing.
"""

import compileall
import resource
import statistics
import subprocess
import sys
from pathlib import Path

RUNS = 5
ROOT = Path(__file__).parent.parent
FLOCKYARD = str(Path(sys.executable).with_name("flockyard"))
COMMANDS = {
    "python -c pass": [sys.executable, "-c", "pass"],
    "validate dev": [FLOCKYARD, "validate", "dev"],
    "diff dev lab": [FLOCKYARD, "diff", "dev", "lab"],
    "diff dev@HEAD~1 dev --markdown": [FLOCKYARD, "diff", "dev@HEAD~1", "dev", "--markdown"],
}


def cpu_seconds(command: list[str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=ROOT, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    compileall.compile_dir(ROOT / "flockyard", quiet=1)  # As an installation has it.
    rounds = [[cpu_seconds(command) for command in COMMANDS.values()] for _ in range(RUNS)]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    for name, seconds in zip(COMMANDS, medians, strict=True):
        print(
            f"{name:32} {seconds:5.2f} s of CPU, {seconds / medians[0]:4.1f} times Python's start"
        )


if __name__ == "__main__":
    main()
