"""Whichever components an environment names."""

import pulumi
from pulumi import ResourceOptions

from flockyard.spec.environment import Environment
from pulumi_flockyard.autoscaler import Autoscaler
from pulumi_flockyard.collector import Collector
from pulumi_flockyard.component import Component, Tags
from pulumi_flockyard.flocking import FlockingTarget
from pulumi_flockyard.network import Network
from pulumi_flockyard.workers import Workers


class Pool(Component):
    """The pool takes the environment's name. `tags` add to those of its settings."""

    def __init__(
        self,
        resource_name: str,
        *,
        environment: Environment,
        tags: Tags | None = None,
        opts: ResourceOptions | None = None,
    ) -> None:
        name, release, settings = environment.name, environment.release, environment.settings
        super().__init__("Pool", resource_name, {**settings.aws.tags, **(tags or {})}, opts)
        for warning in environment.warnings:
            pulumi.log.warn(warning, self)
        groups, boundary = settings.network.security_groups, settings.aws.permissions_boundary
        self.network = self._declare_network(environment)
        self.collector = Collector(
            name,
            network=self.network,
            htcondor=release.htcondor,
            spec=release.collector,
            policy=environment.pool.policy,
            intervals=settings.intervals,
            own_collector=settings.own_collector,
            security_groups=groups,
            permissions_boundary=boundary,
            tags=self._tags,
            opts=self._child(),
        )
        self.homes = {
            home: FlockingTarget(
                f"{name}_{home}",
                name=home,
                collector=self.collector,
                addresses=spec.addresses,
                tags=self._tags,
                opts=self._child(),
            )
            for home, spec in settings.homes.items()
        }
        self.workers = {
            kind: Workers(
                f"{name}_{kind}",
                name=kind,
                collector=self.collector,
                spec=spec,
                catalog=environment.catalog.instance_types,
                limit=environment.limit(kind),
                security_groups=groups,
                permissions_boundary=boundary,
                tags=self._tags,
                opts=self._child(),
            )
            for kind, spec in release.workers.items()
        }
        self.autoscaler = Autoscaler(
            name,
            collector=self.collector,
            workers=list(self.workers.values()),
            budget=settings.budget,
            alarm_emails=settings.alarms.email,
            service=settings.autoscaler == "service",
            security_groups=groups,
            permissions_boundary=boundary,
            tags=self._tags,
            opts=self._child(),
        )
        self.register_outputs({"collector_address": self.collector.address})

    def _declare_network(self, environment: Environment) -> Network:
        spec = environment.settings.network
        vpc = spec.vpc
        return Network(
            environment.name,
            layout=spec.layout,
            cidr=spec.cidr,
            zones=spec.zones,
            vpc_id=vpc.id if vpc else None,
            subnet_ids=vpc.subnets if vpc else None,
            collector_subnet_id=vpc.collector_subnet if vpc else None,
            vpn=spec.vpn,
            endpoints=environment.settings.autoscaler == "lambda" and (not vpc or vpc.endpoints),
            tags={**self._tags, "flockyard:pool": environment.name},
            opts=self._child(),
        )
