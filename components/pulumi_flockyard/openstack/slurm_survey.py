"""A look at what the cloud holds of a cluster, so that a change that must fail is never begun."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pulumi
from pulumi import InvokeOptions
from pulumi_openstack import identity, images

from flockyard.openstack import cloud, quotas
from flockyard.openstack.quotas import Size
from flockyard.render.sites.cluster import UserData
from flockyard.spec.errors import UserError
from flockyard.spec.sites.cluster import BLANK, HUBS

EDITION, SOURCE = "flockyard:edition", "flockyard:source"
"""Keys of a server's metadata."""


class Refusal(UserError, pulumi.RunError):
    """Pulumi prints it with no traceback."""


@dataclass(frozen=True)
class Survey:
    data: UserData
    servers: Mapping[str, Any] = field(default_factory=dict)
    is_known: bool = False

    @property
    def is_asleep(self) -> bool:
        return any(s.status in cloud.WAKING for part, s in self.servers.items() if part in HUBS)

    @property
    def creates_servers(self) -> bool:
        has = {part: each.metadata.get(EDITION) for part, each in self.servers.items()}
        return any(has.get(part) != edition for part, edition in self.data.editions().items())

    def image(self, lookup: InvokeOptions) -> str:
        """The newest of the name. One that was withdrawn matters only to a new server."""
        name = self.data.spec.image
        if found := images.get_image_ids(name=name, sort="created_at:desc", opts=lookup).ids:
            return found[0]
        problem = f"cluster {self.data.name}: the cloud has no image {name}"
        if self.creates_servers:
            raise Refusal(f"{problem}, so it can create no server: name another `image`")
        pulumi.warn(f"{problem} any more. Name another `image` before you replace a server.")
        return self.servers["controller"].image.get("id") or name

    def check_restore(self) -> None:
        controller, name = self.servers.get("controller"), self.data.name
        if not controller or controller.status != "ACTIVE":
            return
        if controller.metadata.get(SOURCE, BLANK) != self.data.source:
            raise Refusal(
                f"cluster {name}: another volume brings another queue, which ends the running "
                f"jobs. Once they may end, run `openstack server stop {controller.id}`, and "
                "then Pulumi again."
            )

    def tell_statuses(self) -> None:
        for part, server in self.servers.items():
            if server.status not in ("ACTIVE", "BUILD"):
                is_started = part in HUBS and server.status in cloud.WAKING
                what = "Pulumi starts it" if is_started else "Pulumi goes on without it"
                pulumi.warn(f"{server.name} is {server.status}. {what}.")


def survey(
    prefix: str, data: UserData, sizes: Mapping[str, Size], cloud_name: str, lookup: InvokeOptions
) -> Survey:
    """What cannot be read stops nothing, since Pulumi may have credentials that we have not."""
    settings, found = data.settings, Survey(data)
    scope = identity.get_auth_scope(name=prefix, opts=lookup)
    try:
        with cloud.connected(cloud_name, scope.region) as connection:
            if connection.current_project_id != scope.project_id:
                raise cloud.CloudError("the OS_ variables name another project than Pulumi's")
            ports = cloud.ports_of(connection, prefix)
            found = Survey(data, cloud.servers_of(connection, ports), is_known=True)
            found.check_restore()
            _check_key_pair(connection, found)
            wants = quotas.wanted(settings, sizes, list(data.spec.partitions))
            has = quotas.held(connection, prefix, ports, dict(found.servers))
            if short := list(quotas.shortfalls(settings, wants, has, quotas.quotas(connection))):
                listed = "".join(f"\n  {each}" for each in short)
                raise Refusal(f"cluster {data.name} does not fit the project's quotas:{listed}")
    except cloud.CloudError as error:
        pulumi.warn(f"cluster {data.name}: quotas and power states are unchecked: {error}")
    found.tell_statuses()
    return found


def _check_key_pair(connection: Any, found: Survey) -> None:
    name = found.data.settings.key_pair
    if not (name and found.creates_servers):
        return
    if name not in (each.name for each in connection.compute.keypairs()):
        raise Refusal(
            f"cluster {found.data.name}: your OpenStack user has no key pair {name}: "
            "create it, or correct `key_pair`"
        )
