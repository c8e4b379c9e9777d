"""The health monitor of either system, run as the startd runs it."""

import os
import signal
import subprocess
import sys

from flockyard.cli.folders import write_files
from flockyard.lab import tools
from flockyard.render.features import upkeep
from flockyard.render.features.part import Machine
from flockyard.spec.pool import Policy, PoolSpec
from tests.autoscaler.real_pool import eventually

POWERSHELL = """#!/bin/sh
export HOME={home} POWERSHELL_TELEMETRY_OPTOUT=1 POWERSHELL_UPDATECHECK=Off NO_COLOR=1
export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_EnableDiagnostics=0 DOTNET_TieredPGO=0
while [ "$1" != -File ]; do shift; done
exec {folder}/powershell/pwsh -NoProfile -NonInteractive "$@"
"""


def program(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return path


def powershell(home):
    folder = tools.install(tools.POWERSHELL).parent
    return program(home / "powershell.exe", POWERSHELL.format(home=home, folder=folder))


class Monitor:
    def __init__(self, folder, system, health):
        self.folder = folder
        machine = Machine(PoolSpec(name="test", policy=Policy(health=health)), "execute", system)
        write_files(folder, upkeep.health(machine).scripts)
        (folder / "execute").mkdir()
        answer = f'#!/bin/sh\necho "$2" >>{folder}/limits\ncat {folder}/opinions\n'
        tool = program(folder / "status", answer)
        if system == "linux":
            command = [sys.executable, "-BS", folder / "health.py"]
        else:
            command = [powershell(folder), "-File", folder / "health.ps1"]
        command += ["here.example.org", "here,,", "2", folder / "execute", folder]
        with (folder / "said").open("wb") as said:
            self._process = subprocess.Popen(
                [*command, folder / "history", folder / "cordon", tool],
                stdout=said,
                env={"PATH": f"{folder}:/usr/bin:/bin"},
                start_new_session=True,
            )

    def close(self):
        os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()

    def said(self, name):
        """The attribute in each ad so far."""
        start = f"Flockyard{name} = "
        lines = (self.folder / "said").read_text("utf-8").splitlines()
        return [line.removeprefix(start) for line in lines if line.startswith(start)]

    def comes_to(self, name, *parts):
        def latest():
            assert self._process.poll() is None, self.said("Fault")
            return [each for each in self.said(name)[-1:] if all(part in each for part in parts)]

        return eventually(latest, 300)[0]
