"""A cluster of two nodes, with real Slurm, under the real engine. The tests run in order."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from flockyard.lab.access import running_lab
from tests.cluster.campus import KEY, write_campus
from tests.cluster.running import CONTROLLER, FIRST, LOGIN, SECOND, UP, Campus
from tests.environments import ROOT
from tests.lab.harness import wait_for

pytestmark = [pytest.mark.lab, pytest.mark.slow, pytest.mark.optional]

NEXT = "flockyard-lab-debian-13-next"
SETUP = 'echo "$FLOCKYARD_ROLE" >>/etc/site; mkdir -p /opt/data; echo shared >/opt/data/file\n'


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    lab = Campus(tmp_path_factory.mktemp("cluster"))
    (lab.environment / "site.sh").write_text(SETUP)
    mounts = {"/data": {"source": "/opt/data", "type": "none", "options": "bind,ro"}}
    settings = {"nodes": {"main": 2}, "mounts": mounts, "drain_timeout": "5m", "key_pair": "lab"}
    release = {"setup": "site.sh", "slurm": {"AccountingStorageType": None}}
    write_campus(lab.environment, release, settings)
    try:
        lab.up()
        yield lab
    finally:
        lab.down()


def accounted(lab, job):
    return lab.sh(LOGIN, f"sacct -nXP -j {job} -o user,state", check=False)


def test_sacct_tells_of_a_job_that_has_ended(lab):
    job = lab.sbatch("exit 3")
    assert job == "1"
    wait_for(lambda: accounted(lab, job) == "pilots|FAILED")
    assert ":3306" not in lab.sh(CONTROLLER, "ss -ltn")


def test_a_job_finds_the_sites_set_up_and_mounts_but_not_the_login_folder(lab):
    printed = lab.sh(LOGIN, "srun sh -c 'cat /etc/site /data/file; ls /srv; touch from-a-job'")
    assert printed.split() == ["compute", "shared"]
    assert lab.sh(LOGIN, "stat -c %U from-a-job") == "pilots"
    mount = "mount -t nfs $FLOCKYARD_CONTROLLER:/srv/cluster/login /mnt"
    script = f". /opt/flockyard/cluster.env; {mount}"
    assert "access denied" in lab.sh(FIRST, script, root=True, check=False)


def test_smoke_goes_through_sbatch_and_cancels_a_canary_that_cannot_start(lab):
    (canary,) = json.loads(lab.flockyard("smoke", "lab", "--json").stdout)["canaries"]
    assert (canary["name"], canary["instance_type"]) == ("campus/main", "compute")
    assert canary["machine"] in (FIRST, SECOND)

    lab.sh(LOGIN, "scontrol update PartitionName=main State=DOWN", root=True)
    done = lab.flockyard("smoke", "lab", "--timeout", "1s", check=False)
    assert lab.sh(LOGIN, "squeue --noheader --states=pending") == ""
    lab.sh(LOGIN, "scontrol update PartitionName=main State=UP", root=True)
    assert done.returncode == 1
    assert "after 1 s its job is PENDING (PartitionDown)" in done.stdout


def test_the_docs_cron_line_keeps_the_last_snapshots_and_mails_only_a_failure(lab, tmp_path):
    line = re.search(r"(?m)^0 3 \* \* \* (.*)", (ROOT / "docs/cluster.md").read_text())[1]
    (tmp_path / "flockyard-env").symlink_to(sys.prefix)
    write_campus(tmp_path / "pool/environments/prod", settings={"cloud": "lab"})
    clouds = tmp_path / ".config/openstack/clouds.yaml"
    clouds.parent.mkdir(parents=True)
    shutil.copy(running_lab(lab.client.folder).env["OS_CLIENT_CONFIG_FILE"], clouds)

    def mailed():
        crons = {"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}
        command = ["/bin/sh", "-c", line.replace("--keep 7", "--keep 2")]
        done = subprocess.run(command, env=crons, cwd=tmp_path, capture_output=True, text=True)
        return done.stdout + done.stderr

    oldest = lab.snapshot()
    assert (mailed(), mailed()) == ("", "")
    listed = lab.flockyard("snapshot-volume", "lab", "campus", "--list").stdout
    assert listed.count("available") == 2 and oldest not in listed
    clouds.write_text("clouds: {}")
    assert "lab was not found" in mailed()


def test_a_drain_that_runs_out_of_time_says_so_and_ends_no_job(lab):
    job = lab.sbatch("until [ -e enough ]; do sleep 0.5; done; echo ended", f"-w {FIRST} -o long")
    wait_for(lambda: lab.sh(LOGIN, f"squeue -h -j {job} -o %T") == "RUNNING")
    leave = f"sh /opt/flockyard/guard.sh leave {FIRST} 1; echo $?"
    assert lab.sh(LOGIN, leave, root=True).splitlines() == [f"it still runs job {job}", "75"]
    lab.sh(LOGIN, f"scontrol update NodeName={FIRST} State=RESUME", root=True)
    assert lab.sh(LOGIN, f"squeue -h -j {job} -o %T") == "RUNNING"


def test_a_new_image_replaces_every_machine_by_batches_and_loses_nothing(lab):
    held = lab.sbatch("id -un", "--hold -o held")
    lab.sh(LOGIN, "echo kept >/srv/login/pilots/kit; echo '@yearly true' | crontab -")
    before = lab.machines()
    assert [lab.ssh(machine, "hostname") for machine in before] == list(before)
    settings = {"users": {"ada": {"uid": 2001, "keys": KEY}}, "config_drive": True}
    lab.change({"image": NEXT}, settings | {"boot_volume": "20 GiB"})
    with lab.start("lab", "up", "--with", ",".join(lab.parts)) as up:
        try:
            wait_for(lambda: lab.machines().get(LOGIN, 0) > before[LOGIN])
            state = f"sinfo -h -n {FIRST} -o %T"
            wait_for(lambda: lab.sh(LOGIN, state, root=True, check=False) == "draining")
            assert all(lab.machines()[node] == before[node] for node in (FIRST, SECOND))
            # The node that waits its turn still works, and learns of the new user.
            assert lab.sh(LOGIN, "srun hostname").endswith(SECOND)
            wait_for(lambda: lab.sh(SECOND, "id -u ada", check=False) == "2001")
            lab.sh(LOGIN, "touch enough")
            assert up.wait(300) == 0
        finally:
            up.terminate()
    after = lab.machines()
    assert all(after[name] > before[name] for name in before)
    ended = {life.name: life.ended for life in lab.client.describe().machines if life.ended}
    assert after[FIRST] < ended[SECOND]
    assert lab.sh(LOGIN, "cat long /srv/login/pilots/kit; crontab -l").splitlines() == [
        "ended",
        "kept",
        "@yearly true",
    ]
    lab.sh(LOGIN, f"scontrol release {held}")
    wait_for(lambda: lab.sh(LOGIN, "cat held", check=False) == "pilots")
    strictly = "-oStrictHostKeyChecking=yes"
    assert [lab.ssh(machine, "hostname", strictly) for machine in before] == list(before)
    assert accounted(lab, 1) == "pilots|FAILED"
    for server in lab.servers().values():
        assert [disk["uuid"] for disk in server["blockDevices"]] == [NEXT]
        assert (server["configDrive"], server["keyPair"]) == (True, "lab")
        assert "imageId" not in server


@pytest.mark.parametrize("ids", [["uploaded-again", NEXT], []])
def test_an_image_that_is_uploaded_again_or_withdrawn_changes_nothing(lab, ids):
    lab.upload(NEXT, ids)
    lab.pulumi(*UP, "--expect-no-changes")


def test_with_no_image_a_change_that_needs_one_deletes_nothing(lab):
    before = lab.machines()
    assert "the cloud has no image" in lab.refused({"login_flavor": "m1.medium"})
    assert lab.machines() == before
    lab.upload(NEXT, ["uploaded-again"])


def test_too_many_nodes_are_refused_before_one_is_made(lab):
    said = lab.refused(settings={"nodes": {"main": 11}})
    assert "instances: 4 of 10 are in use and 9 more are needed, so the quota must be 13" in said
    assert "a group may have 10, and main has 11 nodes" in said
    assert "Traceback" not in said
    assert len(lab.servers()) == 4


def test_a_shelved_login_machine_is_started_and_a_suspended_node_can_be_removed(lab):
    lab.set_status(LOGIN, "SHELVED_OFFLOADED")
    lab.set_status(SECOND, "SUSPENDED")
    said = lab.apply(settings={"nodes": {"main": 1}})
    assert "campus-login is SHELVED_OFFLOADED. Pulumi starts it" in said
    assert lab.servers().keys() == lab.machines().keys() == {CONTROLLER, LOGIN, FIRST}
    assert lab.sh(LOGIN, "sinfo -hN -o %N") == FIRST


def test_a_controller_in_error_is_replaced_and_admits_the_keys_of_today(lab):
    key, public = lab.new_key("rescuer")
    lab.set_status(CONTROLLER, "ERROR")
    lab.change(settings={"admin_keys": public})
    lab.pulumi(*UP, "--replace", "**:Instance::flockyard-lab_campus-controller")
    assert lab.servers()[CONTROLLER]["blockDevices"][0]["uuid"] == "uploaded-again"
    assert public in lab.servers()[CONTROLLER]["userData"]
    assert lab.ssh(CONTROLLER, "sudo id -un", key=key) == "root"


def test_a_restore_brings_back_the_accounts(lab):
    snapshot = lab.snapshot()
    later = lab.sbatch("true")
    wait_for(lambda: accounted(lab, later) == "pilots|COMPLETED")
    lab.set_status(CONTROLLER, "SHUTOFF")
    lab.apply(settings={"volume_history": ["blank", snapshot]})
    assert (accounted(lab, 1), accounted(lab, later)) == ("pilots|FAILED", "")


def test_after_a_reboot_the_controller_serves_again_by_itself(lab):
    lab.sh(CONTROLLER, "touch /run/old-boot")
    lab.fault("reboot", CONTROLLER)
    serves = "[ ! -e /run/old-boot ] && systemctl is-active flockyard-cluster"
    wait_for(lambda: lab.client.succeeds(CONTROLLER, "sh", "-c", serves))
    job = lab.sbatch("true")
    wait_for(lambda: accounted(lab, job) == "pilots|COMPLETED")
