"""init, validate and render, as on a laptop with no HTCondor, credentials or network."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from flockyard.cli.main import app
from flockyard.spec.errors import UserError
from tests.environments import ROOT


def flockyard(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


@pytest.fixture
def project(tmp_path, monkeypatch):
    flockyard("init", tmp_path / "pool")
    monkeypatch.chdir(tmp_path / "pool")
    return tmp_path / "pool"


def test_a_new_project_is_this_repositorys_and_is_valid(project):
    for name in ("Pulumi.yaml", "stacks/__main__.py", "environments/dev/release.yaml"):
        assert (project / name).read_text() == (ROOT / name).read_text()
    assert flockyard("validate", "dev").startswith("dev is valid")
    assert flockyard("validate", "environments/lab").startswith("lab is valid")


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / ".gitignore").write_text("mine")
    with pytest.raises(UserError, match="nothing was written"):
        flockyard("init", tmp_path)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        (".gitignore", "mine")
    ]


def test_render_writes_each_machines_files_the_same_each_time(project):
    def rendered(out):
        flockyard("render", "dev", "--out", out)
        files = (path for path in Path(out).rglob("*") if path.is_file())
        return {path.relative_to(out).as_posix(): path.read_bytes() for path in files}

    files = rendered("first")
    assert files == rendered("second")
    assert files.keys() >= {
        "collector/user-data.yaml",
        "collector/config.d/93-flockyard-collector.conf",
        "workers/linux/boot.sh",
        "workers/windows/boot.ps1",
        "groups/linux-c7i.large-spot/predicted.ad",
        "homes/office/install.sh",
    }
    assert max(len(text) for name, text in files.items() if "user-data" in name) < 16384


@pytest.mark.slow
def test_validate_and_render_need_no_htcondor_wheel(project, without_htcondor):
    assert (
        json.loads(without_htcondor("validate", "dev", "--json"))["release"]["htcondor"] == "25.0"
    )
    assert "Wrote" in without_htcondor("render", "dev", "--out", "out")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["validate", "staging"], "there is dev, lab, prod, test"),
        (["render", "lab", "--out", "Pulumi.yaml"], "cannot write Pulumi.yaml"),
        (["catalog", "lab"], "the lab has no prices"),
        (["status", "dev", "--home"], "condor_status: No such file or directory: run this on"),
        (["agent", "kit"], "site.json: No such file or directory: give the folder"),
        (["smoke", "dev", "--timeout", "soon"], "--timeout 'soon': write a time"),
        (["smoke", "dev", "--timeout", "90"], "no AWS credentials were found: run `aws configure`"),
    ],
)
def test_a_mistake_is_one_line_and_no_traceback(project, arguments, message):
    command = [Path(sys.executable).with_name("flockyard"), *arguments]
    nothing = {"HOME": str(project), "PATH": "", "AWS_EC2_METADATA_DISABLED": "true"}
    result = subprocess.run(command, capture_output=True, text=True, env=nothing)
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1
    assert message in result.stderr
