"""Shared data and Docker on workers. `mount` and the package tools are stood in."""

import subprocess

import pytest
from pydantic import ValidationError

from flockyard.cli.folders import write_files
from flockyard.render.features.assembly import worker_features
from flockyard.spec.pool import PoolSpec
from flockyard.spec.release import WorkersSpec
from tests.windows.worker import Worker

MOUNTS = {
    "/data/genomes/": "files.example.org:/export/genomes",
    "/efs": "fs-0123abcd",
    "/models": {"source": r"\\files\models$", "login": "reader"},
    "/cvmfs/software.example.org": "cvmfs",
}
SECRETS = {"reader": "shares/reader"}
STAND_IN = '#!/bin/sh\necho {} "$*"\n[ "$1" != run ] || exit "$CONTAINER_EXITS"\n'


def workers(**spec):
    return WorkersSpec(instance_types=["c7i.large"], **spec)


def run(folder, script, spec, has=(), **environment):
    """The calls that it made. Its /etc and the folders that it makes are under `folder`."""
    files = worker_features(PoolSpec(name="test"), spec)
    tools = ["apt-get", "condor_config_val", "curl", "mount", "systemctl", "usermod", *has]
    stand_ins = {f"bin/{name}": STAND_IN.format(name) for name in tools}
    text = files[script].replace("/etc/", "etc/").replace('-p "$place"', '-p ".$place"')
    given = {"etc/os-release": "ID=ubuntu\n", "etc/cvmfs/default.conf": "", script: text}
    write_files(folder, {**files, **stand_ins, **given})
    (folder / "reader").write_bytes(b"username=a\r\npassword=b c\r\n")
    for name in ("dirname", "mkdir", "timeout", "tr", "uname"):
        (folder / "bin" / name).symlink_to(f"/usr/bin/{name}")
    for name in tools:
        (folder / "bin" / name).chmod(0o755)
    variables = {"PATH": f"{folder}/bin", "FLOCKYARD_REGION": "eu-west-1", **environment}
    command = ["/bin/sh", f"./{script}"]
    return subprocess.check_output(command, cwd=folder, env=variables, text=True).splitlines()


def test_each_kind_is_mounted_read_only_and_again_before_htcondor_after_a_reboot(tmp_path):
    calls = run(tmp_path, "mounts.sh", workers(mounts=MOUNTS, secrets=SECRETS), ["mount.nfs"])
    table = [line.split() for line in (tmp_path / "etc/fstab").read_text().splitlines()]
    assert [row[:3] for row in table] == [
        ["software.example.org", "/cvmfs/software.example.org", "cvmfs"],
        ["files.example.org:/export/genomes", "/data/genomes", "nfs"],
        ["fs-0123abcd.efs.eu-west-1.amazonaws.com:/", "/efs", "nfs"],
        ["//files/models$", "/models", "cifs"],
    ]
    assert all("ro" in row[3].split(",") for row in table)
    assert [c for c in calls if c.startswith("mount")] == [f"mount {row[1]}" for row in table]
    assert [c.split()[-1] for c in calls if " install " in c][1:] == ["cvmfs", "cifs-utils"]
    waits = (tmp_path / "etc/systemd/system/condor.service.d/mounts.conf").read_text()
    assert all(f"RequiresMountsFor={row[1]}\n" in waits for row in table)
    login = tmp_path / "etc/flockyard/reader"
    assert (login.read_bytes(), login.stat().st_mode & 0o77) == (b"username=a\npassword=b c\n", 0)


def test_an_image_that_is_baked_gets_the_clients_and_no_mount_or_login(tmp_path):
    spec = workers(mounts=MOUNTS, secrets=SECRETS)
    calls = run(tmp_path, "mounts.sh", spec, FLOCKYARD_BAKING="1")
    assert {call.split()[0] for call in calls} == {"apt-get", "curl"}
    assert not (tmp_path / "etc/fstab").exists()
    assert not (tmp_path / "etc/flockyard").exists()


@pytest.mark.parametrize(("has", "installs"), [([], 1), (["docker"], 0)])
def test_docker_is_installed_where_it_is_missing_and_opened_to_htcondor(tmp_path, has, installs):
    calls = run(tmp_path, "docker.sh", workers(docker=True), has, CONTAINER_EXITS="0")
    assert sum(call.endswith("install docker.io") for call in calls) == installs
    assert {"usermod -aG docker condor", "systemctl enable --now docker.service"} < set(calls)


@pytest.mark.parametrize(
    ("code", "baking", "spared"), [("37", "", True), ("125", "", False), ("37", "1", False)]
)
def test_htcondor_is_spared_its_hasty_test_of_docker_only_once_this_machine_ran_a_container(
    tmp_path, code, baking, spared
):
    folder = tmp_path / "etc/condor/config.d"
    folder.mkdir(parents=True)
    variables = {"CONTAINER_EXITS": code, "FLOCKYARD_BAKING": baking}
    run(tmp_path, "docker.sh", workers(docker=True), ["docker"], **variables)
    written = [file.read_text() for file in folder.iterdir()]
    assert written == (["DOCKER_PERFORM_TEST = false\n"] if spared else [])


def test_a_container_gets_shared_data_and_not_the_machines_own_software():
    spec = workers(
        mounts={"/data": "a:/b"}, provides=["/opt/conda", "/cvmfs/x"], containers=True, docker=True
    )
    config = worker_features(PoolSpec(name="test"), spec)["config.d/94-flockyard-features.conf"]
    assert 'SINGULARITY_BIND_EXPR = "/data:ro /cvmfs/x:ro"' in config
    assert "= /data:/data:ro\n" in config
    assert "/opt/conda" not in config


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"mounts": {"/data": "files"}}, "write HOST:/EXPORT"),
        ({"mounts": {"/my data": "a:/b"}}, "write a path such as"),
        ({"mounts": {"/data/../etc": "a:/b"}}, "write a path such as"),
        ({"mounts": {"/usr/lib": "a:/b"}}, "a folder that the system does not use"),
        ({"mounts": {"/data": "cvmfs"}}, "/cvmfs/REPOSITORY: cvmfs"),
        ({"mounts": {"/data": {"source": "//a/b", "login": "x"}}}, "add that to `secrets`"),
        ({"mounts": {"/data": {"source": "a:/b", "login": "x"}}}, "is for an SMB share"),
        ({"os": "windows", "mounts": {"Z:": "//a/b"}}, "needs a `login`"),
        ({"os": "windows", "docker": True}, "`docker` is for Linux workers"),
        ({"provides": r"C:\Solver"}, "no path on linux"),
    ],
)
def test_what_cannot_be_mounted_is_refused_with_the_cause(spec, message):
    with pytest.raises(ValidationError, match=message):
        workers(**spec)


@pytest.mark.lab
@pytest.mark.slow
def test_a_windows_worker_maps_its_drive_before_htcondor_starts_and_logs_no_password(tmp_path):
    mounts = {"Z:\\": {"source": r"\\files\apps", "login": "reader"}}
    worker = Worker(tmp_path, mounts=mounts, secrets=SECRETS)
    worker.keep_secret("shares/reader", "username=pat\r\npassword=a=$b c\r\ndomain=OFFICE\r\n")
    assert worker.boot().returncode == 0, worker.log()
    [call] = worker.calls("New-SmbGlobalMapping")
    assert (call["LocalPath"], call["RemotePath"]) == ("Z:", r"\\files\apps")
    assert (call["User"], call["Password"]) == (r"OFFICE\pat", "a=$b c")
    assert worker.calls().index("New-SmbGlobalMapping") < worker.calls().index("Start-Service")
    assert "a=$b" not in worker.log()
