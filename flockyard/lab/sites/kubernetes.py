"""The lab's Kubernetes: a cluster of one machine, which every Kubernetes site shares."""

from ipaddress import ip_network
from pathlib import Path

from flockyard.lab import tools
from flockyard.lab.client import Client
from flockyard.lab.joining import unpack_kit
from flockyard.lab.protocol import Exec, SetSite, SiteMachine
from flockyard.spec.environment import Environment
from flockyard.spec.errors import UserError

MACHINE = "kubernetes"
FILES = Path(__file__).with_name("kubernetes_machine")
# For a site that declares no address, as with a collector of the home's own.
OUTSIDE = "192.0.2.161"


def fetch() -> None:
    """The only step that needs the network."""
    _mounts()


def before_up(client: Client, environment: Environment) -> None:
    """Returns once the cluster can run a pod."""
    sites = (site for site in environment.settings.sites.values() if site.kubernetes)
    outside = next((str(ip_network(s.addresses[0])[0]) for s in sites if s.addresses), OUTSIDE)
    machine = SiteMachine(
        id=MACHINE,
        name=MACHINE,
        hostname=MACHINE,
        address="172.30.0.10",
        cores=16,
        memory_mb=65536,
        user_data="#cloud-config\n{}\n",
        files={f"/etc/kubernetes/{file.name}": file.read_text() for file in FILES.iterdir()},
        mounts=_mounts(),
    )
    client.ask(SetSite(name=MACHINE, outside=outside, machines=(machine,)))
    if client.capture(on_machine("sh", "/etc/kubernetes/install.sh")).returncode:
        raise UserError(f"Kubernetes did not start. See {client.folder.logs / MACHINE}.")


def after_up(client: Client, environment: Environment) -> None:
    """The cluster's own controllers act on what Pulumi has applied."""


def join(client: Client, environment: Environment, site: str, kit: bytes) -> None:
    """`kit` is a tar archive of the folder `join-kit`."""
    unpack_kit(client, MACHINE, kit)
    client.check(on_machine("sh", "join-kit/install.sh"))


def on_machine(*command: str) -> Exec:
    return Exec(machine=MACHINE, command=command, root=True)


def _mounts() -> dict[str, str]:
    return {
        f"/opt/{tool.name}": str(tools.install(tool).parent)
        for tool in (tools.ETCD, tools.KUBERNETES)
    }
