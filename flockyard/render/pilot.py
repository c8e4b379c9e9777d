"""What a pilot runs, and what it advertises."""

from flockyard.render.templates import Files
from flockyard.spec.pilots import PilotsSpec
from flockyard.spec.pool import PoolSpec


def pilot_files(pool: PoolSpec, collector: str, pilots: dict[str, PilotsSpec]) -> Files:
    """pilot.sh, what it calls, and pilot-NAME.conf for each. No name has a folder in it."""
    return {}


def predicted_pilot_ad(pool: PoolSpec, name: str, pilots: PilotsSpec) -> str:
    return "[]"
