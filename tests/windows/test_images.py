"""The Packer templates, without Packer's plugin for AWS, and the scripts that they run."""

import json
import os
import re
import subprocess

import pytest

from flockyard.cli.folders import write_files
from flockyard.lab import tools
from flockyard.render.deployment import deployed_files
from flockyard.render.machines.bundles import workers_bundle
from flockyard.render.machines.packer import packer_files
from flockyard.spec.environment import load_environment
from flockyard.spec.pool import PoolSpec
from flockyard.spec.release import WorkersSpec
from tests.environments import copy_of
from tests.windows.machine import WindowsMachine
from tests.windows.worker import ROOT, S3, SECRETS, Worker, script

pytestmark = [pytest.mark.lab, pytest.mark.slow]

AWKWARD = 'mine/it\'s "%{if}" `a` é'
# Stands in for the certificate store and WinRM's settings, which are drives on Windows.
WINRM = """
function Get-ChildItem($Path) {
    if ($Path -like 'Cert:*') {
        'flockyard-packer', 'own' | ForEach-Object { @{ Subject = "CN=$_"; PSPath = "Cert:$_" } }
    } else {
        'HTTP', 'HTTPS' |
            ForEach-Object { [pscustomobject] @{ Keys = "Transport=$_"; PSPath = "WSMan:$_" } }
    }
}
function Remove-Item($Path, [switch] $DeleteKey, [switch] $Recurse, [switch] $Force) {
    if ($Path -match '^(Cert|WSMan):') { return Write-Call Remove-Item "$Path $DeleteKey" }
    Microsoft.PowerShell.Management\\Remove-Item -Path $Path -Recurse:$Recurse -Force:$Force
}
"""
# What Packer's built-in source needs in place of a machine. Validation connects to nothing.
NULL_SOURCE = "".join(
    f'{way}_host = "127.0.0.1"\n{way}_password = "none"\n' for way in ("ssh", "winrm")
)


@pytest.fixture(params=["linux", "windows"])
def template(request, tmp_path):
    workers = {request.param: {"downloads": {"a": f"s3://{AWKWARD}"}}}
    environment = load_environment(copy_of("dev", tmp_path, release={"workers": workers}))
    write_files(tmp_path / "out", deployed_files(environment))
    return tmp_path / "out/images" / request.param


def packer(folder, *arguments, stdin=""):
    variables = {"PATH": os.environ["PATH"], "HOME": str(folder), "CHECKPOINT_DISABLE": "1"}
    command = [tools.install(tools.PACKER) / "packer", *arguments, "."]
    done = subprocess.run(
        command, cwd=folder, env=variables, input=stdin, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_packer_accepts_all_of_a_template_but_the_source_that_needs_a_plugin(template):
    packer(template, "fmt", "-check")
    packer(template, "validate", "-syntax-only")
    for file in template.glob("*.pkr.hcl"):
        text = re.sub(r"(?ms)^packer \{.*?^\}", "", file.read_text())
        text = re.sub(r"(?ms)^(source [^\n]*).*?^\}", f"\\1\n{NULL_SOURCE}}}", text)
        text = re.sub(r"(user_data|disable_stop_instance) .*|aws_polling [^}]*\}", "", text)
        file.write_text(text.replace("amazon-ebs", "null"))
    assert "valid" in packer(template, "validate")
    arns = packer(template, "console", stdin="jsonencode(local.arns)")
    assert json.loads(arns) == [f"arn:*:s3:::{AWKWARD}"]


def test_a_windows_image_gets_htcondor_and_the_software_but_no_secret_token_or_key(tmp_path):
    setup = [
        script("driver.ps1", "exit 3010"),
        script("solver.ps1", r'Set-Content C:\solver "$env:FLOCKYARD_BAKING $(ls -A)"'),
    ]
    inputs = {"downloads": {"solver.zip": "s3://mine/solver.zip"}, "secrets": {"licence": "acme"}}
    worker = Worker(tmp_path, setup=setup, **inputs)
    worker.serve(f"{S3}/mine/solver.zip", "zip")
    for name, text in (worker.bundle.files | packer_files("n", "b", worker.spec, "r")).items():
        worker.write(rf"{ROOT}\{name}", text)
    bake = (rf"{ROOT}\bake.ps1", "-Region", "us-east-1")
    assert [worker.powershell(*bake).returncode for _ in range(2)] == [3010 % 256, 0]

    agent = r"C:\Program Files\Amazon\EC2Launch\EC2Launch.exe"
    worker.write(agent, '#!/bin/sh\necho "$1" >/c/agent\n')
    worker.path(agent).chmod(0o755)
    worker.write(r"C:\Windows\System32\config\flockyard-packer.nft", "")
    (worker.root / "opt/windows/shadows/winrm.ps1").write_text(WINRM)
    for arguments in (["-Later"], []):
        done = worker.powershell(rf"{ROOT}\seal.ps1", *arguments)
        assert done.returncode == 0, done.stderr

    assert worker.path(r"C:\solver").read_text() == "1 solver.zip\n"
    assert worker.path(r"C:\agent").read_text() == "sysprep\n"
    assert worker.calls("Remove-Item") == ["WSMan:HTTPS False", "Cert:flockyard-packer True"]
    assert not worker.requests("POST", SECRETS)
    assert not worker.path(ROOT).exists()
    assert not [*worker.root.glob("etc/condor/*.d/admin"), *worker.root.glob("etc/condor/*/LOCAL")]
    assert not worker.runs_condor()
    assert not worker.has_task("seal")


def test_a_linux_image_gets_the_software_but_no_secret_token_or_key(tmp_path):
    setup = [script("solver.sh", '#!/bin/sh\necho "$FLOCKYARD_BAKING $(ls -A)" >/solver\n')]
    spec = WorkersSpec(instance_types=("c7i.large",), setup=setup, secrets={"licence": "acme"})
    bundle = workers_bundle(PoolSpec(name="test", htcondor="23.9"), "linux", spec)
    sandbox = WindowsMachine(tmp_path)  # It is Linux until PowerShell is run.
    keys = ("etc/condor/passwords.d/POOL", "etc/condor/tokens.d/condor", "etc/ssh/ssh_host_key")
    image = {**dict.fromkeys(keys, "key"), "etc/os-release": "ID=debian\n", "var/tmp/a": ""}
    write_files(tmp_path, image | {"usr/local/bin/cloud-init": "#!/bin/sh\n"})
    (tmp_path / "usr/local/bin/cloud-init").chmod(0o755)
    write_files(tmp_path / "tmp/flockyard", bundle.files | packer_files("n", "b", spec, "r"))

    done = sandbox.run("sh", "/tmp/flockyard/bake.sh", "us-east-1")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "solver").read_text() == "1 \n"
    left = [
        path for path in (*keys, "opt/flockyard", "tmp/flockyard") if (tmp_path / path).exists()
    ]
    assert left == []
