"""Workers that join the home's own collector, with the autoscaler as a service beside it."""

import json
import re

import pytest

from flockyard.lab import service
from flockyard.lab.protocol import Exec
from tests.environments import ROOT
from tests.lab.harness import wait_for

pytestmark = pytest.mark.optional

SETTINGS = {
    "own_collector": "203.0.113.2",
    "autoscaler": "service",
    "burst_constraint": "TARGET.RequestMemory > 1000",  # Which a canary's is not.
}


@pytest.fixture(scope="module")
def own(new_lab):
    lab = new_lab()
    lab.up(settings={**SETTINGS, "network": {"layout": "inbound"}})
    return lab


def test_a_job_runs_on_a_worker_of_the_homes_collector_which_is_then_drained_and_removed(own):
    small = own.submit(lasting=True, request_memory=100)
    large = own.submit("hostname -f", lasting=True)
    worker = large.wait_until_running()
    assert small.wait_until_running() == "home"
    assert {machine.role for machine in own.client.describe().live} == {"home", "worker"}
    for machine in ("home", "home-cm"):
        wait_for(lambda: "FAIL" not in own.sh(machine, "sh join-kit/check.sh", True, False), 30)  # noqa: B023

    assert "WAIT cloud-busy" in own.sh("home-cm", "sh join-kit/uninstall.sh", check=False)
    assert large.finish() == large.machine().hostname
    assert small.finish() == ""
    own.wait_until_empty()
    assert re.search(f"drain.*{worker}", own.sh("home-cm", "journalctl -u flockyard"))


def test_the_workers_token_can_neither_submit_nor_pose_as_the_autoscaler(own):
    secret = own.aws("secretsmanager").get_secret_value(SecretId="flockyard/lab/worker")
    token = re.search(r"eyJ[\w.-]+", secret["SecretString"])[0]
    own.sh("home", "mkdir -p stolen && umask 077 && cat >stolen/token", stdin=token)
    knobs = "_CONDOR_SEC_TOKEN_DIRECTORY=stolen _CONDOR_SEC_CLIENT_AUTHENTICATION_METHODS=IDTOKENS"

    def allows(daemon, level):
        ping = f"{knobs} condor_ping -quiet -type {daemon} {level}; echo $?"
        return own.sh("home", ping).endswith("0")

    assert allows("collector", "ADVERTISE_STARTD")
    for level in ("ADVERTISE_MASTER", "ADVERTISE_SCHEDD", "ADMINISTRATOR", "WRITE"):
        assert not allows("collector", level)
    assert not allows("schedd", "WRITE")


def test_smoke_submits_to_the_schedd_where_it_is_run_as_the_canaries_account(own):
    copy = own.client.check(Exec(machine="home-cm", command=("tar", "-cC", "/srv", "flockyard")))
    own.client.check(Exec(machine="home", command=("tar", "-xC", "/srv"), root=True), copy)
    own.sh("home", "useradd --create-home flockyard-smoke", root=True)
    smoke = f"/srv/flockyard/.venv/bin/flockyard smoke {service.ENV} --json 2>/dev/null"
    printed = own.sh("home", f"runuser -l flockyard-smoke -c '{smoke}'", root=True)
    (canary,) = json.loads(printed)["canaries"]
    assert canary["machine"] in [machine.name for machine in own.client.describe().machines]
    assert own.sh("home", "condor_q -allusers -af ClusterId") == ""


def test_the_service_runs_by_the_unit_that_the_docs_show(own):
    unit = own.sh("home-cm", "cat /etc/systemd/system/flockyard.service")
    assert unit in (ROOT / "docs/homes.md").read_text()
