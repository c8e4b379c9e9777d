"""Workers that join the home's own collector, with the autoscaler as a service beside it."""

import io
import re
import tarfile
from importlib.util import find_spec
from pathlib import Path

import pytest

from flockyard.lab.aws.world import ACCOUNT, REGION
from flockyard.lab.network.hosts import service_names
from flockyard.lab.protocol import Exec
from flockyard.render.lambda_zip import build_lambda_zip
from flockyard.spec import names
from tests.environments import ROOT
from tests.lab.harness import wait_for

SETTINGS = {"own_collector": "203.0.113.2", "autoscaler": "service"}
# What `flockyard autoscale` needs beyond the Lambda's wheels and the machine's own Python.
PACKAGES = [
    "flockyard",
    "typer",
    "click",
    "annotated_doc",
    "shellingham",
    "rich",
    "ruamel.yaml",
    "platformdirs",
]
PROGRAM = """\
#!/usr/bin/python3
import sys
sys.path.insert(0, "/srv/flockyard/packages")
from flockyard.cli.main import main
main()
"""


def install_service(lab):
    """As docs/homes.md says, with its unit. The lab has no package index, so files are copied."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.add(build_lambda_zip(), "wheels.zip")
        tar.add(lab.environment, "environments/prod")
        for name in filter(find_spec, PACKAGES):
            tar.add(Path(find_spec(name).origin).parent, f"packages/{name.replace('.', '/')}")
    unpack = "mkdir -p /srv/flockyard/.venv/bin && cd /srv/flockyard && tar -x --no-same-owner"
    unpack += " && python3 -m zipfile -e wheels.zip packages && chmod -R a+rX ."
    lab.client.check(Exec(machine="home-cm", command=("sh", "-c", unpack)), archive.getvalue())
    program = "/srv/flockyard/.venv/bin/flockyard"
    lab.sh("home-cm", f"cat >{program} && chmod +x {program}", stdin=PROGRAM)

    # The machine was given AWS's names before the bucket had one.
    bucket = names.bucket("lab", ACCOUNT, REGION)
    hosts = "".join(f"{at} {name}\n" for name, at in service_names([bucket]).items())
    lab.sh("home-cm", "cat >>/etc/hosts", stdin=hosts)
    keys = lab.client.describe().administrator
    variables = {
        "AWS_ACCESS_KEY_ID": keys.access_key,
        "AWS_SECRET_ACCESS_KEY": keys.secret_key,
        # Or the command would look for a lab on this machine. It reaches AWS by its real names.
        "AWS_ENDPOINT_URL": "https://unused.example",
        "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": "true",
    }
    text = "".join(f"{name}={value}\n" for name, value in variables.items())
    lab.sh("home-cm", "cat >/etc/flockyard.env", stdin=text)
    unit = re.search(r"```ini\n(.*?)```", (ROOT / "docs/homes.md").read_text(), re.DOTALL)[1]
    lab.sh("home-cm", "cat >/etc/systemd/system/flockyard.service", stdin=unit)
    lab.sh("home-cm", "systemctl enable --now flockyard")


@pytest.fixture(scope="module")
def own(new_lab):
    lab = new_lab()
    lab.up(settings={**SETTINGS, "network": {"layout": "inbound"}})
    install_service(lab)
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
