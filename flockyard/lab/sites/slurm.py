"""The lab's Slurm. Pulumi makes its machines, through `openstack_provider`."""

from flockyard.lab.client import Client
from flockyard.lab.protocol import Exec
from flockyard.lab.sites.openstack_site import USER
from flockyard.lab.waiting import within
from flockyard.spec.environment import Environment
from flockyard.spec.errors import UserError


def fetch() -> None:
    """Slurm is in the lab's image."""


def before_up(client: Client, environment: Environment) -> None:
    for name, site in environment.settings.sites.items():
        if site.slurm and not site.slurm.cluster:
            raise UserError(f"The lab has no Slurm for {name}: name one of `clusters` there.")
    for name, cluster in environment.settings.clusters.items():
        if USER not in cluster.users:
            raise UserError(f"The lab works as the user {USER}: add it to the `users` of {name}.")


def after_up(client: Client, environment: Environment) -> None:
    """Pulumi has waited for the nodes that it made, but it may have made none."""
    for name in environment.settings.clusters:
        _wait_for_slurm(client, f"{name}-login")


def join(client: Client, environment: Environment, site: str, kit: bytes) -> None:
    """`kit` is a tar archive of the folder `join-kit`."""
    slurm = environment.settings.sites[site].slurm
    assert slurm is not None
    login, folder = f"{slurm.cluster}-login", f"/srv/login/{USER}"
    client.check(Exec(machine=login, command=("tar", "-x", "-C", folder)), kit)
    client.check(Exec(machine=login, command=("sh", f"{folder}/join-kit/install.sh")))


def _wait_for_slurm(client: Client, login: str) -> None:
    ready = Exec(machine=login, command=("test", "-e", "/run/flockyard-ready"), root=True)
    if not within(120, lambda: client.capture(ready).returncode == 0, every=1):
        raise UserError(f"{login} did not start. See `journalctl -u flockyard-cluster` there.")
    client.check(Exec(machine=login, command=("sinfo",), root=True))
