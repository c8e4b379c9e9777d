"""What `validate` says of health checks, defrag and cordons, and where they are rendered."""

import json

import pytest

from flockyard.render.deployment import deployed_files
from flockyard.spec.environment import load_environment
from flockyard.spec.errors import UserError
from tests.environments import change, copy_of


@pytest.fixture
def folder(tmp_path):
    folder = copy_of("lab", tmp_path)
    (folder / "gpu.sh").write_bytes(b"\xef\xbb\xbf#!/bin/sh\r\nnvidia-smi\r\n")
    (folder / "gpu.ps1").write_text("'Zürich'", "utf-8")
    return folder


def rendered(folder, **changes):
    change(folder, **changes)
    return deployed_files(load_environment(folder))


def own(script, name="gpu"):
    return {"checks": {name: {"script": script}}}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"release": {"health": own("gpu.sh", "disk")}}, "a built-in check is called disk"),
        ({"release": {"health": own("absent.sh")}}, "absent.sh: No such file"),
        ({"release": {"workers": {"linux": own("gpu.ps1")}}}, "cannot run gpu.ps1"),
        ({"release": {"health": own("gpu.sh"), "workers": {"linux": own("gpu.sh")}}}, "rename"),
        ({"release": {"health": {"free_disk": "10 GiB"}}}, "sick at birth"),
        ({"release": {"defrag": {"at_once": 2}}}, "defrag.cores"),
        ({"release": {"collector": {"knobs": {"DEFRAG_RANK": "1"}}}}, "use `defrag`"),
        ({"settings": {"cordons": {"a,b": "why"}}}, "name a host"),
        ({"settings": {"cordons": {"a": "one\ntwo"}}}, "one line"),
        ({"settings": {"cordons": {"a": ""}}}, "cordons.a"),
        ({"settings": {"cordons": ["a"]}}, "cordons"),
    ],
)
def test_a_mistake_is_named(folder, changes, message):
    with pytest.raises(UserError, match=message):
        rendered(folder, **changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"release": {"health": own("gpu.ps1")}}, "run only the built-in ones"),
        ({"release": {"defrag": {"cores": 8}}}, "no worker has more than 2"),
        ({"settings": {"cordons": {"linuxx": "why"}}}, "did you mean linux?"),
    ],
)
def test_a_likely_slip_is_warned_of(folder, changes, message):
    assert not load_environment(folder).warnings
    change(folder, **changes)
    (warning,) = load_environment(folder).warnings
    assert message in warning


def test_the_list_of_cordons_changes_no_machine_in_the_cloud(folder):
    before = rendered(folder)
    after = rendered(folder, settings={"cordons": {"Linux": "audit", "node7": "a $(new) disk"}})
    changed = {path: text for path, text in after.items() if before[path] != text}
    assert changed == {
        f"plain/{system}/execute/flockyard/cordons.txt": "linux audit\nnode7 a $(new) disk\n"
        for system in ("linux", "windows")
    }


def test_health_checks_change_the_workers_and_not_the_collector(folder):
    before = rendered(folder)
    checks = {"gpu": {"script": "gpu.sh"}, "win": {"script": "gpu.ps1"}}
    linux = own("gpu.sh", "only-here")
    after = rendered(folder, release={"health": {"checks": checks}, "workers": {"linux": linux}})
    assert not [p for p in after if p.startswith("collector/") and before[p] != after[p]]
    assert after["workers/linux/checks/gpu"] == "#!/bin/sh\nnvidia-smi\n"
    assert after["plain/windows/execute/flockyard/checks/win.ps1"] == "\ufeff'Zürich'\n"
    for place, names in [
        ("workers/linux", ["gpu", "only-here"]),
        ("plain/linux/execute/flockyard", ["gpu"]),
        ("plain/windows/execute/flockyard", ["win"]),
    ]:
        assert list(json.loads(after[f"{place}/health.json"])["checks"]) == names
