"""A Slurm cluster on OpenStack."""

import pulumi
from pulumi import Output, ResourceOptions

from flockyard.spec.cluster import ClusterSettings, ClusterSpec


class SlurmCluster(pulumi.ComponentResource):
    outgoing_address: Output[str]
    login_address: Output[str]

    def __init__(
        self,
        resource_name: str,
        *,
        spec: ClusterSpec,
        settings: ClusterSettings,
        name: str | None = None,
        opts: ResourceOptions | None = None,
    ) -> None:
        super().__init__("flockyard:index:SlurmCluster", resource_name, None, opts)
