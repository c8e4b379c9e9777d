"""What CI may do to one pool, and the most that the roles which it makes can ever do."""

from dataclasses import dataclass

from flockyard.providers.ec2.rights import SURVEYING, ending_strays
from flockyard.spec import names
from flockyard.spec.machines.images import LATEST_WINDOWS
from flockyard.spec.repository import Trust
from pulumi_flockyard.aws.autoscaler import INTERFACE_ACTIONS
from pulumi_flockyard.aws.dashboard import dashboard_name
from pulumi_flockyard.aws.machines import SESSION_MANAGER
from pulumi_flockyard.component import ROLE_PREFIX, Statement

POOL_TAG = "aws:ResourceTag/flockyard:pool"

# These take no narrower resource. `ec2:Describe*` would also show instances' user data and the
# keys of VPNs, and `autoscaling:Describe*` the user data of launch configurations.
LOOKING = {
    "autoscaling": "DescribeAutoScalingGroups DescribeScalingActivities",
    "cloudwatch": "DescribeAlarms",
    "ec2": """DescribeAddresses DescribeAddressesAttribute DescribeAvailabilityZones DescribeImages
        DescribeInstanceTypeOfferings DescribeInstanceTypes DescribeInternetGateways
        DescribeEgressOnlyInternetGateways DescribeLaunchTemplates DescribeNatGateways
        DescribeNetworkAcls DescribeNetworkInterfaces DescribePrefixLists DescribeRouteTables
        DescribeSecurityGroupRules DescribeSecurityGroups DescribeSubnets DescribeVpcAttribute
        DescribeVpcEndpoints DescribeVpcs GetSecurityGroupsForVpc""",
    "logs": "DescribeLogGroups",
}
# Of the pool's own resources. Pulumi's refresh reads every one.
READING = {
    "budgets": "ListTagsForResource ViewBudget",
    "cloudwatch": "GetDashboard ListTagsForResource",
    "iam": "Get* List*",
    "lambda": "Get* List*",
    "logs": "ListTagsForResource",
    "s3": "GetAccelerate* GetBucket* GetEncryption* GetLifecycle* GetReplication* List*",
    "scheduler": "GetSchedule",
    "secretsmanager": "DescribeSecret GetResourcePolicy",
    "sns": "Get* List*",
}
CHANGING = {
    "budgets": "ModifyBudget TagResource UntagResource",
    "autoscaling": """CreateAutoScalingGroup CreateOrUpdateTags DeleteAutoScalingGroup DeleteTags
        ResumeProcesses SetInstanceProtection SuspendProcesses UpdateAutoScalingGroup""",
    "cloudwatch": """DeleteAlarms DeleteDashboards PutDashboard PutMetricAlarm TagResource
        UntagResource""",
    "iam": """AddRoleToInstanceProfile CreateInstanceProfile CreatePolicy CreatePolicyVersion
        DeleteInstanceProfile DeletePolicy DeletePolicyVersion DeleteRole DeleteRolePolicy PassRole
        RemoveRoleFromInstanceProfile TagInstanceProfile TagPolicy TagRole UntagInstanceProfile
        UntagPolicy UntagRole UpdateAssumeRolePolicy""",
    "lambda": """CreateFunction DeleteFunction DeleteFunctionEventInvokeConfig InvokeFunction
        PutFunctionEventInvokeConfig TagResource UntagResource UpdateFunctionCode
        UpdateFunctionConfiguration UpdateFunctionEventInvokeConfig""",
    "logs": "CreateLogGroup DeleteLogGroup PutRetentionPolicy TagResource UntagResource",
    "s3": """CreateBucket DeleteBucket DeleteBucketPolicy PutBucketPolicy PutBucketTagging
        PutLifecycleConfiguration TagResource UntagResource""",
    "scheduler": "CreateSchedule DeleteSchedule UpdateSchedule",
    "secretsmanager": "CreateSecret DeleteSecret TagResource UntagResource",
    "sns": """CreateTopic DeleteTopic SetTopicAttributes Subscribe TagResource Unsubscribe
        UntagResource""",
}
# EC2's ARNs hold ids, not names. Auto Scaling wants its caller to be allowed RunInstances, and
# the interface that a Lambda leaves behind has no tag.
EC2_MAKING = """AllocateAddress CreateInternetGateway CreateLaunchTemplate CreateNatGateway
    CreateNetworkInterface CreateRouteTable CreateSecurityGroup CreateSubnet CreateVpc
    CreateVpcEndpoint CreateEgressOnlyInternetGateway DeleteNetworkInterface RunInstances"""
