"""Who can join, and what a job or a reader of logs and state can get at."""

import base64
import json
import secrets
import subprocess
import sys
from pathlib import Path

import pytest

from flockyard.lab.access import running_lab
from tests.environments import copy_of
from tests.lab.harness import wait_for

ADS = {
    "STARTD": 'MyType = "Machine"',
    "SCHEDD": 'MyType = "Scheduler"',
    "MASTER": 'MyType = "DaemonMaster"',
}


def secret(lab, holder):
    found = lab.aws("secretsmanager").get_secret_value(SecretId=f"flockyard/lab/{holder}")
    return json.loads(found["SecretString"])


def with_token(lab, token, command, stdin=""):
    """Run a tool against the collector from home, as a user who has this token and no other."""
    folder = lab.sh("home", "cd $(mktemp -d) && umask 077 && cat >token && pwd", stdin=token + "\n")
    tool, _, arguments = command.partition(" ")
    collector = next(m for m in lab.client.describe().live if m.role == "collector").public_address
    line = f"_CONDOR_SEC_TOKEN_DIRECTORY={folder} {tool} -pool {collector} {arguments}"
    return lab.sh("home", line, stdin=stdin, check=False)


@pytest.mark.parametrize(
    ("holder", "field", "may_advertise"),
    [
        (None, None, set()),
        ("worker", "token", {"STARTD"}),
        ("home-office", "token", {"SCHEDD"}),
        ("autoscaler", "token", {"MASTER"}),
        ("autoscaler", "drain_token", set()),
    ],
)
def test_a_token_admits_only_its_own_role(lab, holder, field, may_advertise):
    token = secret(lab, holder)[field] if holder else ""
    name = f"intruder-{holder}-{field}"
    for kind, line in ADS.items():
        ad = f'{line}\nName = "{name}"\nKind = "{kind}"\nMyAddress = "<127.0.0.1:1>"\n'
        with_token(lab, token, f"condor_advertise UPDATE_{kind}_AD -", ad)
    found = lab.sh("collector", f"condor_status -any -constraint 'Name == \"{name}\"' -af Kind")
    assert set(found.split()) == may_advertise


def test_a_stranger_cannot_read_the_collector_and_no_token_administers_it(lab):
    assert "lab.flockyard" not in with_token(lab, "", "condor_status -collector -af Name")
    for holder in ("worker", "home-office", "autoscaler"):
        token = secret(lab, holder)["token"]
        assert "lab.flockyard" in with_token(lab, token, "condor_status -collector -af Name")
        assert "Sent" not in with_token(lab, token, "condor_reconfig -collector")


def test_the_cloud_cannot_reach_into_a_home(lab):
    home = next(m for m in lab.client.describe().live if m.name == "home")
    for address in (home.address, "203.0.113.1"):
        probe = f"timeout 2 bash -c 'echo >/dev/tcp/{address}/9618' && echo open"
        assert "open" not in lab.sh("collector", probe, check=False)
    ads = lab.sh("collector", "condor_status -schedd -long")
    assert "home.office.example" in ads
    assert "RemoteAdminCapability" not in ads


def test_a_job_reaches_neither_a_token_nor_the_metadata_service(lab):
    probe = """
        id -un
        cat /etc/condor/tokens.d/flockyard >/dev/null 2>&1 && echo token
        cat /etc/condor/passwords.d/drain >/dev/null 2>&1 && echo key
        curl -sf -m 3 -X PUT -H 'X-aws-ec2-metadata-token-ttl-seconds: 60' -o /dev/null \
            http://169.254.169.254/latest/api/token && echo metadata
        true
    """
    job = lab.submit(probe, lasting=True)
    worker = job.wait_until_running()
    assert lab.sh(worker, probe).split() == ["root", "token", "key", "metadata"]
    account, *reached = job.finish().split()
    assert account.startswith("slot1_")
    assert reached == []


def test_a_workers_role_changes_no_group_and_reads_no_other_secret(lab):
    job = lab.submit(lasting=True)
    worker = job.wait_until_running()

    def as_worker(service, call):
        code = f"import boto3; boto3.client('{service}', region_name='us-east-1').{call}"
        return lab.sh(worker, "python3 -", stdin=code, check=False)

    assert as_worker("secretsmanager", "get_secret_value(SecretId='flockyard/lab/worker')") == ""
    group = "flockyard_lab_linux-c7i.large-on-demand"
    bucket = "flockyard-lab-123456789012-us-east-1"
    for service, call in [
        ("secretsmanager", "get_secret_value(SecretId='flockyard/lab/keys')"),
        ("secretsmanager", "get_secret_value(SecretId='flockyard/lab/home-office')"),
        ("autoscaling", f"set_desired_capacity(AutoScalingGroupName='{group}', DesiredCapacity=3)"),
        ("s3", f"put_object(Bucket='{bucket}', Key='manifest.json')"),
    ]:
        assert "AccessDenied" in as_worker(service, call)
    job.finish()


def test_no_key_or_token_is_in_user_data_the_bucket_logs_or_pulumis_state(lab):
    job = lab.submit()
    job.result()
    s3, ec2 = lab.aws("s3"), lab.aws("ec2")
    bucket = s3.list_buckets()["Buckets"][0]["Name"]

    def keys():
        return [each["Key"] for each in s3.list_objects_v2(Bucket=bucket)["Contents"]]

    wait_for(lambda: f"logs/{job.machine().name}.log" in keys())
    places = {key: s3.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys()}
    places["state"] = lab.pulumi("stack", "export", "--show-secrets").stdout.encode()
    for template in ec2.describe_launch_templates()["LaunchTemplates"]:
        name = template["LaunchTemplateId"]
        version = ec2.describe_launch_template_versions(LaunchTemplateId=name)
        data = version["LaunchTemplateVersions"][-1]["LaunchTemplateData"]
        places[name] = base64.b64decode(data["UserData"])
    logs = [path for path in lab.client.folder.logs.rglob("*") if path.is_file()]
    places |= {path: path.read_bytes() for path in logs}

    held = [secret(lab, holder) for holder in ("keys", "worker", "autoscaler", "home-office")]
    # Of a token, only the signature is secret.
    values = {v.rpartition(".")[2] for each in held for v in each.values() if isinstance(v, str)}
    assert len(values) == 6
    assert [at for at, data in places.items() if any(v.encode() in data for v in values)] == []


def test_the_doctor_names_wrong_credentials_and_a_pool_that_is_not_deployed(lab, tmp_path):
    def doctor(variables=(), **settings):
        folder = copy_of("lab", tmp_path / secrets.token_hex(4), settings=settings)
        command = [Path(sys.executable).with_name("flockyard"), "doctor", folder]
        access = running_lab(lab.client.folder).env | dict(variables)
        result = subprocess.run(command, env=access, capture_output=True, text=True)
        assert result.returncode == 1
        return result.stdout

    assert "SignatureDoesNotMatch" in doctor({"AWS_SECRET_ACCESS_KEY": "wrong"})
    assert "are for account 123456789012" in doctor(aws={"account": "111122223333"})
    assert "the pool other is not deployed" in doctor(name="other")
