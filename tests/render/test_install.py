"""install.sh, with the package managers and the download recorded instead of run."""

import subprocess

import pytest

from tests.environments import ROOT

MAKERS = "https://htcss-downloads.chtc.wisc.edu/repo"
UBUNTU = "ID=ubuntu VERSION_ID=24.04 VERSION_CODENAME=noble"
SHADOWS = """
for tool in curl crb apt-mark systemctl nft; do
    printf '#!/bin/sh\\necho %s "$*" >>calls\\n' $tool >bin/$tool
done
for tool in apt-get dnf; do
    printf '#!/bin/sh\\necho %s "$*" >>calls\\ncase "$*" in *install*" condor"*) cp offered has;; esac\\n' $tool >bin/$tool
done
printf '#!/bin/sh\\necho "\\\\$CondorVersion: $(cat has) 2026-01-01 $"\\n' >bin/condor_version
chmod +x bin/*
"""  # noqa: E501


@pytest.fixture
def install(tmp_path):
    def run(version, system, has="", offered=""):
        for folder in ("bin", "etc/apt/preferences.d"):
            (tmp_path / folder).mkdir(parents=True)
        for name, text in {"has": has, "offered": offered, "etc/os-release": system}.items():
            (tmp_path / name).write_text(text)
        script = (ROOT / "scripts/node/linux/install.sh").read_text().replace("/etc/", "./etc/")
        result = subprocess.run(
            ["sh", "-c", SHADOWS + script, "install.sh", version],
            cwd=tmp_path,
            env={"PATH": f"{tmp_path}/bin:/usr/bin:/bin"},
            capture_output=True,
            text=True,
        )
        calls = tmp_path / "calls"
        return result, calls.read_text() if calls.exists() else ""

    return run


def test_an_image_that_has_the_release_downloads_nothing(install):
    result, calls = install("25.0", UBUNTU, has="25.0.14")
    assert (result.returncode, calls) == (0, "systemctl disable --now condor\n")


@pytest.mark.parametrize(
    ("version", "system", "offered", "source"),
    [
        ("25.0", UBUNTU, "25.0.14", "ubuntu/htcondor-25.0-noble.list"),
        ("25.1", UBUNTU, "25.1.2", "ubuntu/htcondor-25.x-noble.list"),
        ("25.0.3", "ID=almalinux VERSION_ID=9.6", "25.0.3", "25.0/htcondor-release-current.el9"),
        ("25.0", "ID=amzn VERSION_ID=2023", "25.0.3", "25.0/htcondor-release-current.amzn2023"),
    ],
)
def test_another_version_is_replaced_from_the_makers(install, version, system, offered, source):
    result, calls = install(version, system, has="25.10.1", offered=offered)
    assert result.returncode == 0, result.stderr
    assert f"{MAKERS}/{source}" in calls


def test_a_repository_that_gives_another_version_fails_the_boot(install):
    result, _ = install("25.0.1", UBUNTU, offered="25.0.14")
    assert result.returncode == 1
    assert "gave no HTCondor 25.0.1" in result.stderr


def test_an_unknown_system_fails_the_boot_with_the_remedy(install):
    result, calls = install("25.0", "ID=arch VERSION_ID=1")
    assert (result.returncode, calls) == (1, "")
    assert "use an image that has it" in result.stderr
