"""A Slurm cluster on OpenStack."""

from collections.abc import Iterator, Mapping

from flockyard.spec.finding import Finding
from flockyard.spec.values import Line, Model


class ClusterSpec(Model):
    """What a release says of it."""


class ClusterSettings(Model):
    """What settings say of it."""

    cloud: Line | None = None


def cluster_findings(
    specs: Mapping[str, ClusterSpec], settings: Mapping[str, ClusterSettings]
) -> Iterator[Finding]:
    yield from ()
