"""What lets canaries run: their service on the collector, and their way past `burst_constraint`."""

from importlib.resources import files

from flockyard.render.templates import Files, as_shipped, node_files
from flockyard.render.timer import TIMER_ON_LINUX
from flockyard.spec import names
from flockyard.spec.pool import PoolSpec


def smoke_files() -> Files:
    package = files("flockyard") / "release" / "smoke"
    scripts = node_files("smoke", "canary.sub", "canary.sh", "canary.ps1")
    scripts |= node_files("home", *TIMER_ON_LINUX)
    return {
        **{f"smoke/{name}": text for name, text in scripts.items()},
        **{
            f"flockyard/release/smoke/{name}": as_shipped(name, (package / name).read_text("utf-8"))
            for name in ("schedd.py", "service.py")
        },
        **node_files("linux", "units/flockyard-smoke.service"),
    }


def canary(pool: PoolSpec) -> str:
    """A schedd itself sets a job's User and Owner, and lets no user change them."""
    if pool.own_collector:
        return f'TARGET.Owner =?= "{names.SMOKE_ACCOUNT}"'
    return f'TARGET.User =?= "{names.SMOKE_ACCOUNT}@{names.domain(pool.name)}"'


def allowed_attributes(pool: PoolSpec, name: str) -> dict[str, str]:
    rules = filter(None, (pool.policy.burst_constraint, pool.policy.gpu_rules.get(name)))
    if not (allowed := " && ".join(f"({rule})" for rule in rules)):
        return {"FlockyardAllowed": "true"}
    return {"FlockyardCanary": canary(pool), "FlockyardAllowed": f"FlockyardCanary || {allowed}"}
