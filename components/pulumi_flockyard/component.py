"""What the components share: how they take arguments, and name, tag and own their resources."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypedDict, TypeVar

import pulumi
import pulumi_aws as aws
from pulumi import Input, InvokeOptions, Output, ResourceOptions

from flockyard.spec import names

Tags = Mapping[str, Input[str]]
Outputs = dict[str, Any]
Statement = dict[str, Any]
# IAM allows 64 characters, of which a prefix may take 38, with its last hyphen.
ROLE_PREFIX = 37


def allow(actions: list[str], resources: list[Input[str]]) -> Statement:
    return {"Effect": "Allow", "Action": actions, "Resource": resources}


def policy(statements: Input[list[Statement]]) -> Output[str]:
    return Output.json_dumps({"Version": "2012-10-17", "Statement": statements})


@dataclass(frozen=True, kw_only=True)
class ComponentArgs:
    tags: Tags | None = None

    def facts(self) -> dict[str, Any]:
        """What the policy pack reads of the component, before any child is made."""
        return {}


@dataclass(frozen=True, kw_only=True)
class ComputeArgs(ComponentArgs):
    security_groups: Sequence[Input[str]] = ()
    """They add to the component's own."""
    permissions_boundary: Input[str] | None = None


class _Owned(TypedDict):
    tags: dict[str, Input[str]]
    opts: ResourceOptions


A = TypeVar("A", bound=ComponentArgs)


class Component(pulumi.ComponentResource, Generic[A]):
    """Like Pulumi's own resources, it takes its `Args`, or their fields as keywords."""

    Args: type[A]

    def __init__(
        self,
        resource_name: str,
        args: A | None = None,
        opts: ResourceOptions | None = None,
        **fields: Any,
    ) -> None:
        kind = self.Args.__name__.removesuffix("Args")
        if not isinstance(args, self.Args | None):
            raise TypeError(f"{kind} takes {kind}Args, not {type(args).__name__}")
        self.args = replace(args, **fields) if args else self.Args(**fields)
        super().__init__(f"flockyard:index:{kind}", resource_name, self.args.facts(), opts)
        self._prefix = f"flockyard-{resource_name}"
        self._tags = dict(self.args.tags or {})
        self._lookup = InvokeOptions(parent=self)
        self.register_outputs(self._declare(resource_name, self.args))

    def _declare(self, name: str, args: A) -> Outputs:
        """Declare the children, and return the component's outputs."""
        raise NotImplementedError

    def _belong_to(self, pool: str) -> None:
        self._tags["flockyard:pool"] = pool

    def _named(self, part: str) -> str:
        return f"{self._prefix}-{part}"

    def _child(self, **options: Any) -> ResourceOptions:
        return ResourceOptions(parent=self, **options)

    def _owned(self, shown_as: str = "", **options: Any) -> _Owned:
        """The `tags` and `opts` of a child. The console shows `Name` for one that has no name."""
        name = {"Name": self._named(shown_as)} if shown_as else {}
        return {"tags": {**name, **self._tags}, "opts": self._child(**options)}

    def _retire_first(self, name: str, protected: Sequence[pulumi.Resource]) -> None:
        """Pulumi's refusal to destroy them advises `unprotect`, which kills their jobs.

        No program runs then, so the better advice is the name of what is listed just above it.
        """
        advice = f"{name}: to remove these, first run flockyard retire"
        options = self._child(depends_on=list(protected))
        pulumi.ComponentResource("flockyard:index:Note", advice, opts=options).register_outputs({})

    def _security_group(
        self, part: str, vpc_id: Input[str], **options: Any
    ) -> aws.ec2.SecurityGroup:
        """A group that admits nothing yet, and lets everything out."""
        group = aws.ec2.SecurityGroup(
            self._named(part),
            description=f"Flockyard {part}",
            vpc_id=vpc_id,
            **self._owned(part, **options),
        )
        self._let_out(f"{part}-out", group, cidr_ipv4="0.0.0.0/0")
        return group

    def _let_out(self, part: str, group: aws.ec2.SecurityGroup, **to: Any) -> pulumi.Resource:
        return aws.vpc.SecurityGroupEgressRule(
            self._named(part), security_group_id=group.id, ip_protocol="-1", **to, **self._owned()
        )

    def _admit(
        self,
        part: str,
        group: aws.ec2.SecurityGroup,
        source: Input[str] | aws.ec2.SecurityGroup,
        **options: Any,
    ) -> None:
        """Open HTCondor's one port to a range of addresses, or to another group."""
        peer: dict[str, Any] = {"cidr_ipv4": source}
        if isinstance(source, aws.ec2.SecurityGroup):
            peer = {"referenced_security_group_id": source.id}
        aws.vpc.SecurityGroupIngressRule(
            self._named(part),
            security_group_id=group.id,
            ip_protocol="tcp",
            from_port=names.PORT,
            to_port=names.PORT,
            **peer,
            **self._owned(**options),
        )

    def _role(
        self, part: str, service: str, document: Input[str], boundary: Input[str] | None
    ) -> tuple[aws.iam.Role, aws.iam.RolePolicy]:
        trust = {
            "Effect": "Allow",
            "Action": "sts:AssumeRole",
            "Principal": {"Service": f"{service}.amazonaws.com"},
        }
        role = aws.iam.Role(
            self._named(part),
            name_prefix=f"{self._named(part)[:ROLE_PREFIX]}-",
            assume_role_policy=policy([trust]),
            permissions_boundary=boundary,
            **self._owned(),
        )
        return role, aws.iam.RolePolicy(
            self._named(part), role=role.name, policy=document, opts=self._child()
        )

    def _insist_on_tls(self, part: str, bucket: aws.s3.Bucket) -> None:
        only_tls = {
            "Effect": "Deny",
            "Principal": "*",
            "Action": "s3:*",
            "Resource": [bucket.arn, Output.concat(bucket.arn, "/*")],
            "Condition": {"Bool": {"aws:SecureTransport": "false"}},
        }
        aws.s3.BucketPolicy(
            self._named(part), bucket=bucket.bucket, policy=policy([only_tls]), opts=self._child()
        )

    def _empty_secret(self, pool: str, holder: str) -> aws.secretsmanager.Secret:
        """The collector fills it, so that no key passes through Pulumi."""
        return aws.secretsmanager.Secret(
            self._named(f"secret-{holder}"),
            name=names.secret(pool, holder),
            # A secret that waits out a recovery window keeps its name from being used again.
            recovery_window_in_days=0,
            **self._owned(),
        )
