"""The scripts that partition GPUs and install Apptainer, with the tools that they call stood in."""

import shutil
import subprocess
from pathlib import Path

import pytest

from flockyard.cli.folders import write_files
from tests.environments import ROOT

SCRIPTS = ROOT / "scripts/node/linux"


@pytest.fixture
def mig(tmp_path):
    shutil.copy(SCRIPTS / "mig.sh", tmp_path)
    shutil.copy(Path(__file__).with_name("nvidia-smi.sh"), tmp_path / "nvidia-smi")
    (tmp_path / "mig.txt").write_text("3g.20gb\n")
    path = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    return lambda step: subprocess.run([tmp_path / "mig.sh", step], env=path).returncode


def test_a_gpu_is_filled_with_slices_however_often_that_is_asked(mig, tmp_path):
    assert [mig("enable"), mig("make"), mig("make")] == [0, 0, 0]
    assert len(list(tmp_path.glob("slice-*"))) == 2


def test_a_reboot_is_asked_for_only_while_the_mode_is_pending(mig, tmp_path):
    (tmp_path / "needs-reboot").touch()
    assert mig("enable") == 1
    # With no driver, the worker must come up and say what it lacks.
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\nexit 9\n")
    assert [mig("enable"), mig("make")] == [0, 0]


@pytest.mark.parametrize(
    ("system", "has", "expected"),
    [
        ("debian", [], ["apt-get", "apt-get"]),
        ("ubuntu", [], ["add-apt-repository", "apt-get", "apt-get"]),
        ("almalinux", [], ["dnf"]),
        ("ubuntu", ["apptainer"], []),
    ],
)
def test_apptainer_is_installed_only_where_it_is_missing(tmp_path, system, has, expected):
    tools = ["apt-get", "add-apt-repository", "dnf", *has]
    write_files(tmp_path, {name: f'#!/bin/sh\necho {name} "$*"\n' for name in tools})
    for name in tools:
        (tmp_path / name).chmod(0o755)
    (tmp_path / "os-release").write_text(f"ID={system}\n")
    script = (SCRIPTS / "apptainer.sh").read_text().replace("/etc/", "./")
    options = {"cwd": tmp_path, "env": {"PATH": str(tmp_path)}, "text": True}
    calls = subprocess.check_output(["/bin/sh", "-c", script], **options).splitlines()
    assert [call.split()[0] for call in calls] == expected
    assert not calls or calls[-1].endswith("install apptainer")
