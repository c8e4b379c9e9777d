"""A pool that the first release deployed is upgraded by `pulumi up`, under a running job."""

import json
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from pytest import approx

from flockyard import __version__
from flockyard.lab import deploy, joining
from flockyard.lab.access import running_lab
from flockyard.lab.aws.world import ACCOUNT, REGION
from flockyard.lab.joining import wait_for_collector
from flockyard.lab.project import make_project
from flockyard.spec import names
from tests.environments import ROOT, change
from tests.lab.harness import wait_for

RELEASED = "ada1c8c"
PACKAGES = {
    "condor_config": "flockyard/condor_config",
    "scripts/node": "flockyard/node",
    "components/pulumi_flockyard": "pulumi_flockyard",
}
SMALL, LARGE = "linux-c7i.large-on-demand", "linux-r7i.large-on-demand"
COST = ("cost", "lab", "--by", "group", "--json")
# Writing the state after each step would take much of the time.
QUICKLY = {"PULUMI_EXPERIMENTAL": "true", "PULUMI_SKIP_CHECKPOINTS": "true"}


class Release:
    """The released components, autoscaler, join kit and command line, in today's lab."""

    def __init__(self, lab):
        self.lab, self.tree = lab, lab.folder / "released"
        self.tree.mkdir()
        archive = subprocess.check_output(["git", "archive", RELEASED], cwd=ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=self.tree, check=True)
        for folder, package in PACKAGES.items():
            (self.tree / folder).rename(self.tree / package)
        self.python = self.tree / "python"
        tree, python = shlex.quote(str(self.tree)), shlex.quote(sys.executable)
        self.python.write_text(f'#!/bin/sh\nPYTHONPATH={tree} exec {python} "$@"\n')
        self.python.chmod(0o755)
        # Where the lab runs Pulumi, there is no network.
        fetch = "from flockyard.render.lambda_zip import fetch_wheels; fetch_wheels()"
        subprocess.run([self.python, "-Pc", fetch], check=True)

    def deploy(self):
        lab = self.lab
        shutil.rmtree(lab.environment)
        shutil.copytree(self.tree / "environments/lab", lab.environment)
        change(lab.environment, release={"workers": {"linux": {"boot": "10m"}}})
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(deploy, "make_project", self._make_project)
            patch.setattr(deploy, "running_lab", self._access)
            patch.setattr(joining, "_flockyard", lambda _, c, *a: self.flockyard(c, "lab", *a))
            deploy.up(lab.client.folder, lab.environment, print, ())

    def flockyard(self, *arguments):
        command = [self.python, "-Pc", "from flockyard.cli.main import main; main()", *arguments]
        variables = running_lab(self.lab.client.folder).env
        return subprocess.check_output(command, cwd=self.lab.folder, env=variables, text=True)

    def _make_project(self, folder, source):
        """A user keeps the program that `init` wrote, so it stays through the upgrade."""
        make_project(folder, source)
        shutil.copy(self.tree / "stacks/__main__.py", folder.project / "stacks")

    def _access(self, folder):
        access = running_lab(folder)
        return replace(access, env=access.env | QUICKLY | {"PULUMI_PYTHON_CMD": str(self.python)})


def pulumi(lab, *arguments, **variables):
    request = deploy.pulumi(lab.client.folder, *arguments, "--non-interactive")
    request.environment.update(QUICKLY | variables)
    return lab.client.check(request)


def resources(lab):
    """The name of each that is in the account, by its type and id."""
    found = json.loads(pulumi(lab, "stack", "export"))["deployment"]["resources"]
    return {
        (each["type"].rpartition(":")[2], each["id"]): each["urn"].rpartition("::")[2]
        for each in found
        if each["type"].startswith("aws:")
    }


def rows(report):
    return {row["names"]["group"]: row for row in json.loads(report)["rows"]}


def has_recorded_an_end(lab):
    """Only then is a short life billed as a whole minute."""
    s3, bucket = lab.aws("s3"), names.bucket("lab", ACCOUNT, REGION)
    days = s3.list_objects_v2(Bucket=bucket, Prefix=f"{names.AUTOSCALER_PREFIX}usage/2")
    last = days["Contents"][-1]["Key"]
    records = json.load(s3.get_object(Bucket=bucket, Key=last)["Body"])["machines"]
    return any(each["gone"] for each in records.values())


def test_no_job_restarts_no_machine_is_forgotten_and_the_cost_reads_the_same(new_lab, tmp_path):
    lab = new_lab(parts=())
    released = Release(lab)
    released.deploy()
    running = lab.submit(lasting=True, request_cpus=2)
    old = running.wait_until_running()  # While it waits, it could take the next job's machine.
    lab.submit("sleep 8", request_cpus=2, request_memory=9000).result()
    deployed = resources(lab)
    assert "flockyard-lab_office-workers-from-203.0.113.0/28" in deployed.values()
    wait_for(lambda: [each["id"] for each in lab.status()["machines"]] == [old])
    wait_for(lambda: has_recorded_an_end(lab))
    before, then = lab.status(), time.time()
    cost = rows(released.flockyard(*COST))
    assert cost[LARGE]["dollars"] > 0

    pulumi(lab, "up", "--yes", "--skip-preview")

    gone = {(kind, deployed[kind, key]) for kind, key in deployed.keys() - resources(lab).keys()}
    assert {each for each in gone if not each[1].endswith("-bundle")} == {
        ("FunctionEventInvokeConfig", "flockyard-lab-autoscaler"),  # It is the clock's now.
        ("Group", "flockyard-lab-collector"),
        # The Lambda reaches these services over IPv6.
        ("VpcEndpoint", "flockyard-lab-autoscaling"),
        ("VpcEndpoint", "flockyard-lab-secretsmanager"),
        ("SecurityGroup", "flockyard-lab-endpoints"),
    }
    # Where the lab runs Pulumi, a download would fail.
    pulumi(lab, "preview", "--expect-no-changes", XDG_CACHE_HOME=str(tmp_path))
    wait_for_collector(lab.client)

    def draining():
        status = lab.status()
        return [(r["outdated"], r["leaving"]) for r in status["rolling"]] == [(1, 1)] and status

    after = wait_for(draining, 300)
    [was], [known] = before["machines"], after["machines"]
    assert (known["id"], known["group"], known["jobs"]) == (old, SMALL, 1)
    assert known["age_seconds"] - was["age_seconds"] == approx(
        after["time"] - before["time"], abs=2
    )
    assert after["spend"]["this_month"] >= before["spend"]["this_month"] > 0
    today = rows(lab.flockyard(*COST).stdout)
    for figure in ("dollars", "machine_hours", "core_hours"):
        assert today[LARGE][figure] == approx(cost[LARGE][figure])
    more_seconds = 3600 * (today[SMALL]["machine_hours"] - cost[SMALL]["machine_hours"])
    assert more_seconds == approx(time.time() - then, abs=60)  # The records lag by up to a minute.

    # The home still has the released kit.
    told = json.loads(lab.flockyard("status", "lab", "--json").stdout)["versions"]
    versions = {each["part"]: each["version"] for each in told}
    assert versions == {"command": __version__, "autoscaler": __version__, "kit": "0.1.0"}
    later = lab.submit("echo new")
    running.finish()
    assert later.result() == "new"
    assert later.machine().name != old
    wait_for(lambda: old not in [each.name for each in lab.workers()])
