"""Tells the startd whether this machine is healthy, and whether it is cordoned.

The startd keeps it running, since a black hole would eat a queue between two runs of a periodic
script. It needs Python 3.9 and nothing else. health.ps1 does the same on Windows.
Usage: health.py HOST NAMES CORES EXECUTE LOG HISTORY FLAG CONDOR_STATUS
"""

from __future__ import annotations

import codecs
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from black_hole import COLUMNS, SAMPLE, Judge

FOLDER = Path(__file__).resolve().parent
# Far longer than an overloaded machine takes to write four kilobytes.
BUILT_IN_TIMEOUT = 600
PULSE = 60


class Task:
    """Runs in the background, so that one which hangs holds up nothing. Its result is text."""

    def __init__(self, work: Callable[[], str], timeout: float) -> None:
        self._work, self._timeout = work, timeout
        self._thread: threading.Thread | None = None
        self._began = 0.0
        self.result: str | None = None

    def tend(self, every: float) -> None:
        age = time.monotonic() - self._began
        if self._thread and self._thread.is_alive():
            if age > self._timeout:
                self.result = f"no answer within {self._timeout:g} s"
        elif not self._thread or age >= every:
            self._began = time.monotonic()
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()

    def _run(self) -> None:
        try:
            self.result = self._work()
        except Exception as error:
            self.result = str(error) or type(error).__name__


def check_disk(folders: list[str], gibibytes: int) -> str:
    for folder in folders:
        if (free := shutil.disk_usage(folder).free) < gibibytes * 2**30:
            return f"{free // 2**20} MiB are free in {folder}, under {gibibytes} GiB"
    return ""


def check_scratch(folder: str) -> str:
    if os.statvfs(folder).f_flag & os.ST_NOEXEC:
        return f"{folder} is mounted noexec"
    written = os.urandom(4096)
    with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
        file.write(written)
        file.seek(0)
        return "" if file.read() == written else f"{folder} gives back other bytes than it took"


