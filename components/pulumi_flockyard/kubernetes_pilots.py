"""Pilots on a Kubernetes cluster."""

from collections.abc import Mapping

from pulumi import ResourceOptions

from flockyard.spec.pilots import PilotsSpec, Site
from flockyard.spec.pool import PoolSpec
from flockyard.spec.settings import Limit
from pulumi_flockyard.collector import Collector
from pulumi_flockyard.component import Tags
from pulumi_flockyard.pilots import Pilots


class KubernetesPilots(Pilots):
    def __init__(
        self,
        resource_name: str,
        *,
        collector: Collector | PoolSpec,
        site: Site,
        pilots: Mapping[str, PilotsSpec],
        limits: Mapping[str, Limit] | None = None,
        name: str | None = None,
        tags: Tags | None = None,
        opts: ResourceOptions | None = None,
    ) -> None:
        super().__init__(
            "KubernetesPilots", resource_name, name, collector, site, pilots, limits, tags, opts
        )