EC2_RULES = "AuthorizeSecurityGroupEgress AuthorizeSecurityGroupIngress"
EC2_CHANGING = f"""{EC2_RULES} AssociateAddress AssociateRouteTable AttachInternetGateway
    CreateLaunchTemplateVersion CreateRoute CreateTags DeleteInternetGateway DeleteLaunchTemplate
    DeleteNatGateway DeleteRoute DeleteRouteTable DeleteSecurityGroup DeleteSubnet DeleteTags
    DeleteVpc DeleteVpcEndpoints DetachInternetGateway DetachNetworkInterface DisassociateAddress
    DisassociateRouteTable ModifyLaunchTemplate ModifySecurityGroupRules ModifyVpcAttribute
    ReleaseAddress ReplaceRoute ReplaceRouteTableAssociation RevokeSecurityGroupEgress
    RevokeSecurityGroupIngress AssociateVpcCidrBlock DisassociateVpcCidrBlock
    DeleteEgressOnlyInternetGateway"""
# What is changed must be the pool's. What it is joined to may be in an adopted VPC.
EC2_JOINING = "ModifyNetworkInterfaceAttribute ModifyVpcEndpoint"
# All but signing, and the grants by which that could be handed to another.
KEY_KEEPING = """CancelKeyDeletion CreateAlias DeleteAlias Describe* Disable* Enable* Get* List*
    PutKeyPolicy ScheduleKeyDeletion TagResource UntagResource Update*"""


def _actions(service: str, words: str) -> list[str]:
    return [f"{service}:{word}" for word in words.split()]


def _allow(actions: list[str], resources: list[str], **condition: object) -> Statement:
    statement: Statement = {"Effect": "Allow", "Action": actions, "Resource": resources}
    return statement | ({"Condition": condition} if condition else {})


