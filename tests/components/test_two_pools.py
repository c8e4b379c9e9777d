"""The documented program and environments/dev, deployed side by side by the real engine."""

import json
import re
import zlib

import pytest

from flockyard.lab.aws.world import ACCOUNT, REGION
from flockyard.render.lambda_zip import fetch_wheels
from flockyard.spec import names
from flockyard.spec.release import DEFAULT_IMAGES
from pulumi_flockyard import POLICY_PACK
from tests.engine.stack import stack_of
from tests.environments import ROOT, change, copy_of

pytestmark = [pytest.mark.lab, pytest.mark.slow, pytest.mark.optional]

POLICY = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Action": "*", "Resource": "*"}],
}


def offer_default_images(date="2026.12.09"):
    from moto.ec2.models import ec2_backends
    from moto.ec2.models.amis import Ami

    ec2 = ec2_backends[ACCOUNT][REGION]
    for os, image in DEFAULT_IMAGES.items():
        name = image.name.replace("*", date)
        made = Ami(
            ec2,
            f"ami-{zlib.crc32(name.encode()):017x}",
            name=name,
            owner_id=image.owner if image.owner.isdigit() else "801119661308",
            owner_alias=image.owner,
            root_device_name="/dev/sda1",
            platform="windows" if os == "windows" else None,
        )
        ec2.amis[made.id] = made


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    (project / "Pulumi.yaml").write_text((ROOT / "Pulumi.yaml").read_text())
    documented = re.search(r"```python\n(.*?)```", (ROOT / "docs/components.md").read_text(), re.S)
    assert len(documented[1].splitlines()) <= 12
    (project / "stacks").mkdir()
    program = (ROOT / "stacks/__main__.py").read_text() + documented[1]
    (project / "stacks/__main__.py").write_text(program)
    environment = copy_of("dev", project).rename(project / "environments/lab")
    fetch_wheels()
    with stack_of(project, tmp_path_factory.mktemp("pulumi")) as stack:
        offer_default_images()
        boundary = stack.client("iam").create_policy(
            PolicyName="boundary", PolicyDocument=json.dumps(POLICY)
        )
        stack.boundary = boundary["Policy"]["Arn"]
        ec2 = stack.client("ec2")
        vpc = ec2.create_vpc(CidrBlock="10.9.0.0/16")["Vpc"]["VpcId"]
        place = {"VpcId": vpc, "AvailabilityZone": f"{REGION}a"}
        subnet = ec2.create_subnet(CidrBlock="10.9.0.0/24", **place)["Subnet"]["SubnetId"]
        made = ec2.create_security_group(GroupName="theirs", Description="Theirs", VpcId=vpc)
        stack.group = made["GroupId"]
        aws = {"account": ACCOUNT, "tags": {"Team": "R+D"}, "permissions_boundary": stack.boundary}
        network = {"vpc": {"id": vpc, "subnets": subnet}, "security_groups": stack.group}
        change(environment, settings={"name": "dev", "aws": aws, "network": network})
        # The documented program uses the default provider.
        stack.pulumi("config", "set", "aws:allowedAccountIds", json.dumps([ACCOUNT]))
        stack.pulumi("up", "--yes", "--policy-pack", str(POLICY_PACK))
        stack.resources = json.loads(stack.pulumi("stack", "export"))["deployment"]["resources"]
        yield stack


def of_dev(stack, kind=""):
    """The inputs of the resources that `Pool` declared."""
    return [
        each
        for each in stack.resources
        if "flockyard:index:Pool$" in each["urn"] and each["type"].startswith(f"aws:{kind}")
    ]


def test_each_pool_has_its_own_collector_function_and_groups(stack):
    world = stack.cloud.world()
    assert {each.tags["flockyard:pool"] for each in world.instances} == {"dev", "research"}
    assert {each.name for each in world.functions} == {
        name(pool)
        for pool in ("dev", "research")
        for name in (names.function, names.clock_function)
    }
    groups = stack.client("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"]
    sizes = {each["AutoScalingGroupName"]: each["MaxSize"] for each in groups}
    assert sizes["flockyard_research_linux-c7i.2xlarge-on-demand"] == 20
    assert sizes["flockyard_dev_windows-c7i.2xlarge-spot"] == 4


def test_a_second_up_changes_nothing(stack):
    assert "unchanged" in stack.pulumi("preview", "--expect-no-changes")


def test_every_resource_uses_the_given_provider(stack):
    assert {each["provider"].split("::")[-2] for each in of_dev(stack)} == {"aws"}


def test_whatever_takes_tags_has_the_users_and_the_pools(stack):
    taggable = [each for each in of_dev(stack) if "tagsAll" in each["outputs"]]
    assert len(taggable) > 30
    untagged = {
        each["type"]
        for each in taggable
        if not (each["outputs"].get("tags") or {}).items()
        >= {("Team", "R+D"), ("flockyard:pool", "dev")}
    }
    assert untagged == {"aws:s3/bucketObjectv2:BucketObjectv2"}  # An object takes only ten.
    (collector,) = (i for i in stack.cloud.world().instances if i.tags["flockyard:pool"] == "dev")
    assert collector.tags["Team"] == "R+D"


def test_every_role_has_the_boundary(stack):
    roles = of_dev(stack, "iam/role:")
    assert [each["inputs"]["permissionsBoundary"] for each in roles] == [stack.boundary] * 6


def test_every_machine_and_the_function_join_the_users_security_group(stack):
    (interface,) = of_dev(stack, "ec2/networkInterface:")
    (function,) = (e for e in of_dev(stack, "lambda/function:") if "vpcConfig" in e["inputs"])
    cards = [t["inputs"]["networkInterfaces"][0] for t in of_dev(stack, "ec2/launchTemplate:")]
    lists = [card["securityGroups"] for card in cards if "networkInterfaceId" not in card]
    lists += [interface["inputs"]["securityGroups"]]
    lists += [function["inputs"]["vpcConfig"]["securityGroupIds"]]
    assert len(lists) == 24
    assert all(stack.group in groups for groups in lists)


def test_only_the_collectors_port_is_open_to_the_world(stack):
    rules = of_dev(stack, "vpc/securityGroupIngressRule:")
    assert {(each["inputs"]["fromPort"], each["inputs"]["toPort"]) for each in rules} == {
        (9618, 9618)
    }
    (world,) = (each for each in rules if each["inputs"].get("cidrIpv4") == "0.0.0.0/0")
    assert world["urn"].endswith("collector-from-anywhere")


def test_workers_groups_are_protected_and_their_size_is_not_pulumis(stack):
    groups = [
        each for each in of_dev(stack, "autoscaling/group:") if each["inputs"]["minSize"] == 0
    ]
    assert len(groups) == 22
    for group in groups:
        assert group["protect"]
        assert group["inputs"]["protectFromScaleIn"]
        assert group["inputs"]["suspendedProcesses"] == ["AZRebalance"]
        assert "desiredCapacity" not in group["inputs"]
