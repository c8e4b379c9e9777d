"""The join kit of a Kubernetes site."""

from flockyard.render.templates import Files
from flockyard.spec.manifest import ManagedSite
from flockyard.spec.pool import PoolSpec


def kubernetes_kit(pool: PoolSpec, collector: str, name: str, site: ManagedSite) -> Files:
    """All but the file `token`."""
    return {}
