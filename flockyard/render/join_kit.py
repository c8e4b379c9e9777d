"""The join kit: what a home's administrator runs to join a pool."""

from flockyard.render.templates import Files, condor_config, node_files, shell_variables
from flockyard.spec import names
from flockyard.spec.pool import PoolSpec

TOKEN_FILE = "token"


def kit_files(pool: PoolSpec, home: str, collector: str, firewall_addresses: list[str]) -> Files:
    """Everything but the token."""
    folder = f"/opt/flockyard/{pool.name}"
    cron = f"FLOCKYARD_{pool.name.upper().replace('-', '_')}"
    values = {
        "DOMAIN": names.domain(pool.name),
        "LAYOUT": pool.layout,
        "FOLDER": folder,
        "HOME_NETWORK": f"flockyard-{names.home_identity(home)}",
    }
    return {
        "kit.env": shell_variables(values),
        "home.conf": condor_config("home", pool, collector=collector, folder=folder, cron=cron),
        **node_files("home", "install.sh", "demand.sh"),
    }
