"""The real engine with the policy pack, on a program that breaks the rules."""

import pytest

from flockyard.lab.aws.world import ACCOUNT
from pulumi_flockyard import POLICY_PACK
from tests.engine.stack import stack_of
from tests.environments import ROOT

pytestmark = [pytest.mark.lab, pytest.mark.slow, pytest.mark.optional]


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    (project / "Pulumi.yaml").write_text("name: planted\nruntime: python\n")
    (project / "__main__.py").write_text((ROOT / "tests/components/planted.py").read_text())
    with stack_of(project, tmp_path_factory.mktemp("pulumi")) as stack:
        yield stack


def up(stack, *arguments, account):
    return stack.pulumi(
        "up", "--yes", "--policy-pack", str(POLICY_PACK), *arguments, fails=True, account=account
    )


def test_another_account_than_the_named_one_is_refused(stack):
    assert "account ID not allowed" in up(stack, "--skip-preview", account="999999999999")
    assert stack.client("ec2").describe_vpcs()["Vpcs"] == []


def test_a_violation_that_the_preview_cannot_know_still_stops_up(stack):
    told = up(stack, account=ACCOUNT)
    assert "can't be known during preview" in told
    assert "It admits 0.0.0.0/0" in told
    ec2 = stack.client("ec2")
    assert len(ec2.describe_vpcs()["Vpcs"]) == 1
    rules = ec2.describe_security_group_rules()["SecurityGroupRules"]
    assert [rule for rule in rules if rule.get("FromPort") == 22] == []
