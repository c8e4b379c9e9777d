"""The folder that a site's agent runs from."""

import hashlib
import json
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from flockyard.condor.versions import RELAYING, RELEASES, HTCondor, faulty_releases, series_with
from flockyard.render.releases import of_release, release_config
from flockyard.render.sites.pilot import pilot_files, predicted_pilot_ad
from flockyard.render.templates import Files, condor_config, shell_variables
from flockyard.spec import names, prices
from flockyard.spec.manifest import ManagedGroup, ManagedSite
from flockyard.spec.pool import PoolSpec

# Beyond its wait, what a pilot is given to join. The agent's word on a long wait comes sooner.
JOIN_SECONDS = 300
# Not in /tmp, where a pod's jobs may write.
POD_SCRATCH = "/flockyard"
_OF_PILOTS = {"burst_after", "burst_constraint", "jobs", "gpu_rules"}


def agent_files(
    pool: PoolSpec,
    collector: str,
    name: str,
    site: ManagedSite,
    options: Mapping[str, dict[str, Any]],
    *,
    token: str,
    logs: str,
    site_options: Mapping[str, Any] | None = None,
    interval: int | None = None,
) -> Files:
    """All but the token. `options` are the batch system's, by the name of the pilots."""
    domain, slurm = names.domain(pool.name), site.site.slurm
    settings = {
        "version": 1,
        "name": name,
        "domain": domain,
        "collector": collector,
        "key": domain if pool.own_collector else "",
        "interval": interval or pool.intervals.demand,
        "kit": kit_digest(pool, site),
        "provider": site.site.kind,
        "token": token,
        "logs": logs,
        "options": site_options or {},
        "groups": {
            group: {
                "max": site.limits[group].machines(pilots.cores),
                "wall_seconds": pilots.wall_time,
                "pending_seconds": pilots.pending,
                "options": options[group],
            }
            for group, pilots in site.pilots.items()
        },
    }
    variables = {
        "SITE": name,
        "DOMAIN": domain,
        "SERIES": ",".join(series_with(RELAYING) if pool.layout == "outbound" else RELEASES),
        "FAULTY": ",".join(faulty_releases()),
        "MAKERS_TARBALL": HTCondor(pool.htcondor).stem,
        "TARBALL": site.site.tarball or "",
        "SCRATCH": POD_SCRATCH if site.site.kubernetes else (slurm and slurm.scratch) or "",
    }
    package = files("flockyard")
    modules = [f"agent/{m.name}" for m in (package / "agent").iterdir() if m.name.endswith(".py")]
    modules += ["__init__.py", f"providers/{site.site.kind}/agent.py"]
    pilot = pilot_files(pool, collector, site)
    for group in site.pilots:
        pilot[f"pilot-{group}.conf"] += f"\n{release_config(pool, kit_digest(pool, site))}"
    return {
        "site.json": json.dumps(settings, indent=1) + "\n",
        "agent.conf": condor_config("agent", pool, collector=collector),
        "site.env": shell_variables(variables),
        **{f"flockyard/{path}": (package / path).read_text("utf-8") for path in sorted(modules)},
        **pilot,
    }


def kit_digest(pool: PoolSpec, site: ManagedSite) -> str:
    """Of what decides which jobs a pilot takes, and what it asks of its site."""
    shared = pool.policy.every_home_shares_files
    made_from = [
        pool.policy.model_dump(include=_OF_PILOTS, exclude_defaults=True),
        pool.htcondor,
        pool.intervals.demand,
        pool.intervals.update,
        site.model_dump(
            exclude={
                "limits": True,
                "site": {"addresses", "price_per_core_hour"},
                "pilots": {"__all__": {"overflow_after"}},
            },
            exclude_defaults=True,
        ),
        *["relayed"] * (pool.layout == "outbound"),
        *[shared] * (shared is not None),
    ]
    text = json.dumps(made_from, sort_keys=True)
    return hashlib.blake2s(text.encode(), digest_size=6).hexdigest()


def pilot_groups(pool: PoolSpec, name: str, site: ManagedSite) -> list[ManagedGroup]:
    kit = kit_digest(pool, site)
    groups = [
        ManagedGroup(
            name=group,
            workers=group,
            instance_type="pilot",
            market="on-demand",
            price_per_hour=round(site.site.price_per_core_hour * pilots.cores, 6),
            data_per_gb=prices.relayed_per_gb(pool),
            idle_seconds=pilots.idle,
            boot_seconds=pilots.pending + JOIN_SECONDS,
            machine=predicted_pilot_ad(pool, group, pilots),
            site=name,
            kit=kit,
            overflow_seconds=pilots.overflow_after,
        )
        for group, pilots in site.pilots.items()
    ]
    return [of_release(group, kit) for group in groups]
