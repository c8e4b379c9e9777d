"""The supervisor's own network namespace, which joins every host to every other."""

import itertools
from collections.abc import Collection, Sequence
from dataclasses import replace
from importlib import resources
from pathlib import Path

import jinja2

from flockyard.lab.aws.world import World
from flockyard.lab.network.flows import flows, reachable_over_ipv6, reachable_services
from flockyard.lab.network.hosts import (
    IPV6_ADDRESSES,
    METADATA_ADDRESS,
    SERVICE_ADDRESSES,
    Host,
    ipv6_of,
)
from flockyard.lab.supervisor.programs import run, script

_RULESET = jinja2.Template(
    (resources.files("flockyard.lab.network") / "ruleset.nft.j2").read_text(),
    trim_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_numbers = itertools.count(1)


class Link:
    """A host's network namespace, wired to the router."""

    def __init__(self, scratch: Path, address: str) -> None:
        self._name = f"link{next(_numbers)}"
        self.namespace = scratch / self._name
        self.address = address
        run(script("link.sh", self.namespace, self._name, address))

    def add_ipv6(self) -> None:
        run(script("link-ipv6.sh", self.namespace, self._name, ipv6_of(self.address)))

    def remove(self) -> None:
        run(["ip", "link", "delete", self._name])
        run(["umount", "--lazy", str(self.namespace)])


class Router:
    def __init__(self) -> None:
        self._enforced: object = None
        for address in (METADATA_ADDRESS, *SERVICE_ADDRESSES.values(), *IPV6_ADDRESSES.values()):
            run(["ip", "address", "add", address, "dev", "lo"])

    def enforce(self, hosts: Sequence[Host], world: World, partitioned: Collection[str]) -> None:
        """Replace the firewall in one step. Connections that are open stay open, as in EC2."""
        wanted = (hosts, replace(world, instances=(), functions=(), schedules=()), partitioned)
        if wanted == self._enforced:
            return
        ruleset = _RULESET.render(
            hosts=hosts,
            flows=list(flows(hosts, world.rules)),
            services={
                host.address: [SERVICE_ADDRESSES[name] for name in reachable_services(host, world)]
                for host in hosts
            },
            over_ipv6={ipv6_of(e.address): reachable_over_ipv6(e, world.rules) for e in hosts},
            partitioned=partitioned,
            metadata=METADATA_ADDRESS,
        )
        run(["nft", "--file", "/dev/stdin"], ruleset)
        self._enforced = wanted
