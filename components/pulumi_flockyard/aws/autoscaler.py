"""The autoscaler: its manifest, its Lambda and schedule, its alarms and dashboard."""

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import pulumi
import pulumi_aws as aws
from pulumi import Input, Output

from flockyard.render.lambda_zip import PYTHON, build_lambda_zip, clock_zip, lambda_zip_path
from flockyard.spec import names
from flockyard.spec.capacity import CLOCK_MEGABYTES, Size
from flockyard.spec.errors import UserError
from flockyard.spec.manifest import Manifest
from flockyard.spec.prices import HOURS_A_MONTH, FixedCost
from flockyard.spec.settings import Budget
from pulumi_flockyard.aws.alarms import alarms
from pulumi_flockyard.aws.autoscaler_rights import policy_document
from pulumi_flockyard.aws.collector import LOG_DAYS, Collector
from pulumi_flockyard.aws.dashboard import dashboard_body, dashboard_name
from pulumi_flockyard.aws.workers import Workers
from pulumi_flockyard.component import Component, ComputeArgs, Outputs, Statement, allow, policy
from pulumi_flockyard.pilots import Pilots, firewall_addresses

TIMEOUT_SECONDS = 120
MOST_BUDGET_EMAILS = 10
# Lambda itself uses the function's role to attach it to the VPC.
INTERFACE_ACTIONS = [
    "ec2:AssignPrivateIpAddresses",
    "ec2:CreateNetworkInterface",
    "ec2:DeleteNetworkInterface",
    "ec2:DescribeNetworkInterfaces",
    "ec2:DescribeSubnets",
    "ec2:UnassignPrivateIpAddresses",
]
# The function's code has this key set in its calls, and so gets none of those rights.
NOT_THE_CODE = {"Null": {"lambda:SourceFunctionArn": "true"}}


@dataclass(frozen=True, kw_only=True)
class AutoscalerArgs(ComputeArgs):
    collector: Collector
    workers: Sequence[Workers] = ()
    pilots: Sequence[Pilots[Any]] = ()
    budget: Budget | None = None
    fixed_cost: FixedCost | None = None
    """Of the collector, the network and the Lambda. `flockyard cost` shows it."""
    cordons: Mapping[str, str] | None = None
    alarm_emails: Sequence[str] = ()
    memory: int | None = None
    """The Lambda's, in MB. By default it follows from the limits."""
    service: bool = False
    """With it there is no Lambda: you run `flockyard autoscale` under `policy_arn`."""

    def facts(self) -> dict[str, Any]:
        unbudgeted = bool(self.workers) and not (self.budget and self.budget.is_set)
        return {"pool": self.collector.pool.name, "unbudgeted": unbudgeted}


