"""disk_guard.py EXECUTE GIB LOG...: keeps one job from filling the disk under the others.

When a disk runs short, it pauses the jobs and names to the startd the one that is furthest over its
request. If the disk was full by then, any job's writes may have failed, and no run may count.
GIB is what a pilot's jobs may use together, however much is free. On a worker it is `inf`.
Each LOG is a folder of HTCondor's logs.
"""

import ctypes
import itertools
import math
import os
import re
import signal
import stat
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Optional

MIB = 2**20
RESERVE = 2048 * MIB  # RESERVED_DISK
FULL = 16 * MIB
SECONDS_TO_HOLD = 60
SECONDS_BETWEEN_SUMS = 10
LOOKS_BETWEEN_LOGS = 50
LOG_ROOM = MIB
FALLOC_FL_KEEP_SIZE = 1
LIBC = ctypes.CDLL(None)


class Disk:
    def __init__(self, folder: Path) -> None:
        self.folder, self.device = folder, folder.stat().st_dev
        found = os.statvfs(folder)
        size = found.f_blocks * found.f_frsize
        self._per_inode = size // found.f_files if found.f_files else 0
        self._reserve = min(RESERVE, size // 10)
        self._mark = self._reserve
        self.full = min(FULL, self._reserve // 8)
        self.least_per_file = 0

    def free(self) -> int:
        """Bytes. Where inodes are scarcer, each counts as its share of the disk."""
        found = os.statvfs(self.folder)
        space, inodes = found.f_bavail * found.f_frsize, found.f_favail * self._per_inode
        self.least_per_file = self._per_inode if inodes < space else 0
        return inodes if self.least_per_file else space

    def has_run_short(self, free: int) -> bool:
        """True on entering the reserve, each time that the rest has halved, and while full."""
        if free < self._mark:
            self._mark = max(free // 2, self.full)
            return True
        self._mark = self._reserve if free > self._reserve else max(self._mark, free // 2)
        return False


class Job(NamedTuple):
    starter: int
    sandbox: Path

    def attribute(self, file: str, name: str) -> str:
        """The job can put anything in the file's place."""
        for folder in (self.sandbox, self.sandbox / "scratch", self.sandbox / "htcondor"):
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            with suppress(OSError), os.fdopen(os.open(folder / file, flags), "rb") as ad:
                text = (ad.read(MIB) or b"").decode("ascii", "replace")
                if found := re.search(rf'(?im)^{name} = "?([\w#@.:+-]{{1,300}})"?$', text):
                    return found[1]
        return ""

    def name(self) -> str:
        holds = self.attribute(".job.ad", "NumHolds") or 0
        return f"{self.attribute('.job.ad', 'GlobalJobId')}#{holds}"

    def given(self, resource: str) -> int:
        amount = self.attribute(".machine.ad", resource)
        return int(amount) if amount.isdecimal() else 0

    def folders(self) -> list[Path]:
        """In a pilot, its /tmp is beside its sandbox."""
        return [self.sandbox, self.sandbox.with_name(f"tmp_{self.starter}")]

    def files(self) -> list[os.stat_result]:
        return [file for folder in self.folders() for file in files_under(folder)]

    def used(self, disk: Disk) -> int:
        files = (*self.files(), *files_being_written(descendants(self.starter)))
        sizes = {
            file.st_ino: max(file.st_blocks * 512, disk.least_per_file)
            for file in files
            if file.st_dev == disk.device
        }
        return sum(sizes.values())


def jobs_in(execute: Path) -> list[Job]:
    found = []
    for sandbox in execute.iterdir():
        pid = sandbox.name.removeprefix("dir_")
        program = Path(f"/proc/{pid}/comm")
        with suppress(OSError):
            if pid.isdecimal() and program.read_bytes() == b"condor_starter\n":
                found.append(Job(int(pid), sandbox))
    return found


def remove_old_tmps(execute: Path) -> None:
    for tmp in execute.glob("tmp_*"):
        pid = tmp.name.removeprefix("tmp_")
        if pid.isdecimal() and not (is_running(int(pid)) or tmp.is_symlink()):
            subprocess.call(["chmod", "-R", "u+rwX", tmp])
            subprocess.call(["rm", "-rf", tmp])


def keep_room_in(log: Path) -> None:
    """A daemon that cannot write its log exits, and then nothing would clear the full disk."""
    with suppress(OSError):
        found = log.lstat()
        if found.st_blocks * 512 < found.st_size + LOG_ROOM // 2:
            opened = os.open(log, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
            end, room = ctypes.c_int64(found.st_size), ctypes.c_int64(LOG_ROOM)
            LIBC.fallocate(opened, FALLOC_FL_KEEP_SIZE, end, room)
            os.close(opened)


def files_under(top: Path) -> Iterator[os.stat_result]:
    folders = [str(top)]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                with suppress(OSError):
                    yield entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)


def files_being_written(pids: Iterable[int]) -> Iterator[os.stat_result]:
    """They may have been deleted, or be outside the sandbox."""
    for pid in pids:
        with suppress(OSError):
            for link in Path(f"/proc/{pid}/fd").iterdir():
                with suppress(OSError):
                    if link.lstat().st_mode & stat.S_IWUSR:
                        yield link.stat()


def descendants(pid: int) -> list[int]:
    found: list[int] = []
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                found += map(int, (thread / "children").read_text().split())
    return [*found, *(each for child in found for each in descendants(child))]


def is_running(pid: int) -> bool:
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z"
    return False


def send(number: int, pids: Iterable[int]) -> None:
    for pid in pids:
        with suppress(OSError):
            os.kill(pid, number)


def pause(jobs: list[Job]) -> None:
    """The starters first, so that none reports a job's end. A process may fork meanwhile."""
    paused: set[int] = set()
    new = {job.starter for job in jobs}
    while new:
        send(signal.SIGSTOP, new)
        paused |= new
        new = {pid for job in jobs for pid in descendants(job.starter)} - paused


def resume(jobs: list[Job]) -> None:
    for job in jobs:
        send(signal.SIGCONT, [*descendants(job.starter), job.starter])


def abandon(job: Job) -> None:
    """With its starter gone, the job sends nothing home, and its schedd counts it interrupted."""
    print(f"ending the run of {job.name()}, whose disk was full", file=sys.stderr)
    send(signal.SIGKILL, [job.starter, *descendants(job.starter)])


class Guard:
    def __init__(self, execute: Path, allowed: float, logs: list[Path]) -> None:
        self.execute, self.allowed, self.logs = execute, allowed, logs
        self.disks = [Disk(execute)]
        # Not every pilot can give each job a /tmp of its own.
        if allowed < math.inf and os.access("/tmp", os.W_OK):
            shared = Disk(Path("/tmp"))
            self.disks += [shared] * (shared.device != self.disks[0].device)
        self.named: Optional[Job] = None
        self.hold_by = self.next_sum = 0.0
        self.told = ""
        self.ad = {"OverDisk": '""', "OverDiskUsed": "0", "DiskFull": "false"}

    def jobs(self) -> list[Job]:
        return jobs_in(self.execute)

    def watch(self) -> None:
        resume(self.jobs())  # An earlier guard may have died while they were paused.
        for look in itertools.count():
            free = [disk.free() for disk in self.disks]
            for index, disk in enumerate(self.disks):
                if disk.has_run_short(free[index]):
                    self.relieve(disk, free[index])
            if self.named:
                self.await_hold(self.named)
            elif self.allowed < math.inf and time.monotonic() > self.next_sum:
                self.keep_to_allowance()
            is_full = any(free[index] < disk.full for index, disk in enumerate(self.disks))
            if look % LOOKS_BETWEEN_LOGS == 0:
                for log in (each for folder in self.logs for each in folder.glob("*Log*")):
                    keep_room_in(log)
            self.tell(DiskFull=str(is_full).lower())
            # Each look at a site's large shared disk costs its server a call.
            time.sleep(min(max(min(free) / 2**40, 0.02), 1))

    def relieve(self, disk: Disk, free: int) -> None:
        jobs = self.jobs()
        pause(jobs)
        free = min(free, disk.free())
        if not self.named:
            self.name_the_worst(disk, {job: job.used(disk) for job in jobs}, max(free, disk.full))
        # Once the job has ended, its starter would report that before it read the startd's order.
        if self.named and not any(map(is_running, descendants(self.named.starter))):
            self.named = None
        for job in jobs:
            if free < disk.full and job != self.named:
                abandon(job)
        if self.named:
            send(signal.SIGCONT, [job.starter for job in jobs])
        else:
            resume(jobs)

    def keep_to_allowance(self) -> None:
        remove_old_tmps(self.execute)
        began, disk = time.monotonic(), self.disks[0]
        used = {job: job.used(disk) for job in self.jobs()}
        if sum(used.values()) > self.allowed:
            self.name_the_worst(disk, used, 0)
        now = time.monotonic()
        self.next_sum = now + max(SECONDS_BETWEEN_SUMS, 20 * (now - began))

    def name_the_worst(self, disk: Disk, used: dict[Job, int], least: int) -> None:
        """A job that is over by no more than `least` is not why the disk is short."""
        has_requests = disk is self.disks[0]
        over = {job: size - job.given("Disk") * 1024 * has_requests for job, size in used.items()}
        worst = max(over, key=over.__getitem__, default=None)
        if worst and over[worst] > least:
            self.named, self.hold_by = worst, time.monotonic() + SECONDS_TO_HOLD
            self.tell(OverDisk=f'"{worst.name()}"', OverDiskUsed=str(used[worst] // MIB))

    def await_hold(self, named: Job) -> None:
        if self.allowed < math.inf:
            remove_old_tmps(self.execute)
        if any(each.exists() for each in named.folders()) and time.monotonic() < self.hold_by:
            return
        if named in self.jobs():
            abandon(named)
        self.named = None
        resume(self.jobs())

    def tell(self, **changes: str) -> None:
        self.ad.update(changes)
        text = "".join(f"Flockyard{name} = {value}\n" for name, value in self.ad.items())
        if text != self.told:
            print(f"{text}- update:true", flush=True)
        self.told = text


if __name__ == "__main__":
    with suppress(PermissionError):
        os.nice(-20)
    Guard(Path(sys.argv[1]), float(sys.argv[2]) * 2**30, [*map(Path, sys.argv[3:])]).watch()
