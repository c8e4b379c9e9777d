"""The join kit: what a home's administrator runs to join a pool, on Linux or on Windows."""

from collections.abc import Sequence
from importlib import import_module

from pydantic import TypeAdapter

from flockyard import __version__
from flockyard.condor import staying
from flockyard.condor.versions import HOME_FAULTY, HOME_MAJORS
from flockyard.render.features.assembly import joined
from flockyard.render.features.part import Machine
from flockyard.render.templates import Files, condor_config, node_files, shell_variables, template
from flockyard.render.timer import READER, TIMER
from flockyard.spec import names
from flockyard.spec.manifest import ManagedSite
from flockyard.spec.pool import PoolSpec
from flockyard.spec.reading.condor_values import new_syntax
from flockyard.spec.reading.values import check_name
from flockyard.spec.settings import Address

TOKEN_FILE = "token"
SCRIPTS = ("check", "install", "kit", "uninstall", *TIMER)
TEXTS = ("README.txt", "firewall-request.txt", "messages.txt")


def kit_files(
    pool: PoolSpec,
    home: str,
    collector: str,
    firewall_addresses: Sequence[str],
    sites: Sequence[str] = (),
) -> Files:
    """Everything but the token. No value in it needs quoting, in any of its three languages."""
    collector = TypeAdapter(Address).validate_python(collector)
    identity = names.home_identity(check_name(home))
    prefix = f"FLOCKYARD_{pool.name.upper().replace('-', '_')}"
    intervals = pool.intervals
    values = {
        "VERSION": 1,
        "KIT": __version__,
        "POOL": pool.name,
        "DOMAIN": names.domain(pool.name),
        "IDENTITY": identity,
        "COLLECTOR": collector,
        "LAYOUT": "vpn" if pool.vpn else pool.layout,
        "JOINS": "own-collector" if pool.own_collector else "flocking",
        "PREFIX": prefix,
        "OLDEST": HOME_MAJORS[0],
        "NEWEST": HOME_MAJORS[-1],
        "FAULTY": ",".join(HOME_FAULTY),
        "FRESH": 3 * max(intervals.update, intervals.demand, intervals.loop_when_empty) + 10,
    }
    if pool.own_collector:
        values["SITES"] = ",".join(map(check_name, sites))
    scripts = (*SCRIPTS, "mint") if pool.own_collector else SCRIPTS
    # A submit machine has the same features on either system.
    features = joined(Machine(pool, "submit", "linux", scripts_folder=f"$({prefix}_FOLDER)"))
    return {
        "kit.env": shell_variables(values),
        "home.conf": condor_config(
            "home",
            pool,
            collector=collector,
            identity=identity,
            prefix=prefix,
            sites=sites,
            features=features.config,
            shared_files=pool.policy.shared_files.get(home),
            # Unlike the rest of a configuration, EVALSET takes the newer syntax.
            paths=new_syntax(staying.paths_of_job(pool.policy.paths)),
        ),
        "network.conf": condor_config("home-network", pool),
        "expected.txt": _expected(pool, collector, identity, prefix),
        **node_files("home", *(f"{name}.{kind}" for name in scripts for kind in ("sh", "ps1"))),
        **features.scripts,
        **node_files("home", "why.cpf", *READER),
        **_texts(pool, home, collector, firewall_addresses),
    }


def site_kit(pool: PoolSpec, collector: str, name: str, site: ManagedSite) -> Files:
    """Everything but the token. A Slurm site's is made by `slurm_kit` of providers/slurm/kit.py."""
    kind = site.site.kind
    make = getattr(import_module(f"flockyard.providers.{kind}.kit"), f"{kind}_kit")
    return dict(make(pool, collector, name, site))


def _expected(pool: PoolSpec, collector: str, identity: str, prefix: str) -> str:
    """Knobs that the home's own files might override, each with a word that it must hold."""
    domain = names.domain(pool.name)
    words = {"SCHEDD_CRON_JOBLIST": prefix, "SEC_ENABLE_MATCH_PASSWORD_AUTHENTICATION": "true"}
    if pool.own_collector:
        words["ALLOW_READ"] = f"*@{domain}"
        words["ALLOW_ADVERTISE_STARTD"] = f"worker@{domain}"
        words["ALLOW_ADVERTISE_MASTER"] = f"autoscaler@{domain}"
        words["ALLOW_ADVERTISE_SCHEDD"] = f"{identity}@{domain}"
    else:
        words["FLOCK_COLLECTOR_HOSTS"] = words["FLOCK_NEGOTIATOR_HOSTS"] = collector
        words["SEC_ENABLE_REMOTE_ADMINISTRATION"] = "false"
    if pool.layout == "outbound":
        words["CCB_ADDRESS"] = collector
    return "".join(f"{knob} {word}\n" for knob, word in words.items())


def _texts(pool: PoolSpec, home: str, collector: str, firewall_addresses: Sequence[str]) -> Files:
    host, _, port = collector.partition(":")
    return {
        name.removesuffix(".j2"): template(text).render(
            pool=pool,
            home=home,
            host=host,
            collector_port=port or names.PORT,
            port=names.PORT,
            cloud=", ".join(firewall_addresses),
            oldest=HOME_MAJORS[0],
            newest=HOME_MAJORS[-1],
        )
        for name, text in node_files("home", *(f"{name}.j2" for name in TEXTS)).items()
    }
