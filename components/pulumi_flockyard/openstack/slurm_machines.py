"""A cluster's machines.

A change reaches the controller, the login machine, the configuration, and then the nodes.
"""

from functools import partial
from typing import Any

import pulumi
import pulumi_openstack as openstack
from pulumi import Input, InvokeOptions, Output, ResourceOptions
from pulumi_openstack import blockstorage, compute, networking

from flockyard.openstack.quotas import Size, volume_part
from flockyard.render.sites.cluster import UserData
from flockyard.spec.errors import UserError
from flockyard.spec.sites.cluster import BLANK, HUBS
from flockyard.spec.sites.flavor import Flavor
from pulumi_flockyard.openstack.slurm_config import ClusterConfig
from pulumi_flockyard.openstack.slurm_network import ClusterNetwork, address
from pulumi_flockyard.openstack.slurm_survey import EDITION, SOURCE, survey
from pulumi_flockyard.slurm_guard import NodeGuard, ServerGuard

DEFAULT_DISK = 40
# Only a new server gets these: Pulumi ignores no input of a replacement. What should replace a
# server is in its edition. Nova would rebuild or resize in place, which no guard would hear of.
_FIXED_AT_BOOT = ["imageId", "blockDevices", "flavorId", "keyPair"]


class ClusterMachines:
    def __init__(self, parent: pulumi.Resource, prefix: str, data: UserData) -> None:
        self._parent, self._prefix, self._data = parent, prefix, data
        spec, settings = data.spec, data.settings
        self._provider = (
            openstack.Provider(prefix, cloud=settings.cloud, opts=ResourceOptions(parent=parent))
            if settings.cloud
            else None
        )
        self._cloud = settings.cloud or pulumi.Config("openstack").get("cloud") or ""
        self._lookup = InvokeOptions(parent=parent, provider=self._provider)
        self._editions = data.editions()
        # First, so that what would fail half way stops the run before anything changes.
        hubs = self._find_flavor(spec.controller_flavor), self._find_flavor(spec.login_flavor)
        found = survey(prefix, data, self._sizes(hubs), self._cloud, self._lookup)
        self._image = found.image(self._lookup)
        self._created: dict[str, Output[str]] = {}
        flavors = {name: self._flavor(each.flavor) for name, each in spec.partitions.items()}

        self.network = ClusterNetwork(prefix, settings, self._child, self._lookup)
        self._access: dict[str, Input[object]] = {
            "login": self.network.login_address,
            "alias": self.network.login.id,
            "cloud": self._cloud,
            "boot_timeout": settings.boot_timeout,
        }
        controller, attached = self._declare_controller(hubs[0].id)
        login = self._declare_login(hubs[1].id, after=attached)
        config = self._declare_config([controller, login], found.is_asleep)
        # With no node to drain or to take out of a restored Slurm, new ones may boot meanwhile.
        is_new = found.is_known and not found.servers and data.source == BLANK
        for partition, flavor in flavors.items():
            self._declare_partition(partition, flavor, login if is_new else config, config)

    def _child(self, **options: Any) -> ResourceOptions:
        return ResourceOptions(parent=self._parent, provider=self._provider, **options)

    def _sizes(self, hubs: tuple[compute.GetFlavorResult, ...]) -> dict[str, Size]:
        sizes = {
            part: Size(int(flavor.vcpus or 0), int(flavor.ram or 0))
            for part, flavor in zip(HUBS, hubs, strict=True)
        }
        for name, partition in self._data.spec.partitions.items():
            size = Size(partition.flavor.cores, partition.flavor.memory * 1024)
            sizes |= dict.fromkeys(self._data.settings.nodes_of(name), size)
        return sizes

    def _declare_volume(self, source: str) -> blockstorage.Volume:
        part, is_in_use = volume_part(source), source == self._data.source
        return blockstorage.Volume(
            f"{self._prefix}-{part}" if part else self._prefix,
            size=self._data.settings.volume,
            snapshot_id=part or None,
            enable_online_resize=True,
            opts=self._child(protect=True, ignore_changes=[] if is_in_use else ["size"]),
        )

    def _declare_controller(self, flavor: str) -> tuple[compute.Instance, pulumi.Resource]:
        network = self.network
        *_, volume = map(self._declare_volume, self._data.settings.volume_history)
        facts = Output.all(address(network.login), network.cidr, volume.id)
        controller = self._instance(
            "controller",
            network.controller,
            flavor,
            facts.apply(lambda known: self._data.controller(*known)),
            after=network.ready,
            facts={SOURCE: self._data.source, "flockyard:serves": facts.apply(" ".join)},
        )
        return controller, compute.VolumeAttach(
            self._prefix,
            instance_id=controller.id,
            volume_id=volume.id,
            # Nova detaches it from a deleted server. Pulumi would do so while it is mounted.
            opts=self._child(retain_on_delete=True),
        )

    def _declare_login(self, flavor: str, after: pulumi.Resource) -> compute.Instance:
        user_data = address(self.network.controller).apply(self._data.login)
        return self._instance("login", self.network.login, flavor, user_data, after=[after])

    def _declare_config(self, hubs: list[compute.Instance], is_asleep: bool) -> pulumi.Resource:
        owned = ResourceOptions(parent=self._parent)
        for part, server in zip(HUBS, hubs, strict=True):
            guarded = {"instance": server.id, "cloud": self._cloud}
            ServerGuard(f"{self._prefix}-{part}", guarded, owned)
        controller = address(self.network.controller)
        properties = {
            "name": self._data.name,
            "controller": controller,
            "files": controller.apply(self._data.configuration),
            "servers": [server.id for server in hubs],
            "asleep": is_asleep,
        }
        return ClusterConfig(self._prefix, self._access | properties, owned)

    def _declare_partition(
        self, partition: str, flavor: Input[str], after: pulumi.Resource, config: pulumi.Resource
    ) -> None:
        settings = self._data.settings
        user_data = address(self.network.controller).apply(partial(self._data.compute, partition))
        hints, batch = self._hints(partition), settings.batch_of(partition)
        guards: list[pulumi.Resource] = []
        for index, part in enumerate(settings.nodes_of(partition)):
            turn = after if index < batch else guards[index - batch]
            node = self._instance(part, self.network.port(part), flavor, user_data, [turn], hints)
            properties = {
                "node": f"{self._data.name}-{part}",
                "instance": node.id,
                "drain_timeout": settings.drain_timeout,
            }
            owned = ResourceOptions(parent=self._parent, depends_on=[config])
            guards.append(NodeGuard(f"{self._prefix}-{part}", self._access | properties, owned))

    def _instance(
        self,
        part: str,
        port: networking.Port,
        flavor: Input[str],
        user_data: Input[str],
        after: list[pulumi.Resource],
        hints: list[compute.InstanceSchedulerHintArgs] | None = None,
        facts: dict[str, Input[str]] | None = None,
    ) -> compute.Instance:
        """`facts` are for a server whose user data may change without replacing it."""
        settings, root = self._data.settings, self._data.settings.boot_volume
        metadata = {"flockyard:cluster": self._data.name, EDITION: self._editions[part]}
        return compute.Instance(
            f"{self._prefix}-{part}",
            name=f"{self._data.name}-{part}",  # Also its host name, and its name in Slurm.
            image_id=None if root else self._image,
            block_devices=[self._root_volume(root)] if root else None,
            flavor_id=flavor,
            networks=[compute.InstanceNetworkArgs(port=port.id)],
            user_data=user_data,
            config_drive=settings.config_drive or None,
            key_pair=settings.key_pair,
            scheduler_hints=hints,
            metadata={**metadata, **(facts or {})},
            stop_before_destroy=True,
            opts=self._child(
                depends_on=after,
                delete_before_replace=True,
                replace_on_changes=["metadata"],
                ignore_changes=[*_FIXED_AT_BOOT, *(["userData"] if facts else [])],
            ),
        )

    def _root_volume(self, size: int) -> compute.InstanceBlockDeviceArgs:
        return compute.InstanceBlockDeviceArgs(
            source_type="image",
            uuid=self._image,
            destination_type="volume",
            volume_size=size,
            boot_index=0,
            delete_on_termination=True,
        )

    def _hints(self, partition: str) -> list[compute.InstanceSchedulerHintArgs] | None:
        policy = self._data.settings.server_group
        if policy == "none":
            return None
        group = compute.ServerGroup(
            f"{self._prefix}-{partition}", policies=policy, opts=self._child()
        )
        return [compute.InstanceSchedulerHintArgs(group=group.id)]

    def _flavor(self, flavor: Flavor) -> Input[str]:
        if not self._data.settings.create_flavors:
            return _verified(flavor, self._find_flavor(flavor.name))
        # A changed flavor is a new one, so that the old lasts until its last node has drained.
        name = f"{self._prefix}-{flavor.edition}"
        if name not in self._created:
            self._created[name] = compute.Flavor(
                name,
                name=name,
                vcpus=flavor.cores,
                ram=flavor.memory * 1024,
                disk=flavor.disk or DEFAULT_DISK,
                is_public=True,
                extra_specs=flavor.extra_specs,
                opts=self._child(),
            ).id
        return self._created[name]

    def _find_flavor(self, name: str) -> compute.GetFlavorResult:
        return compute.get_flavor(name=name, opts=self._lookup)


def _verified(flavor: Flavor, found: compute.GetFlavorResult) -> str:
    size = (int(found.vcpus or 0), int(found.ram or 0), int(found.disk or 0))
    if differences := flavor.differences(*size, dict(found.extra_specs or {})):
        raise UserError(
            f"the cloud's flavor {flavor.name} is not as declared: {'; '.join(differences)}. "
            "Correct the declaration, or set `create_flavors: true`."
        )
    return found.id
