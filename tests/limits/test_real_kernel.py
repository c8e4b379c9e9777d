"""The worker's own configuration where the kernel enforces memory, and the disk is ext4."""

import pytest

from flockyard.render.machines.bundles import workers_bundle
from flockyard.spec.pool import PoolSpec
from flockyard.spec.release import WorkersSpec
from tests.limits.virtual_machine import CORES, VirtualMachine

pytestmark = [pytest.mark.lab, pytest.mark.slow, pytest.mark.optional]

COMPLETED, HELD = 4, 5
BLOCK = 4096
# What a submit machine of HTCondor 25.0 or older gives a job that requests nothing.
OLD_DEFAULT = "ifthenelse(MemoryUsage =!= undefined, MemoryUsage, (ImageSize + 1023) / 1024)"
WRITER = "until [ -e /run/enough ]; do head -c 5000 /dev/zero >>work || exit 0; sleep 0.1; done"


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    pool = PoolSpec(name="test", layout="inbound", vpn=True)
    bundle = workers_bundle(pool, "linux", WorkersSpec(instance_types=["c7i.large"]))
    guest = VirtualMachine(tmp_path_factory.mktemp("guest"), bundle)
    try:
        guest.boot()
        yield guest
    finally:
        guest.stop()


def using(megabytes, seconds=0):
    return f"python3 -c 'import time; b = b\"x\" * ({megabytes} << 20); time.sleep({seconds})'"


def test_the_system_keeps_some_memory(guest):
    installed = int(guest.sh("grep MemTotal /proc/meminfo").split()[1]) // 1024
    assert int(guest.sh("condor_status -af TotalMemory")) == installed - 256 - 16 * CORES


@pytest.mark.parametrize("commands", [[], [f"request_memory = {OLD_DEFAULT}"]])
def test_a_job_that_requests_no_memory_has_its_share_also_when_it_starts_again(guest, commands):
    share = int(guest.sh("condor_status -af TotalMemory").split()[0]) // CORES // 128 * 128
    first = f"grep -q '^NumJobStarts = [1-9]' $_CONDOR_JOB_AD || {using(150, 600)}"
    limit = (
        'cat "/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup | sed s,/[^/]*.scope$,,)/memory.max"'
    )
    job = guest.submit(f"{first}\n{using(600)} && {limit}", *commands)
    guest.wait(job, lambda ad: ad.get("ResidentSetSize", 0) > 140 * 1024)
    guest.sh(f"condor_vacate_job -fast {job}")
    ad = guest.wait(job)
    assert (ad["JobStatus"], ad["NumJobStarts"], ad["ExitCode"]) == (COMPLETED, 2, 0)
    assert int(guest.sh(f"cat /run/jobs/{job}")) == share * 2**20


def test_a_job_over_its_memory_is_held_with_the_reason(guest):
    ad = guest.wait(guest.submit(using(600), "request_memory = 256"))
    assert ad["JobStatus"] == HELD
    assert "memory limit of 256 megabytes" in ad["HoldReason"]


@pytest.mark.parametrize(
    "filling",
    [
        "cat /dev/zero >/tmp/big",
        "exec 3>big; rm big; cat /dev/zero >&3",
        "fallocate -l 1T big; sleep 600",
        "fallocate -l 1T big; exit 0",
    ],
)
def test_a_job_that_fills_the_disk_is_held_and_its_neighbours_output_is_whole(guest, filling):
    guest.sh("rm -f /run/enough")
    startd = guest.sh("pidof condor_startd")
    writer = guest.submit(f"{WRITER}; echo whole")
    guest.wait(writer, lambda ad: ad.get("NumJobStarts"))
    ad = guest.wait(guest.submit(filling))
    guest.sh("touch /run/enough")
    assert (ad["JobStatus"], ad.get("HoldReasonSubCode")) == (HELD, 104)
    ad = guest.wait(writer)
    assert guest.sh(f"cat /run/jobs/{writer}") == "whole"
    assert ad["NumJobStarts"] == 1 or "fallocate" in filling
    assert guest.sh("pidof condor_startd") == startd


def test_htcondor_outlives_a_disk_that_stays_full(guest):
    daemons = guest.sh("pidof condor_master condor_startd")
    size = "stat -c %s /var/log/condor/StartLog"
    before = int(guest.sh(size))

    def log_has_grown():
        grown = int(guest.sh(f"systemctl reload condor; sleep 3; {size}")) - before
        assert guest.sh("pidof condor_master condor_startd") == daemons
        return grown >= 2 * BLOCK

    guest.sh("fallocate -l 1T /big 2>/dev/null || true")
    try:
        guest.eventually(log_has_grown, 300)
    finally:
        guest.sh("rm /big")
    assert guest.wait(guest.submit("true"))["JobStatus"] == COMPLETED
