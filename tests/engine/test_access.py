from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from botocore import UNSIGNED
from botocore.exceptions import ClientError

from flockyard.lab.aws.world import ACCOUNT, REGION

pytestmark = pytest.mark.slow

READ_OWN = {"Action": "s3:Get*", "Resource": "arn:aws:s3:::pool/own/*"}


@pytest.fixture
def s3(account):
    client = account.client("s3")
    client.create_bucket(Bucket="pool")
    for key in ("own/a b+é", "other/a"):
        client.put_object(Bucket="pool", Key=key, Body=b"0")
    return client


def code(call, **arguments):
    try:
        call(**arguments)
    except ClientError as error:
        return error.response["Error"]["Code"]
    return "allowed"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({}, "allowed"),
        ({"access_key": "AKIAUNKNOWN"}, "InvalidClientTokenId"),
        ({"secret_key": "wrong"}, "SignatureDoesNotMatch"),
        ({"token": None}, "SignatureDoesNotMatch"),
    ],
)
def test_only_whole_and_known_credentials_are_accepted(account, change, expected):
    sts = account.client("sts", replace(account.role(), **change))
    assert code(sts.get_caller_identity) == expected


def test_an_unsigned_request_is_refused(account, s3):
    assert code(account.client("s3", signature_version=UNSIGNED).list_buckets) == "AccessDenied"


def test_a_listener_serves_only_its_services(account):
    assert code(account.client("s3", services={"s3"}).list_buckets) == "allowed"
    assert code(account.client("ec2", services={"s3"}).describe_vpcs) == "NoEndpoint"


@pytest.mark.parametrize("style", ["path", "virtual"])
def test_a_role_reaches_only_its_own_keys_and_actions(account, s3, style):
    role = account.client("s3", account.role(READ_OWN), s3={"addressing_style": style})
    assert role.get_object(Bucket="pool", Key="own/a b+é")["Body"].read() == b"0"
    assert code(role.get_object, Bucket="pool", Key="other/a") == "AccessDenied"
    assert code(role.put_object, Bucket="pool", Key="own/b") == "AccessDenied"
    assert code(role.list_objects_v2, Bucket="pool") == "AccessDenied"


def test_only_a_role_that_may_list_learns_that_a_key_is_missing(account, s3):
    listing = {"Action": "s3:ListBucket", "Resource": "arn:aws:s3:::pool"}
    blind = account.client("s3", account.role(READ_OWN, name="blind"))
    lister = account.client("s3", account.role(READ_OWN, listing))
    assert code(blind.get_object, Bucket="pool", Key="own/none") == "AccessDenied"
    assert code(lister.get_object, Bucket="pool", Key="own/none") == "NoSuchKey"
    assert lister.list_objects_v2(Bucket="pool", Prefix="own/")["KeyCount"] == 1


def test_a_deny_and_a_boundary_each_beat_an_allow(account, s3):
    everything = {"Action": "*", "Resource": "*"}
    made = account.client("iam").create_policy(
        PolicyName="boundary", PolicyDocument=account.policy(READ_OWN)
    )
    bounded = account.role(everything, name="bounded", PermissionsBoundary=made["Policy"]["Arn"])
    deny = {"Effect": "Deny", "Action": "s3:*", "NotResource": READ_OWN["Resource"]}
    for credentials in (bounded, account.role(everything, deny)):
        role = account.client("s3", credentials)
        assert code(role.get_object, Bucket="pool", Key="own/a b+é") == "allowed"
        assert code(role.get_object, Bucket="pool", Key="other/a") == "AccessDenied"


def test_a_policy_managed_by_aws_counts(account):
    ec2 = account.client("ec2", account.role())
    assert code(ec2.describe_vpcs) == "UnauthorizedOperation"
    account.client("iam").attach_role_policy(
        RoleName="role", PolicyArn="arn:aws:iam::aws:policy/AmazonEC2ReadOnlyAccess"
    )
    assert code(ec2.describe_vpcs) == "allowed"


def test_a_role_reads_only_its_own_secret_by_name_or_arn(account):
    create = account.client("secretsmanager").create_secret
    own, other = (create(Name=name, SecretString="x")["ARN"] for name in ("own", "other"))
    credentials = account.role({"Action": "secretsmanager:GetSecretValue", "Resource": own})
    read = account.client("secretsmanager", credentials).get_secret_value
    assert {code(read, SecretId=name) for name in ("own", own)} == {"allowed"}
    assert {code(read, SecretId=name) for name in ("other", other)} == {"AccessDeniedException"}


def test_a_role_changes_only_its_own_groups(account):
    account.group(DesiredCapacity=1)
    account.group("others", DesiredCapacity=1)
    own, other = account.running()
    arn = f"arn:aws:autoscaling:{REGION}:{ACCOUNT}:autoScalingGroup:*:autoScalingGroupName/workers"
    role = account.client("autoscaling", account.role({"Action": "autoscaling:*", "Resource": arn}))
    terminate = role.terminate_instance_in_auto_scaling_group
    outcomes = [
        code(terminate, InstanceId=instance, ShouldDecrementDesiredCapacity=True)
        for instance in (own, other, "i-0123456789abcdef0")
    ]
    assert outcomes == ["allowed", "AccessDenied", "ValidationError"]
    resize = role.set_desired_capacity
    assert code(resize, AutoScalingGroupName="workers", DesiredCapacity=1) == "allowed"
    assert code(resize, AutoScalingGroupName="others", DesiredCapacity=2) == "AccessDenied"
    assert code(role.describe_auto_scaling_groups) == "AccessDenied"  # it needs Resource: "*"


def test_one_of_many_conditional_writers_wins(s3):
    etag = s3.head_object(Bucket="pool", Key="other/a")["ETag"]
    for condition in ({"Key": "other/a", "IfMatch": etag}, {"Key": "new", "IfNoneMatch": "*"}):
        with ThreadPoolExecutor(16) as pool:
            writes = [
                pool.submit(code, s3.put_object, Bucket="pool", Body=bytes(n + 10**6), **condition)
                for n in range(16)
            ]
        assert sorted(write.result() for write in writes) == ["PreconditionFailed"] * 15 + [
            "allowed"
        ]
