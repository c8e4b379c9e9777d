"""Whichever components an environment names."""

from dataclasses import dataclass
from typing import Any

import pulumi
from pulumi import Output

from flockyard.spec import prices
from flockyard.spec.capacity import collector_type
from flockyard.spec.environment import Environment
from flockyard.spec.release import COLLECTOR_DISK
from flockyard.spec.settings import Aws
from pulumi_flockyard.aws.autoscaler import Autoscaler
from pulumi_flockyard.aws.collector import Collector
from pulumi_flockyard.aws.flocking import FlockingTarget
from pulumi_flockyard.aws.network import Network, NetworkArgs, serves_ipv6
from pulumi_flockyard.aws.workers import Workers
from pulumi_flockyard.component import Component, ComponentArgs, Outputs
from pulumi_flockyard.openstack.slurm_cluster import SlurmCluster
from pulumi_flockyard.pilots import Pilots, firewall_addresses


@dataclass(frozen=True, kw_only=True)
class PoolArgs(ComponentArgs):
    environment: Environment

    def __post_init__(self) -> None:
        self.environment.check_deployable()


class Pool(Component[PoolArgs]):
    """The pool takes the environment's name. `tags` add to those of its settings.

    With no `aws` in the settings, `network`, `collector` and `autoscaler` are None.
    """

    Args = PoolArgs
    network: Network | None = None
    collector: Collector | None = None
    autoscaler: Autoscaler | None = None

    def _declare(self, name: str, args: PoolArgs) -> Outputs:
        environment = args.environment
        settings, aws = environment.settings, environment.settings.aws
        self._tags = {**(aws.tags if aws else {}), **self._tags}
        for warning in environment.warnings:
            pulumi.log.warn(warning, self)
        self.homes: dict[str, FlockingTarget] = {}
        self.workers: dict[str, Workers] = {}
        if aws:
            self._declare_cloud(aws)
        self.clusters = {
            name: SlurmCluster(
                f"{environment.name}_{name}",
                name=name,
                spec=spec,
                settings=settings.clusters[name],
                opts=self._child(),
            )
            for name, spec in environment.release.clusters.items()
        }
        self.sites = {name: self._declare_site(name) for name in settings.sites}
        if aws and self.collector:
            self.autoscaler = Autoscaler(
                environment.name,
                collector=self.collector,
                workers=list(self.workers.values()),
                pilots=list(self.sites.values()),
                budget=settings.budget,
                fixed_cost=_fixed_cost(environment, self.collector.network.args),
                cordons=settings.cordons,
                alarm_emails=settings.alarms.email,
                service=settings.autoscaler == "service",
                memory=settings.lambda_memory,
                **self._for_compute(aws),
            )
        self.address: Output[str | None] = Output.from_input(
            self.collector.address if self.collector else settings.own_collector
        )
        self.firewall_addresses = firewall_addresses(self.collector, list(self.sites.values()))
        """The ranges that a home's firewall must admit: the cloud's and the sites'."""
        return {"collector_address": self.address}

    def _declare_cloud(self, aws: Aws) -> None:
        environment = self.args.environment
        name, release, settings = environment.name, environment.release, environment.settings
        self.network = self._declare_network()
        self.collector = Collector(
            name,
            network=self.network,
            htcondor=release.htcondor,
            spec=release.collector,
            policy=environment.pool.policy,
            intervals=settings.intervals,
            own_collector=settings.own_collector,
            **self._for_compute(aws),
        )
        for home, declared in settings.homes.items():
            self.homes[home] = FlockingTarget(
                f"{name}_{home}",
                name=home,
                collector=self.collector,
                addresses=declared.addresses,
                **self._owned(),
            )
        for kind, spec in release.workers.items():
            self.workers[kind] = Workers(
                f"{name}_{kind}",
                name=kind,
                collector=self.collector,
                spec=spec,
                catalog=environment.catalog.instance_types,
                limit=environment.limit(kind),
                **self._for_compute(aws),
            )

    def _for_compute(self, aws: Aws) -> dict[str, Any]:
        groups = self.args.environment.settings.network.security_groups
        boundary = aws.permissions_boundary
        return {"security_groups": groups, "permissions_boundary": boundary, **self._owned()}

    def _declare_network(self) -> Network:
        environment = self.args.environment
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
            endpoints=_has_endpoints(environment),
            ipv6=_has_ipv6(environment),
            tags={**self._tags, "flockyard:pool": environment.name},
            opts=self._child(),
        )

    def _declare_site(self, name: str) -> Pilots[Any]:
        environment = self.args.environment
        managed, slurm = environment.sites[name], environment.sites[name].site.slurm
        component = next(c for c in Pilots.__subclasses__() if c.kind == managed.site.kind)
        on: dict[str, Any] = {}
        if slurm and slurm.cluster:
            on["cluster"] = self.clusters[slurm.cluster]
        return component(
            f"{environment.name}_{name}",
            name=name,
            collector=self.collector or environment.pool,
            site=managed.site,
            pilots=managed.pilots,
            limits=managed.limits,
            **on,
            **self._owned(),
        )


def _has_endpoints(environment: Environment) -> bool:
    vpc = environment.settings.network.vpc
    return environment.settings.autoscaler == "lambda" and (not vpc or vpc.endpoints)


def _has_ipv6(environment: Environment) -> bool:
    aws, network = environment.settings.aws, environment.settings.network
    is_wanted = network.ipv6 and network.layout == "outbound" and not network.vpc
    return bool(aws and is_wanted and _has_endpoints(environment) and serves_ipv6(aws.region))


def _fixed_cost(environment: Environment, network: NetworkArgs) -> prices.FixedCost:
    settings, is_ours = environment.settings, not environment.settings.own_collector
    size = collector_type(environment.release, environment.catalog)
    instance = (size.price("linux", "on-demand") if size else None) or 0
    return prices.fixed_cost(
        collector=is_ours * (instance + COLLECTOR_DISK * prices.DISK_PER_GIB_HOUR),
        addresses=(is_ours and not network.vpn) + network.has_nat,
        nat=network.has_nat,
        endpoints=len(network.paid_endpoints),
        secrets=2 + is_ours + len(settings.homes) + len(settings.sites),
        has_lambda=settings.autoscaler == "lambda",
    )
