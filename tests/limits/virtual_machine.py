"""A worker under QEMU: Debian's kernel, the newest HTCondor, a disk of ext4 and no network."""

import json
import os
import select
import shlex
import shutil
import subprocess
import time
from pathlib import Path

from flockyard.cli.folders import write_files
from flockyard.lab import host
from flockyard.lab.image import debian_keyring, ensure_image
from flockyard.lab.tools import cached
from tests.autoscaler.real_pool import eventually

CORES, MEMORY_MB = 2, 2048
PROGRAMS = {"qemu-system-x86_64": "qemu-system-x86", "mke2fs": "e2fsprogs"}
INIT = '/bin/sh -- -c "tar -xf /files.tar -C /mnt && exec sh /mnt/init.sh"'
EVIDENCE = """
set +e
condor_status
ps -eo pid,ppid,etime,stat,wchan,args
tail -n 30 /var/log/condor/*Log* /run/home/log/*Log
journalctl --no-pager -n 30 -u condor -u home
"""


def kernel() -> Path:
    """The cloud flavour has NVMe and ext4 built in, and so needs no modules."""

    def extract(folder):
        options = ["--variant=extract", "--include=linux-image-cloud-amd64"]
        options += [f"--keyring={debian_keyring(folder)}"]
        subprocess.run(["mmdebstrap", *options, "trixie", folder / "root"], check=True)

    return next(cached("debian-trixie-kernel", extract).glob("root/boot/vmlinuz-*"))


def _qemu() -> list[str]:
    """In a virtual machine, KVM may open and yet not work. With no disk, a boot soon ends."""
    command = ["qemu-system-x86_64", "-nodefaults", "-display", "none", "-no-reboot"]
    command += ["-smp", str(CORES), "-m", str(MEMORY_MB), "-kernel", str(kernel())]
    with_kvm = [*command, "-accel", "kvm", "-cpu", "host"]
    trial = subprocess.run(["timeout", "10", *with_kvm, "-append", "panic=-1"], capture_output=True)
    return [*command, "-accel", "tcg"] if trial.returncode else with_kvm


class VirtualMachine:
    def __init__(self, folder, bundle, root=None):
        shutil.copytree(Path(__file__).with_name("guest"), folder / "files")
        write_files(folder / "files/bundle", bundle.files)
        self.start(folder, root or ensure_image(newest=True))

    def start(self, folder, root, options=()):
        """The folder's `files` are at /mnt, and init.sh among them runs first."""
        host.prepare(**PROGRAMS)
        files, disk = (
            shutil.make_archive(folder / "files", "tar", folder / "files"),
            folder / "disk",
        )
        subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", root, disk, "5G"], check=True)
        subprocess.run(["debugfs", "-w", "-R", f"write {files} files.tar", disk], check=True)
        command = [*_qemu(), "-serial", f"file:{folder}/console.log", "-serial", "stdio"]
        command += ["-drive", f"file={disk},format=raw,if=none,cache=unsafe,id=disk"]
        command += ["-device", "nvme,serial=disk,drive=disk", *options]
        command += ["-append", f"console=ttyS0 root=/dev/nvme0n1 rw rootwait panic=-1 init={INIT}"]
        self.folder = folder
        self._qemu = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def boot(self, before="true"):
        self._read_until(b"ready\n")
        self.sh(before)
        self.sh("env -u CONDOR_CONFIG FLOCKYARD_LAYOUT=inbound /opt/flockyard/worker.sh")
        self.eventually(lambda: self.sh("condor_status -af Name 2>/dev/null || true"), 600)

    def eventually(self, condition, seconds):
        def gently():
            time.sleep(2)  # An emulated processor has little to spare.
            return condition()

        try:
            return eventually(gently, seconds)
        except AssertionError as error:
            error.add_note(self.sh(EVIDENCE))  # The guest's logs go with its disk.
            raise

    def stop(self):
        self._qemu.kill()
        self._qemu.communicate()
        (self.folder / "disk").unlink()

    def sh(self, script):
        line = f"sh -ec {shlex.quote(script)} </dev/null; printf '\\1%s\\2' $?\n"
        self._qemu.stdin.write(line.encode())
        self._qemu.stdin.flush()
        said, code = self._read_until(b"\2").decode().split("\1")
        assert code == "0\2", said
        return said.strip()

    def submit(self, script, *commands):
        """The job's id. It runs in /run/jobs, and prints to the file of that name."""
        lines = ["executable=$job", "'output=$(Cluster).0'", "should_transfer_files=yes"]
        return self.sh(
            "install -d -o user /run/jobs; cd /run/jobs; job=$(mktemp -p .); chmod 755 $job\n"
            f"printf '#!/bin/sh\\n%s\\n' {shlex.quote(script)} >$job\n"
            f"printf '%s\\n' {' '.join(lines)} {shlex.join(commands)} queue |\n"
            "setpriv --reuid user --regid user --clear-groups condor_submit -terse"
        ).split()[0]

    def wait(self, job, condition=lambda _: False):
        """Its ad, once that meets the condition, or once it has ended or is held."""

        def settled():
            text = self.sh(f"condor_q -json {job} | grep . || condor_history -json {job}")
            ad = next(iter(json.loads(text or "[]")), {})
            return (condition(ad) or ad.get("JobStatus") in (4, 5)) and ad

        return self.eventually(settled, 600)

    def _read_until(self, end):
        text = b""
        while not text.endswith(end):
            assert select.select([self._qemu.stdout], [], [], 900)[0], "the guest is silent"
            more = os.read(self._qemu.stdout.fileno(), 65536)
            assert more, (self.folder / "console.log").read_text(errors="replace")[-3000:]
            text += more
        return text