@dataclass(frozen=True)
class Rights:
    pool: str
    partition: str
    account: str
    region: str

    def preview(self, key: str, trusted: Trust) -> list[Statement]:
        """No write, not even a lock, with which a pull request could hold up every deployment."""
        declared = [
            f"{self._bucket}/{names.BUNDLES_PREFIX}*",
            f"{self._bucket}/{names.MANIFEST_KEY}",
        ]
        images = f"arn:{self.partition}:ssm:{self.region}::parameter{LATEST_WINDOWS}*"
        return [
            _allow([a for each in LOOKING.items() for a in _actions(*each)], ["*"]),
            # A refresh needs this. It shows every template's user data, so no pull request has it.
            _allow(
                ["ec2:DescribeLaunchTemplateVersions"],
                ["*"],
                StringEquals={f"{trusted.issuer}:sub": trusted.reviewed},
            ),
            self._on_own(READING),
            # EC2 resolves a launch template's image in its caller's name.
            _allow(["ssm:GetParameters"], [images]),
            _allow(["s3:GetObject", "s3:GetObjectTagging"], declared),
            _allow(["s3:ListBucket", "s3:GetObject"], [self._state, f"{self._state}/*"]),
            # With no stack file in the checkout, Pulumi encrypts a new data key for each run.
            _allow(["kms:Decrypt", "kms:Encrypt"], [key]),
        ]

    def deploy(self, key: str, boundary: str) -> list[Statement]:
        """What it may do beside a preview."""
        objects = "DeleteObject DeleteObjectTagging DeleteObjectVersion GetObject PutObject"
        services = ["autoscaling.amazonaws.com", "spot.amazonaws.com"]
        joined = [
            self._arn("ec2", f"{kind}/*") for kind in ("route-table", "security-group", "subnet")
        ]
        return [
            _allow(["s3:DeleteObject", "s3:PutObject"], [f"{self._state}/*"]),
            _allow(["kms:GenerateDataKey"], [key]),
            self._on_own(CHANGING),
            _allow(_actions("s3", f"{objects} PutObjectTagging"), [f"{self._bucket}/*"]),
            # Or it could make itself an administrator, and reach the account's other environments.
            _allow(
                _actions("iam", "CreateRole PutRolePermissionsBoundary PutRolePolicy"),
                self._iam("role"),
                StringEquals={"iam:PermissionsBoundary": boundary},
            ),
            _allow(
                ["iam:CreateServiceLinkedRole"],
                ["*"],
                StringEquals={"iam:AWSServiceName": services},
            ),
            _allow(_actions("ec2", EC2_MAKING), ["*"]),
            # EC2 asks this for an endpoint's private DNS. The zone is AWS's, and its id not known.
            _allow(
                ["route53:AssociateVPCWithHostedZone"],
                [f"arn:{self.partition}:route53:::hostedzone/*"],
            ),
            _allow(["ec2:CreateTags"], ["*"], Null={"ec2:CreateAction": "false"}),
            _allow(_actions("ec2", EC2_RULES), [self._arn("ec2", "security-group-rule/*")]),
            _allow(_actions("ec2", EC2_JOINING), joined),
            _allow(["ec2:AssociateVpcCidrBlock"], [self._arn("ec2", "ipv6pool-ec2/*")]),
            _allow(
                _actions("ec2", f"{EC2_CHANGING} {EC2_JOINING}"),
                ["*"],
                StringEquals={POOL_TAG: self.pool},
            ),
            self._not_another_pools(),
        ]

    def signing(self, key: str) -> list[Statement]:
        return [_allow(["kms:Sign"], [key])]

    def release_key(self) -> list[Statement]:
        """The key's own policy. KMS's default would let every administrator sign."""
        iam = f"arn:{self.partition}:iam::{self.account}"
        role = {"aws:PrincipalArn": f"{iam}:role/{names.deploy_role(self.pool)}"}
        statements = (
            _allow(_actions("kms", KEY_KEEPING), ["*"]),
            _allow(["kms:Sign"], ["*"], ArnEquals=role),
        )
        return [each | {"Principal": {"AWS": f"{iam}:root"}} for each in statements]

    def boundary(self) -> list[Statement]:
        """A ceiling grants nothing. It is wide within the pool, so that a release can grow."""
        services = ("autoscaling", "lambda", "logs", "s3", "secretsmanager")
        # A release can have its workers read any object or secret that is no pool's.
        flockyards = [
            f"arn:{self.partition}:s3:::{names.bucket('*', self.account, '*')}",
            f"arn:{self.partition}:s3:::{names.state_bucket('*', self.account)}",
            f"arn:{self.partition}:secretsmanager:*:*:secret:{names.secret('*', '*')}",
        ]
        anywhere = [*_actions("autoscaling", LOOKING["autoscaling"]), "secretsmanager:ListSecrets"]
        return [
            self._on_own(dict.fromkeys(services, "*")),
            _allow(["s3:*"], [f"{self._bucket}/*"]),
            _allow([*anywhere, *SURVEYING, *INTERFACE_ACTIONS, *SESSION_MANAGER], ["*"]),
            ending_strays(self.partition, self.region, self.account, self.pool),
            {
                "Effect": "Allow",
                "Action": ["s3:GetObject", "secretsmanager:GetSecretValue"],
                "NotResource": flockyards,
            },
        ]

    def _on_own(self, actions: dict[str, str]) -> Statement:
        pool, function = self.pool, names.function(self.pool)
        group = f"autoScalingGroup:*:autoScalingGroupName/{names.auto_scaling_group(pool, '*')}"
        collector = f"autoScalingGroup:*:autoScalingGroupName/flockyard-{pool}-collector-*"
        functions = function, f"{function}:*", f"{names.clock_function(pool)}*"
        own = {
            "autoscaling": [group, collector],
            "lambda": [f"function:{each}" for each in functions],
            "logs": [f"log-group:/aws/lambda/{each}" for each in functions],
            "scheduler": [f"schedule/default/flockyard-{pool}-tick-*"],
            "secretsmanager": [f"secret:{names.secret(pool, '*')}"],
            "sns": [f"flockyard-{pool}-alarms-*"],
        }
        arns = {name: [self._arn(name, each) for each in own[name]] for name in own} | {
            "cloudwatch": [
                self._arn("cloudwatch", f"alarm:flockyard-{pool}-*"),
                f"arn:{self.partition}:cloudwatch::{self.account}:dashboard/{dashboard_name(pool)}",
            ],
            "iam": self._iam("role", "instance-profile", "policy"),
            "s3": [self._bucket],
            "budgets": [f"arn:{self.partition}:budgets::{self.account}:budget/{function}"],
        }
        listed = [action for each in actions.items() for action in _actions(*each)]
        return _allow(listed, [arn for service in actions for arn in arns[service]])

    def _iam(self, *kinds: str) -> list[str]:
        """By part, since `flockyard-prod-*` would take in a pool named prod-eu."""
        parts = ("_", "-autoscaler", "-clock", "-collector", "-schedule")
        starts = [f"flockyard-{self.pool}{part}"[:ROLE_PREFIX] for part in parts]
        return [f"arn:{self.partition}:iam::{self.account}:{k}/{s}*" for k in kinds for s in starts]

    def _not_another_pools(self) -> Statement:
        condition = {"StringNotEquals": {POOL_TAG: self.pool}, "Null": {POOL_TAG: "false"}}
        actions = ["cloudwatch:*", *_actions("ec2", "Create* Delete* Modify* RunInstances")]
        return {"Effect": "Deny", "Action": actions, "Resource": "*", "Condition": condition}

    def _arn(self, service: str, resource: str) -> str:
        return f"arn:{self.partition}:{service}:{self.region}:{self.account}:{resource}"

    @property
    def _bucket(self) -> str:
        return f"arn:{self.partition}:s3:::{names.bucket(self.pool, self.account, self.region)}"

    @property
    def _state(self) -> str:
        return f"arn:{self.partition}:s3:::{names.state_bucket(self.pool, self.account)}"
