"""What retire says to Pulumi. The lab's tests run it against the real engine."""

import json
import os
from types import SimpleNamespace

from typer.testing import CliRunner

from flockyard.cli.main import app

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