def run_check(script: Path, timeout: float) -> str:
    """The script need not be executable. A file takes its output, as a child could hold a pipe."""
    first = script.read_text("utf-8").partition("\n")[0]
    shell = first[2:].strip().split(None, 1) if first.startswith("#!") else ["/bin/sh"]
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            [*shell, script], stdin=subprocess.DEVNULL, stdout=output, stderr=output,
            cwd=script.parent, start_new_session=True,
        )  # fmt: skip
        try:
            code = process.wait(timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
            return f"no answer within {timeout:g} s"
        output.seek(max(0, output.tell() - 4096))
        said = output.read(4096).decode(errors="replace").strip().rpartition("\n")[2]
    ending = f"killed by signal {-code}" if code < 0 else f"exit code {code}"
    return "" if code == 0 else f"{said} ({ending})" if said else ending


def text_of(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(2**20)
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if wide else "utf-8-sig", errors="replace")


class Cordon:
    def __init__(self, flag: Path, names: list[str]) -> None:
        self._flag, self._list, self._names = flag, FOLDER / "cordons.txt", names
        self._stamps: object = None
        self._reason = ""

    def reason(self) -> str:
        stamps = stamp(self._flag), stamp(self._list)
        if stamps != self._stamps:
            flagged = self._flagged() if stamps[0] else ""
            self._stamps, self._reason = stamps, flagged or (self._listed() if stamps[1] else "")
        return self._reason

    def _flagged(self) -> str:
        readable = self._flag.is_file() and os.access(self._flag, os.R_OK)
        return (text_of(self._flag).strip() if readable else "") or f"{self._flag} exists"

    def _listed(self) -> str:
        for line in text_of(self._list).splitlines():
            name, _, reason = line.strip().partition(" ")
            if name.lower() in self._names:
                return reason or "see flockyard status"
        return ""


class History:
    """The ads of the jobs that end from now on."""

    def __init__(self, path: Path) -> None:
        self._path, self._rest = path, b""
        self._file, self._offset, _ = stamp(path) or (0, 0, 0)

    def news(self) -> Iterator[dict[str, str]]:
        file, size, _ = stamp(self._path) or (0, 0, 0)
        if file != self._file or size < self._offset:
            self._file, self._offset, self._rest = file, 0, b""
        if size > self._offset:
            with self._path.open("rb") as opened:
                opened.seek(self._offset)
                *ads, self._rest = re.split(rb"\n\*\*\* .*\n", self._rest + opened.read())
                self._offset = opened.tell()
            for ad in ads:
                yield dict(re.findall(r"(?m)^(\w+) = (.*)$", ad.decode(errors="replace")))


def stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        found = path.lstat()
    except FileNotFoundError:
        return None
    return found.st_ino, found.st_size, found.st_ctime_ns


def ask_around(program: str, judge: Judge) -> str:
    def ask(limit: int, constraint: str) -> str:
        command = [program, "-limit", str(limit), "-constraint", constraint, "-af:t", *COLUMNS]
        done = subprocess.run(command, capture_output=True, timeout=120)
        return done.stdout.decode(errors="replace")

    sample = ask(SAMPLE, judge.sample_question())
    return sample if judge.is_enough(sample, time.time()) else ask(500, judge.question())


def quoted(text: str) -> str:
    line = re.sub(r"[\s\x00-\x1f\x7f]+", " ", text[:300])
    return '"' + line.replace("\\", "/").replace('"', "'") + '"'


def tell(facts: dict[str, str], urgent: bool) -> None:
    lines = [f"Flockyard{name} = {value}" for name, value in facts.items()]
    lines += [f"FlockyardCheckedAt = {int(time.time())}", f"- update:{str(urgent).lower()}", ""]
    sys.stdout.buffer.write("\n".join(lines).encode(errors="replace"))
    sys.stdout.flush()


def main(host: str, names: str, cores: str, execute: str, log: str, *paths: str) -> None:
    history, flag, condor_status = History(Path(paths[0])), Path(paths[1]), paths[2]
    begun_with = stamp(FOLDER / "health.json")
    settings = json.loads(text_of(FOLDER / "health.json"))
    cordon = Cordon(flag, [name for name in f"{host},{names}".lower().split(",") if name])
    judge = Judge(host, int(cores), settings["fast_failure"], settings["second_opinion"])
    peers = Task(partial(ask_around, condor_status, judge), BUILT_IN_TIMEOUT)
    own = {
        name: Task(partial(run_check, FOLDER / check["file"], check["timeout"]), check["timeout"])
        for name, check in settings["checks"].items()
    }
    built_in: dict[str, Callable[[], str]] = {
        "disk": partial(check_disk, [execute, log], settings["free_disk"]),
        "scratch": partial(check_scratch, execute) if settings["scratch"] else str,
    }
    checks = {**{name: Task(work, BUILT_IN_TIMEOUT) for name, work in built_in.items()}, **own}
    told: dict[str, str] = {}
    told_outcomes, told_at = "", 0.0
    while stamp(FOLDER / "health.json") == begun_with:
        now = time.time()
        for ad in history.news():
            judge.ended(ad, now)
        if judge.is_suspect():
            peers.tend(5 if judge.doubt else 30)
        if (table := peers.result) is not None:
            peers.result = None
            judge.hear(table, now)
        judge.decide(now)
        for task in checks.values():
            task.tend(settings["every"])
        faults = [f"{name}: {task.result}" for name, task in checks.items() if task.result]
        facts = {
            "CordonRead": quoted(cordon.reason()),
            "Fault": quoted(judge.fault or "; ".join(faults)),
            "Checked": str(all(task.result is not None for task in own.values())).lower(),
            "Doubt": quoted(judge.doubt),
            "Welcome": judge.welcome,
        }
        outcomes = judge.outcomes(now)
        if facts != told or abs(now - told_at) > (PULSE if outcomes == told_outcomes else 5):
            tell({**facts, "Outcomes": f'"{outcomes}"'}, urgent=facts != told)
            told, told_outcomes, told_at = facts, outcomes, now
        time.sleep(0.05 if judge.is_on_guard(now) else 0.25)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:
        tell({"Fault": quoted(f"monitor: {error}")}, urgent=True)
        raise
