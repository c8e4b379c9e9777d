"""The join kit of a Slurm site."""

from flockyard.render.site import agent_files
from flockyard.render.templates import Files
from flockyard.spec.manifest import ManagedSite
from flockyard.spec.pool import PoolSpec


def slurm_kit(pool: PoolSpec, collector: str, name: str, site: ManagedSite) -> Files:
    """All but the file `token`."""
    return agent_files(pool, collector, name, site, {group: {} for group in site.pilots})
