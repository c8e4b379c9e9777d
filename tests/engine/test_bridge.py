"""The real engine runs project/ through the bridge. The tests share one stack, in order."""

import ctypes
import io
import json
import os
import shutil
import subprocess
import threading
import zipfile
from contextlib import contextmanager
from pathlib import Path

import boto3
import pytest
from werkzeug.serving import make_server

from flockyard.lab.aws.world import ACCOUNT, REGION, Outcome
from flockyard.lab.engine.home import install_tools, prepare

pytestmark = [pytest.mark.lab, pytest.mark.slow]

CLONE_NEWNET = 0x40000000
CHANGED = {"boot": "second", "max": 9, "cooldown": 1, "secret": "two"}


@contextmanager
def only_loopback():
    """Move this thread, and what it starts, to a network of its own."""
    libc = ctypes.CDLL(None, use_errno=True)
    with Path("/proc/thread-self/ns/net").open() as original:
        assert libc.unshare(CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        try:
            subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
            yield
        finally:
            assert libc.setns(original.fileno(), CLONE_NEWNET) == 0


class Stack:
    def __init__(self, cloud, folder, endpoint):
        self.cloud = cloud
        self.endpoint = endpoint
        self.project = shutil.copytree(Path(__file__).with_name("project"), folder / "project")
        self.environment = prepare(folder, endpoint, cloud.administrator)
        self.pulumi("stack", "select", "--create", "lab")

    def pulumi(self, *arguments, fails=False, **changes):
        done = subprocess.run(
            ["pulumi", *arguments],
            cwd=self.project,
            env=self.environment | {"CHANGES": json.dumps(changes)},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done.stdout + (done.stderr if fails else "")

    def change(self, command, *arguments, **changes):
        return self.pulumi(command, "--yes", "--skip-preview", *arguments, **changes)

    def client(self, service):
        keys = self.cloud.administrator
        session = boto3.Session(keys.access_key, keys.secret_key, region_name=REGION)
        return session.client(service, endpoint_url=self.endpoint)

    def instances(self, role):
        return [each for each in self.cloud.world().instances if each.tags["role"] == role]


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    from flockyard.lab.aws.cloud import Cloud

    install_tools()
    with only_loopback():
        cloud = Cloud(lambda function, payload: Outcome(payload))
        server = make_server("127.0.0.1", 0, cloud.app(), threaded=True)
        server.service_actions = cloud.tick
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        try:
            stack = Stack(
                cloud, tmp_path_factory.mktemp("pulumi"), f"http://127.0.0.1:{server.port}"
            )
            stack.change("up", protect=True)
            stack.outputs = json.loads(stack.pulumi("stack", "output", "--json"))
            yield stack
        finally:
            server.shutdown()


def test_up_makes_the_world_that_the_program_declares(stack):
    world = stack.cloud.world()
    [collector], [function], [schedule] = world.instances, world.functions, world.schedules
    public, private = sorted(world.subnets, key=lambda subnet: subnet.cidr)
    assert (collector.public_address, collector.role[:4]) == (stack.outputs["address"], "ec2-")
    assert (collector.subnet, collector.user_data, collector.disk_gib) == (public.id, b"first", 20)
    assert (public.internet_gateway, public.nat_address) == (True, None)
    assert not private.internet_gateway and private.nat_address
    assert (public.gateway_services, private.gateway_services) == (set(), {"s3"})
    assert {endpoint.service for endpoint in world.endpoints} == {"s3", "autoscaling"}
    [firewall] = collector.security_groups
    assert {
        (rule.direction, rule.ports, rule.cidr or rule.peer_group or rule.peer_service)
        for rule in world.rules
        if rule.security_group == firewall
    } == {
        ("ingress", (9618, 9618), "203.0.113.0/28"),
        ("ingress", (443, 443), firewall),
        ("egress", (443, 443), "s3"),
        ("egress", None, "10.0.0.0/16"),
    }
    assert (function.subnets, function.environment) == ((private.id,), {"SECRET": "one"})
    assert (schedule.function, schedule.seconds) == (function.name, 60)


def test_invokes_answer_in_the_forms_of_the_sdk(stack):
    assert stack.outputs["found"] == {
        "account": ACCOUNT,
        "region": REGION,
        "partition": "aws",
        "subnet": "10.0.1.0/24",
        "vpc": "10.0.0.0/16",
        "table": "vpc-",
        "tables": True,
        "types": ["c7i.large"],
    }


def test_assets_and_default_tags_arrive(stack):
    s3, bucket = stack.client("s3"), stack.outputs["bucket"]
    file = s3.get_object(Bucket=bucket, Key="file")["Body"].read()
    assert file == (stack.project / "Pulumi.yaml").read_bytes()
    assert s3.get_bucket_tagging(Bucket=bucket)["TagSet"] == [{"Key": "pool", "Value": "test"}]


def test_a_second_up_changes_nothing_even_refreshed_and_with_workers(stack):
    stack.client("autoscaling").set_desired_capacity(
        AutoScalingGroupName=stack.outputs["workers"], DesiredCapacity=2
    )
    before = stack.cloud.world()
    assert "48 unchanged" in stack.change("up", "--refresh", protect=True)
    assert stack.cloud.world() == before


def test_a_protected_group_is_not_destroyed(stack):
    assert "protect" in stack.pulumi("destroy", "--yes", fails=True)
    assert len(stack.instances("worker")) == 2


def test_a_provider_for_another_account_is_refused(stack):
    assert "not allowed" in stack.pulumi("preview", fails=True, account="111122223333")


def test_a_preview_names_the_steps_and_takes_none(stack):
    before = stack.cloud.world()
    steps = json.loads(stack.pulumi("preview", "--json", **CHANGED))["steps"]
    found = {(step["op"], step["urn"].rpartition(":")[2]) for step in steps}
    assert {("update", "workers"), ("replace", "collector"), ("replace", "key")} <= found
    assert stack.cloud.world() == before


def test_a_change_replaces_the_collector_first_and_leaves_workers_running(stack):
    [old], workers = stack.instances("collector"), stack.instances("worker")
    stack.change("up", **CHANGED)
    [new], [function] = stack.instances("collector"), stack.cloud.world().functions
    assert (new.user_data, new.public_address) == (b"second", old.public_address)
    assert stack.instances("worker") == workers
    [group] = stack.client("autoscaling").describe_auto_scaling_groups(
        AutoScalingGroupNames=[stack.outputs["workers"]]
    )["AutoScalingGroups"]
    assert (group["MaxSize"], group["DesiredCapacity"]) == (9, 2)
    assert zipfile.ZipFile(io.BytesIO(function.code)).read("main.py") == b"second"
    assert function.environment == {"SECRET": "two"}
    text = stack.client("s3").get_object(Bucket=stack.outputs["bucket"], Key="text")
    assert text["Body"].read() == b"second"
    state = json.loads(stack.pulumi("stack", "export"))["deployment"]["resources"]
    [stored] = [each for each in state if each["urn"].endswith("Group::workers")]
    assert stored["inputs"]["defaultCooldown"] == 300  # its change is ignored


def test_destroy_removes_everything(stack):
    stack.change("destroy")
    world = stack.cloud.world()
    assert world.instances + world.subnets + world.endpoints + world.functions == ()
    assert stack.client("s3").list_buckets()["Buckets"] == []
    assert stack.client("iam").list_roles()["Roles"] == []


def test_the_default_provider_works_and_reports_a_mistake(stack):
    shutil.copy(stack.project / "default_provider.py", stack.project / "__main__.py")
    stack.change("up", block="10.1.0.0/24")
    assert [subnet.cidr for subnet in stack.cloud.world().subnets] == ["10.1.0.0/24"]
    assert "not a valid" in stack.pulumi("preview", fails=True, block="10.1.0.0/33")
