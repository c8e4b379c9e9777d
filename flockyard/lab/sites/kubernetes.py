"""The lab's kubernetes."""

from flockyard.lab.client import Client
from flockyard.spec.environment import Environment


def fetch() -> None:
    """The only step that needs the network."""


def before_up(client: Client, environment: Environment) -> None:
    """What must be there for Pulumi."""


def after_up(client: Client, environment: Environment) -> None:
    """What follows from Pulumi's work."""


def join(client: Client, environment: Environment, site: str, kit: bytes) -> None:
    """`kit` is a tar archive of the folder `join-kit`."""
