"""Two environments of one account, bootstrapped and then deployed by CI's own roles."""

import json
import shutil
from contextlib import contextmanager

import boto3
import pytest
from botocore.exceptions import ClientError

from flockyard.lab.aws.world import ACCOUNT, REGION
from flockyard.render.lambda_zip import fetch_wheels
from flockyard.spec import names
from pulumi_flockyard import POLICY_PACK
from tests.components.test_two_pools import offer_default_images
from tests.engine.stack import stack_of
from tests.environments import ROOT, change, copy_of

pytestmark = [pytest.mark.lab, pytest.mark.slow, pytest.mark.optional]

PACK = ("--policy-pack", str(POLICY_PACK))
POOL_BUCKET = names.bucket("lab", ACCOUNT, REGION)
STATE = names.state_bucket("lab", ACCOUNT)
PREVIEW, DEPLOY = names.preview_role("lab"), names.deploy_role("lab")


def boundary(pool):
    return f"arn:aws:iam::{ACCOUNT}:policy/{names.boundary(pool)}"


def bootstrap(stack, name, *config):
    """As the docs say: with the state in the project's own folder."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stack, "project", stack.project / "stacks/bootstrap")
        patch.delitem(stack.environment, "PULUMI_BACKEND_URL")
        stack.pulumi("stack", "init", name)
        stack.change("up", "--config", "github=acme@7/pool@42", *config)
        return json.loads(stack.pulumi("stack", "output", "--json"))


@contextmanager
def as_role(stack, role):
    """Every call is let through, so that a failure lists all that the role lacks."""
    from flockyard.lab.aws.gateway import policies

    allows = policies.allows

    def noted(name, call):
        if call.action == "ec2:GetInstanceUefiData":  # An image's look-up tries it, and goes on.
            return allows(name, call)
        if not allows(name, call):
            stack.lacking.add((call.action, call.resource))
        return True

    variables = stack.cloud.credentials(role).environment()
    variables["PULUMI_BACKEND_URL"] = stack.outputs["state_url"]
    # Writing the state after each step would take most of the time.
    variables |= {"PULUMI_EXPERIMENTAL": "true", "PULUMI_SKIP_CHECKPOINTS": "true"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(policies, "allows", noted)
        patch.setattr(stack, "environment", stack.environment | variables)
        yield


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    shutil.copy(ROOT / "Pulumi.yaml", project)
    shutil.copytree(ROOT / "stacks", project / "stacks")
    folder = copy_of("dev", project).rename(project / "environments/lab")
    workers = {"linux": None, "windows": {"instance_types": "c7i.2xlarge", "markets": "spot"}}
    settings = {
        "aws": {"account": ACCOUNT, "permissions_boundary": boundary("lab")},
        "network": {"layout": "inbound", "zones": 1},
        "alarms": {"email": "ops@example.org"},
        "limits": {"linux": None},
    }
    change(folder, release={"workers": workers}, settings=settings)
    aws = {"account": ACCOUNT, "permissions_boundary": boundary("lab-eu")}
    other = shutil.copytree(folder, project / "environments/lab-eu")
    change(other, settings={"aws": aws})
    fetch_wheels()
    with stack_of(project, tmp_path_factory.mktemp("pulumi")) as stack:
        offer_default_images()
        (project / "stacks/Pulumi.lab.yaml").unlink()
        stack.lacking, stack.folder = set(), folder
        stack.outputs = bootstrap(stack, "lab")
        with as_role(stack, DEPLOY):
            stack.pulumi(
                "stack", "init", "lab", "--secrets-provider", stack.outputs["secrets_provider"]
            )
            stack.change("up", *PACK)
        yield stack


@pytest.fixture(autouse=True)
def roles_lacked_nothing(stack):
    yield
    lacking, stack.lacking = sorted(stack.lacking), set()
    assert not lacking, "\n".join(map(str, lacking))


def is_allowed(stack, role, service, operation, **arguments):
    keys = stack.cloud.credentials(role)
    session = boto3.Session(keys.access_key, keys.secret_key, keys.token, REGION)
    try:
        getattr(session.client(service, endpoint_url=stack.endpoint), operation)(**arguments)
    except ClientError as error:
        if error.response["Error"]["Code"].startswith(("AccessDenied", "Unauthorized")):
            return False
        raise
    return True


def test_the_deploy_role_deploys_into_its_own_state_and_can_ask_the_autoscaler(stack):
    functions = {each.name for each in stack.cloud.world().functions}
    assert functions == {"flockyard-lab", "flockyard-lab_clock"}
    state = stack.client("s3").get_object(Bucket=STATE, Key=".pulumi/stacks/flockyard/lab.json")
    assert json.load(state["Body"])["checkpoint"]["latest"]["secrets_providers"]["type"] == "cloud"
    assert is_allowed(stack, DEPLOY, "lambda", "invoke", FunctionName="flockyard-lab")
    assert is_allowed(stack, DEPLOY, "s3", "get_object", Bucket=POOL_BUCKET, Key="manifest.json")


def test_a_pull_requests_preview_needs_no_user_data_and_no_wheels(stack, tmp_path, monkeypatch):
    from flockyard.lab.aws.gateway import policies

    allows, withheld = policies.allows, "ec2:DescribeLaunchTemplateVersions"
    monkeypatch.setattr(policies, "allows", lambda r, c: c.action != withheld and allows(r, c))
    with as_role(stack, PREVIEW):
        stack.environment["XDG_CACHE_HOME"] = str(tmp_path)
        stack.pulumi("preview", "--expect-no-changes", *PACK)
    assert not list((tmp_path / "flockyard/lambda").iterdir())


def test_the_preview_role_previews_and_sees_drift(stack):
    stack.client("autoscaling").update_auto_scaling_group(
        AutoScalingGroupName=names.auto_scaling_group("lab", "windows-c7i.2xlarge-spot"), MaxSize=99
    )
    with as_role(stack, PREVIEW):
        told = stack.pulumi("preview", "--refresh", "--diff", *PACK)
    assert "maxSize" in told


def test_the_preview_role_reads_no_secret_and_changes_nothing(stack):
    stack.client("s3").put_object(Bucket=POOL_BUCKET, Key="logs/i-1.log")
    for service, operation, arguments in [
        ("secretsmanager", "get_secret_value", {"SecretId": names.secret("lab", "keys")}),
        ("lambda", "invoke", {"FunctionName": "flockyard-lab"}),
        ("s3", "get_object", {"Bucket": POOL_BUCKET, "Key": "logs/i-1.log"}),
        ("s3", "get_object", {"Bucket": POOL_BUCKET, "Key": "autoscaler/state.json"}),
        ("s3", "put_object", {"Bucket": POOL_BUCKET, "Key": "manifest.json"}),
        ("s3", "put_object", {"Bucket": STATE, "Key": ".pulumi/locks/a"}),
        ("ec2", "describe_instance_attribute", {"InstanceId": "i-1", "Attribute": "userData"}),
        ("ec2", "create_vpc", {"CidrBlock": "10.1.0.0/16"}),
    ]:
        assert not is_allowed(stack, PREVIEW, service, operation, **arguments), operation


def test_a_second_environment_adopts_the_provider_and_reaches_nothing_of_the_first(stack):
    bootstrap(stack, "lab-eu", "--config", "adoptProvider=true")
    iam, other = stack.client("iam"), names.deploy_role("lab-eu")
    (provider,) = iam.list_open_id_connect_providers()["OpenIDConnectProviderList"]
    (trusted,) = iam.get_role(RoleName=other)["Role"]["AssumeRolePolicyDocument"]["Statement"]
    assert trusted["Principal"] == {"Federated": provider["Arn"]}
    claims = trusted["Condition"]["StringEquals"]
    assert claims["token.actions.githubusercontent.com:ref"] == ["refs/heads/main"]
    key = {"KeyId": names.key_alias("lab-eu"), "Plaintext": b"x"}
    assert is_allowed(stack, other, "kms", "encrypt", **key)
    assert not is_allowed(stack, DEPLOY, "kms", "encrypt", **key)
    record = {"Message": b"x", "SigningAlgorithm": "ECDSA_SHA_256"}
    for role in (DEPLOY, PREVIEW, other):
        signs = is_allowed(
            stack, role, "kms", "sign", KeyId=names.release_key_alias("lab"), **record
        )
        assert signs == (role == DEPLOY)
    assert not is_allowed(stack, other, "s3", "list_objects_v2", Bucket=STATE)
    assert not is_allowed(stack, other, "lambda", "invoke", FunctionName="flockyard-lab")


def test_the_deploy_role_cannot_make_a_role_without_the_boundary_or_change_itself(stack):
    role = {"RoleName": "flockyard-lab_x", "AssumeRolePolicyDocument": "{}"}
    assert not is_allowed(stack, DEPLOY, "iam", "create_role", **role)
    own = {"RoleName": DEPLOY, "PolicyName": "flockyard"}
    assert not is_allowed(stack, DEPLOY, "iam", "delete_role_policy", **own)


def test_the_boundary_takes_nothing_from_the_pools_roles(stack):
    from flockyard.lab.aws.gateway.calls import Call, iam
    from flockyard.lab.aws.gateway.policies import allows

    granted = [
        (role.name, Call(action, resource))
        for role in iam().roles.values()
        if role.permissions_boundary_arn == boundary("lab")
        for document in role.policies.values()
        for statement in json.loads(document)["Statement"]
        for action in statement["Action"]
        for resource in statement["Resource"]
    ]
    assert len({name for name, _ in granted}) == 5
    assert [each for each in granted if not allows(*each)] == []


def test_the_deploy_role_changes_retires_and_destroys(stack):
    settings = {"aws": {"tags": {"Team": "a"}}, "network": {"layout": "outbound"}}
    change(stack.folder, release={"htcondor": "24.0"}, settings=settings)
    with as_role(stack, DEPLOY):
        stack.change("up", *PACK)
        assert any(each.ipv6 for each in stack.cloud.world().functions)
        stack.pulumi("state", "unprotect", "--all", "--yes")
        stack.change("destroy")
    assert not stack.cloud.world().functions
