"""What retire says to Pulumi. The lab's tests run it against the real engine."""

import json
import os
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from flockyard.cli.main import app
from flockyard.cli.remote import Deployment
from flockyard.render.manifest import managed_groups
from flockyard.spec.environment import load_environment
from tests.environments import change, copy_of

MARKETS = ["spot", "on-demand"]
GROUP = {"type": "aws:autoscaling/group:Group", "protect": True}
STATE = {
    "secrets_providers": {"type": "passphrase"},
    "resources": [GROUP | {"id": f"flockyard_dev_{name}", "urn": name} for name in ("a", "b")],
}
PULUMI = """#!/bin/sh
if [ "$1" = stack ]; then cat state.json; else echo "$4 $PULUMI_CONFIG_PASSPHRASE" >>released; fi
"""


def test_only_the_named_workers_are_released_under_a_passphrase_asked_for_once(
    tmp_path, monkeypatch
):
    (tmp_path / "state.json").write_text(json.dumps({"deployment": STATE}))
    (tmp_path / "pulumi").write_text(PULUMI)
    (tmp_path / "pulumi").chmod(0o755)
    manifest = SimpleNamespace(
        groups=[SimpleNamespace(name=n, workers=w, site=None) for n, w in (("a", "linux"), "bw")],
        sites={},
        pool=SimpleNamespace(name="dev", intervals=SimpleNamespace(loop=0)),
    )
    remaining = iter([2, 1, 0])
    deployment = SimpleNamespace(
        name="dev",
        stack="dev",
        project=tmp_path,
        manifest=lambda: manifest,
        ask=lambda _: {"remaining": next(remaining)},
    )
    monkeypatch.setattr("flockyard.cli.remote.connect", lambda _: deployment)
    variables = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "PULUMI_CONFIG_PASSPHRASE": None}
    result = CliRunner().invoke(app, ["retire", "dev", "Linux"], input="words\n", env=variables)
    assert "2 left" in result.stdout
    assert list(remaining) == []
    assert (tmp_path / "released").read_text() == "a words\n"


@pytest.fixture
def deployed(tmp_path, monkeypatch):
    """The lab's environment as deployed. `asked` has the groups of each request to retire."""
    folder = copy_of("lab", tmp_path, release={"workers": {"linux": {"markets": MARKETS}}})
    environment = load_environment(folder)
    groups = [GROUP | {"id": f"flockyard_lab_{g.name}", "urn": g.name} for g in environment.groups]
    stored = {"type": "aws:s3/bucketObjectv2:BucketObjectv2", "inputs": {"key": "manifest.json"}}
    (tmp_path / "state.json").write_text(
        json.dumps({"deployment": {"resources": [*groups, stored]}})
    )
    (tmp_path / "pulumi").write_text(PULUMI)
    (tmp_path / "pulumi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    pool = SimpleNamespace(name="lab", intervals=SimpleNamespace(loop=0))
    manifest = SimpleNamespace(groups=managed_groups(environment), sites={}, pool=pool)
    asked = []

    def ask(_, request):
        assert not (tmp_path / "released").exists()
        asked.append(request["groups"])
        return {"remaining": 2 - len(asked), "groups": {asked[0][0]: 2 - len(asked)}}

    monkeypatch.setattr(Deployment, "manifest", lambda _: manifest)
    monkeypatch.setattr(Deployment, "ask", ask)
    deployment = Deployment("lab", environment.settings, folder, tmp_path, "lab")
    monkeypatch.setattr("flockyard.cli.remote.connect", lambda _: deployment)
    monkeypatch.chdir(tmp_path)
    return SimpleNamespace(folder=folder, asked=asked, groups=environment.groups)


NOTHING = "The release drops no group that is deployed.\n"


def retire_dropped():
    result = CliRunner().invoke(app, ["retire", "lab", "--dropped"])
    assert result.exit_code == 0, result.output
    return result.stdout


def test_a_dropped_market_is_emptied_and_then_released(deployed, tmp_path):
    change(deployed.folder, release={"workers": {"linux": {"markets": ["on-demand"]}}})
    spot = [g.name for g in deployed.groups if (g.workers, g.market) == ("linux", "spot")]
    assert f"1 left.\n  {spot[0]}: 1" in retire_dropped()
    assert deployed.asked == [spot, spot]
    assert [line.split()[0] for line in (tmp_path / "released").read_text().splitlines()] == spot


def test_a_release_that_drops_nothing_retires_nothing(deployed):
    assert (retire_dropped(), deployed.asked) == (NOTHING, [])


def test_nothing_is_retired_before_the_first_deployment(deployed, tmp_path):
    change(deployed.folder, release={"workers": {"linux": {"markets": ["on-demand"]}}})
    (tmp_path / "state.json").write_text('{"version": 3, "deployment": {"manifest": {}}}')
    assert (retire_dropped(), deployed.asked) == (NOTHING, [])