class Autoscaler(Component[AutoscalerArgs]):
    Args = AutoscalerArgs
    alarm_topic: Output[str] | None = None
    policy_arn: Output[str] | None = None

    def _declare(self, name: str, args: AutoscalerArgs) -> Outputs:
        if args.collector.pool.own_collector and not args.service:
            raise UserError("a Lambda cannot reach your own collector: pass service=True")
        self._collector, self._boundary = args.collector, args.permissions_boundary
        self._belong_to(args.collector.pool.name)
        manifest = self._declare_manifest(args)
        rights = self._rights([g.name for w in args.workers for g in w.groups if g.cloud == "ec2"])
        if args.service:
            self.policy_arn = aws.iam.Policy(
                self._named("autoscaler"), policy=rights.apply(json.dumps), **self._owned()
            ).arn
        else:
            function = self._declare_function(rights, manifest)
            self._declare_schedule(self._declare_clock(function))
            self._declare_alarms(args.alarm_emails)
            self._declare_dashboard()
        if args.budget and args.budget.aws_alert:
            self._declare_aws_alert(args.budget.per_month, args.alarm_emails)
        return {"alarm_topic": self.alarm_topic, "policy_arn": self.policy_arn}

    def _declare_manifest(self, args: AutoscalerArgs) -> pulumi.Resource:
        collector, workers, pilots = args.collector, args.workers, args.pilots
        groups = [group for kind in workers for group in kind.groups]
        groups += [group for site in pilots for group in site.groups]
        limits = {kind.name: kind.limit for kind in workers}
        for name, limit in (pair for site in pilots for pair in site.managed.limits.items()):
            if name in limits:
                raise UserError(f"two kinds of workers or pilots are named {name}: rename one")
            limits[name] = limit
        self._size = Size.of(
            (limit, [g.machine.integer("Cpus") or 1 for g in groups if g.workers == name], False)
            for name, limit in limits.items()
        )
        addresses = Output.all(
            collector_private=collector.private_address,
            collector_public=collector.address,
            firewall_addresses=firewall_addresses(collector, pilots),
        )
        content = addresses.apply(
            lambda found: Manifest(
                version=1,
                pool=collector.pool,
                groups=tuple(groups),
                limits=limits,
                sites={site.name: site.managed for site in pilots},
                budget=args.budget or Budget(),
                fixed_cost=args.fixed_cost or FixedCost(),
                cordons=dict(args.cordons or {}),
                **found,
            ).model_dump_json(indent=1)
        )
        return aws.s3.BucketObjectv2(
            self._named("manifest"),
            bucket=collector.bucket.bucket,
            key=names.MANIFEST_KEY,
            content=content,
            content_type="application/json",
            opts=self._child(depends_on=list(workers)),
        )

    def _rights(self, groups: list[str]) -> Output[dict[str, Any]]:
        collector = self._collector
        place = Output.all(
            partition=collector.partition,
            region=collector.region,
            account=collector.account,
            bucket=collector.bucket.bucket,
        )
        return place.apply(
            lambda found: policy_document(pool=collector.pool.name, groups=groups, **found)
        )

    def _declare_code(self) -> aws.s3.BucketObjectv2:
        """The zip is given by its path. Pulumi would read an asset even in a preview."""
        path = lambda_zip_path() if pulumi.runtime.is_dry_run() else build_lambda_zip()
        return aws.s3.BucketObjectv2(
            self._named(f"code-{path.stem}"),
            bucket=self._collector.bucket.bucket,
            key=f"{names.BUNDLES_PREFIX}autoscaler/{path.name}",
            source=cast(pulumi.Asset, str(path)),
            # Its name tells its content. Its folder differs from one computer to the next.
            opts=self._child(ignore_changes=["source"]),
        )

    def _declare_function(
        self, rights: Output[dict[str, Any]], manifest: pulumi.Resource
    ) -> aws.lambda_.Function:
        collector = self._collector
        name = names.function(collector.pool.name)
        own_needs: list[Statement] = [
            self._logging("autoscaler", name),
            allow(INTERFACE_ACTIONS, ["*"]) | {"Condition": NOT_THE_CODE},
        ]
        document = policy(Output.all(rights["Statement"], own_needs).apply(lambda p: p[0] + p[1]))
        role, granted = self._role("autoscaler", "lambda", document, self._boundary)
        # Lambda needs the role to remove its interface, which holds this group until then.
        group = self._security_group("autoscaler", collector.network.vpc_id, depends_on=[granted])
        self._admit("workers-from-autoscaler", collector.workers_security_group, group)
        if collector.security_group and collector.pool.layout == "inbound":
            self._admit("collector-from-autoscaler", collector.security_group, group)
        variables: dict[str, Input[str]] = {"FLOCKYARD_BUCKET": collector.bucket.bucket}
        needed = [granted, manifest, collector.network]
        if ipv6 := collector.network.args.ipv6:
            needed.append(self._let_out("autoscaler-out-ipv6", group, cidr_ipv6="::/0"))
            # Secrets Manager's usual name has IPv6 addresses, and S3 has a free endpoint.
            variables |= {
                "FLOCKYARD_IPV6": "1",
                "AWS_ENDPOINT_URL_AUTO_SCALING": self._ipv6_url("autoscaling"),
                "AWS_ENDPOINT_URL_EC2": self._ipv6_url("ec2"),
            }
        code = self._declare_code()
        return aws.lambda_.Function(
            self._named("autoscaler"),
            name=name,
            s3_bucket=code.bucket,
            s3_key=code.key,
            handler="flockyard.autoscaler.handler.handle",
            runtime=f"python{PYTHON}",
            architectures=["x86_64"],
            memory_size=self.args.memory or self._size.lambda_megabytes,
            timeout=TIMEOUT_SECONDS,
            role=role.arn,
            environment={"variables": variables},
            vpc_config={
                "subnet_ids": [collector.network.lambda_subnet_id],
                "security_group_ids": [group.id, *self.args.security_groups],
                "ipv6_allowed_for_dual_stack": ipv6,
            },
            **self._owned(depends_on=needed),
        )

    def _ipv6_url(self, service: str) -> Output[str]:
        return Output.concat(f"https://{service}.", self._collector.region, ".api.aws")

    def _declare_clock(self, autoscaler: aws.lambda_.Function) -> aws.lambda_.Function:
        """It is outside the VPC, from where it could not invoke the autoscaler."""
        name, code = names.clock_function(self._collector.pool.name), clock_zip()
        rights = [self._logging("clock", name), allow(["lambda:InvokeFunction"], [autoscaler.arn])]
        role, granted = self._role("clock", "lambda", policy(rights), self._boundary)
        stored = aws.s3.BucketObjectv2(
            self._named(f"clock-{(digest := hashlib.sha256(code).hexdigest()[:32])}"),
            bucket=self._collector.bucket.bucket,
            key=f"{names.BUNDLES_PREFIX}clock/{digest}.zip",
            content_base64=base64.b64encode(code).decode(),
            opts=self._child(),
        )
        function = aws.lambda_.Function(
            self._named("clock"),
            name=name,
            s3_bucket=stored.bucket,
            s3_key=stored.key,
            handler="clock.handle",
            runtime=f"python{PYTHON}",
            architectures=["x86_64"],
            memory_size=CLOCK_MEGABYTES,
            timeout=TIMEOUT_SECONDS + 90,
            role=role.arn,
            environment={"variables": {"FLOCKYARD_FUNCTION": autoscaler.name}},
            **self._owned(depends_on=[granted]),
        )
        # A late or repeated tick is worth nothing: the next one is a minute away.
        aws.lambda_.FunctionEventInvokeConfig(
            self._named("clock"),
            function_name=function.name,
            maximum_retry_attempts=0,
            maximum_event_age_in_seconds=60,
            opts=self._child(),
        )
        return function

    def _logging(self, part: str, function: str) -> Statement:
        """Declares a function's log, and gives the right to write it."""
        logs = aws.cloudwatch.LogGroup(
            self._named(part),
            name=f"/aws/lambda/{function}",
            retention_in_days=LOG_DAYS,
            **self._owned(),
        )
        return allow(["logs:CreateLogStream", "logs:PutLogEvents"], [Output.concat(logs.arn, ":*")])

    def _declare_schedule(self, function: aws.lambda_.Function) -> None:
        document = policy([allow(["lambda:InvokeFunction"], [function.arn])])
        role, granted = self._role("schedule", "scheduler", document, self._boundary)
        aws.scheduler.Schedule(
            self._named("tick"),
            schedule_expression="rate(1 minute)",
            flexible_time_window={"mode": "OFF"},
            target={
                "arn": function.arn,
                "role_arn": role.arn,
                "input": json.dumps({"command": "tick"}),
                "retry_policy": {"maximum_retry_attempts": 0, "maximum_event_age_in_seconds": 60},
            },
            opts=self._child(depends_on=[granted]),
        )

    def _declare_aws_alert(self, per_month: float | None, emails: Sequence[str]) -> None:
        """It reads AWS's own bill, and mails from there, so no part of ours need work."""
        if not (per_month and 0 < len(emails) <= MOST_BUDGET_EMAILS):
            raise UserError(
                f"`aws_alert` needs a `per_month`, and 1 to {MOST_BUDGET_EMAILS} `alarm_emails`"
            )
        pool, fixed = self._collector.pool.name, self.args.fixed_cost or FixedCost()
        aws.budgets.Budget(
            self._named("budget"),
            name=names.function(pool),
            budget_type="COST",
            time_unit="MONTHLY",
            # The tag is on the collector and the network too.
            limit_amount=f"{per_month + HOURS_A_MONTH * fixed.per_hour:.2f}",
            limit_unit="USD",
            cost_filters=[{"name": "TagKeyValue", "values": [f"user:flockyard:pool${pool}"]}],
            # Credits would hide what is being spent.
            cost_types={"include_credit": False, "include_refund": False},
            notifications=[
                {
                    "notification_type": kind,
                    "comparison_operator": "GREATER_THAN",
                    "threshold": percent,
                    "threshold_type": "PERCENTAGE",
                    "subscriber_email_addresses": list(emails),
                }
                for kind, percent in (("FORECASTED", 100), ("ACTUAL", 80), ("ACTUAL", 100))
            ],
            tags=self._tags,
            opts=self._child(),
        )

    def _declare_dashboard(self) -> None:
        pool, region = self._collector.pool.name, Output.from_input(self._collector.region)
        aws.cloudwatch.Dashboard(
            self._named("dashboard"),
            dashboard_name=dashboard_name(pool),
            dashboard_body=region.apply(lambda found: json.dumps(dashboard_body(pool, found))),
            opts=self._child(),
        )

    def _declare_alarms(self, emails: Sequence[str]) -> None:
        pool = self._collector.pool
        topic = aws.sns.Topic(self._named("alarms"), **self._owned())
        self.alarm_topic = topic.arn
        for email in emails:
            aws.sns.TopicSubscription(
                self._named(email),
                topic=topic.arn,
                protocol="email",
                endpoint=email,
                opts=self._child(),
            )
        for alarm in alarms(pool.intervals, self.args.budget or Budget()):
            aws.cloudwatch.MetricAlarm(
                self._named(alarm.name),
                alarm_description=alarm.description,
                namespace=names.METRICS_NAMESPACE,
                metric_name=alarm.metric_name,
                dimensions={"Pool": pool.name},
                statistic=alarm.statistic,
                comparison_operator=alarm.comparison_operator,
                threshold=alarm.threshold,
                period=alarm.period,
                evaluation_periods=alarm.evaluation_periods,
                treat_missing_data=alarm.treat_missing_data,
                alarm_actions=[topic.arn],
                ok_actions=[topic.arn],
                **self._owned(),
            )
