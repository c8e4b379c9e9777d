"""The folder that a site's agent runs from."""

import hashlib
import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from flockyard.render.pilot import pilot_files, predicted_pilot_ad
from flockyard.render.templates import Files
from flockyard.spec import names
from flockyard.spec.manifest import ManagedGroup, ManagedSite
from flockyard.spec.pool import PoolSpec


def agent_files(
    pool: PoolSpec,
    collector: str,
    name: str,
    site: ManagedSite,
    options: Mapping[str, dict[str, Any]],
) -> Files:
    """All but the file `token`. `options` are the back end's, by the name of the pilots."""
    domain = names.domain(pool.name)
    settings = {
        "version": 1,
        "name": name,
        "domain": domain,
        "collector": collector,
        "key": domain if pool.own_collector else "POOL",
        "interval": pool.intervals.demand,
        "kit": kit_digest(pool, site),
        "backend": "slurm" if site.site.slurm else "kubernetes",
        "groups": {
            group: {
                "cores": pilots.cores,
                "memory_mb": pilots.memory * 1024,
                "disk_mb": pilots.disk * 1024,
                "gpus": pilots.gpus,
                "wall_seconds": pilots.wall_time,
                "pending_seconds": pilots.pending,
                "max": site.limits[group].max,
                "options": options[group],
            }
            for group, pilots in site.pilots.items()
        },
    }
    modules = (each for each in files("flockyard.agent").iterdir() if each.name.endswith(".py"))
    return {
        "site.json": json.dumps(settings, indent=1) + "\n",
        "flockyard/__init__.py": '"""The site agent alone."""\n',
        **dict(sorted((f"flockyard/agent/{m.name}", m.read_text("utf-8")) for m in modules)),
        **pilot_files(pool, collector, site.pilots),
    }


def kit_digest(pool: PoolSpec, site: ManagedSite) -> str:
    made_from = site.model_dump_json(exclude={"site": {"addresses", "price_per_core_hour"}})
    return hashlib.blake2s((pool.model_dump_json() + made_from).encode(), digest_size=6).hexdigest()


def pilot_groups(pool: PoolSpec, name: str, site: ManagedSite) -> list[ManagedGroup]:
    return [
        ManagedGroup(
            name=group,
            workers=group,
            instance_type="pilot",
            market="on-demand",
            price_per_hour=round(site.site.price_per_core_hour * pilots.cores, 6),
            idle_seconds=pilots.idle,
            boot_seconds=pilots.pending,
            machine=predicted_pilot_ad(pool, group, pilots),
            site=name,
            kit=kit_digest(pool, site),
        )
        for group, pilots in site.pilots.items()
    ]
