"""The parts of a deployment, each with all that it is made from, and what a change does to them.

The files come from the functions that the components call. tests/release/diff/test_components.py
holds the other inputs to what the components declare.
"""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from flockyard.providers.kubernetes.kit import manifests, namespace_of
from flockyard.release.diff.report import Action, Effect
from flockyard.render.deployment import addresses
from flockyard.render.join_kit import kit_files, site_kit
from flockyard.render.machines.bundles import Bundle, collector_bundle, workers_bundle
from flockyard.render.plain import plain_files
from flockyard.render.sites.cluster import UserData, published
from flockyard.render.sites.pilot import pilot_files
from flockyard.spec.environment import Environment
from flockyard.spec.release import DEFAULT_IMAGES
from flockyard.spec.sites.cluster import HUBS


@dataclass(frozen=True)
class Part:
    kind: str
    name: str
    on_change: Action
    inputs: Mapping[str, object] = field(default_factory=dict)
    """Rendered files by their path, and other values by a word for them."""
    counts_as: int = 1
    release: str = ""
    """The digest by which the autoscaler tells which workers to drain."""


Parts = dict[tuple[str, str], Part]


def parts_of(environment: Environment | None) -> Parts:
    sources = (_in_aws, _homes, _sites, _clusters)
    found = [part for source in sources for part in source(environment)] if environment else []
    return {(part.kind, part.name): part for part in found}


def effects(before: Parts, after: Parts) -> Iterator[Effect]:
    for key, part in (after | before).items():
        old, new = before.get(key), after.get(key)
        was, now = (each.counts_as if each else 0 for each in (old, new))
        if old and new and was and now:
            names = {**new.inputs, **old.inputs}
            if because := tuple(n for n in names if old.inputs.get(n) != new.inputs.get(n)):
                yield Effect(
                    *key, part.on_change if old.release == new.release else "roll", because
                )
        if was != now:
            count = (f"from {was} to {now}",) if part.kind == "nodes" else ()
            yield Effect(*key, "create" if now > was else "remove", count)


def _in_aws(environment: Environment) -> Iterator[Part]:
    pool, release, settings = environment.pool, environment.release, environment.settings
    if not (aws := settings.aws):
        return
    network, place = settings.network, _collectors_place(environment)
    private, _, _ = addresses(environment)

    def made_from(bundle: Bundle) -> dict[str, object]:
        # Without the digests of its files, which would only repeat each change to those.
        empty = Bundle(bundle.name, bundle.os, bundle.boot_seconds, {})
        stub = empty.user_data(region=aws.region, bucket="", collector=private)
        files = {path: text for path, text in bundle.files.items() if "-release." not in path}
        return {**files, "user data": stub, "tags": aws.tags, "network": place}

    vpc = network.vpc
    yield Part("network", "", "replace", {"VPC": vpc.id if vpc else network.cidr})
    if not pool.own_collector:
        spec = release.collector
        inputs = made_from(collector_bundle(pool, spec))
        inputs |= {"image": spec.image, "instance type": spec.instance_type}
        yield Part("collector", "", "replace", inputs)
    for name, workers in release.workers.items():
        bundle = workers_bundle(pool, name, workers)
        inputs = made_from(bundle) | {"security groups": network.security_groups}
        inputs |= {"image": workers.image or DEFAULT_IMAGES[workers.os], "disk": workers.disk}
        yield Part("workers", name, "renew", inputs, release=bundle.release)
    for group in environment.groups:
        yield Part("group", group.name, "renew")


def _collectors_place(environment: Environment) -> str:
    """What decides its interface, and so its private address."""
    network = environment.settings.network
    return network.vpc.collector_subnet or network.vpc.subnets[0] if network.vpc else network.cidr


def _address(environment: Environment) -> dict[str, object]:
    """Through a VPN, a kit holds the private address, for which rendering has only a stand-in."""
    pool = environment.pool
    is_private = pool.vpn and not pool.own_collector
    return {"collector's address": _collectors_place(environment)} if is_private else {}


def _homes(environment: Environment) -> Iterator[Part]:
    pool, settings = environment.pool, environment.settings
    _, public, firewall = addresses(environment)
    for home in settings.homes if settings.aws or pool.own_collector else ():
        kit = kit_files(pool, home, public, firewall, list(settings.sites))
        yield Part("home", home, "new-kit", {**kit, **_address(environment)})
    folders: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for path, text in plain_files(pool).items():
        _, os, role, name = path.split("/", 3)
        folders[f"{os}/{role}"][name] = text
    for folder, files in folders.items():
        yield Part("plain", folder, "render", files)


def _sites(environment: Environment) -> Iterator[Part]:
    pool, (_, public, _) = environment.pool, addresses(environment)
    for name, site in environment.sites.items():
        if kubernetes := site.site.kubernetes:
            objects = manifests(pool, public, name, site)
            inputs = {kind: json.dumps(each) for kind, each in objects.items()}
            inputs |= pilot_files(pool, public, site)
            yield Part("site", name, "renew", {**inputs, **_address(environment)})
            place = {"name": namespace_of(pool, name, site), "context": kubernetes.context}
            if kubernetes.create_namespace:
                yield Part("namespace", name, "replace", place)
        else:
            kit = site_kit(pool, public, name, site)
            yield Part("site", name, "new-kit", {**kit, **_address(environment)})
        for pilots in site.pilots:
            yield Part("pilots", pilots, "renew", {"site": name})


def _clusters(environment: Environment) -> Iterator[Part]:
    for name, spec in environment.release.clusters.items():
        settings = environment.settings.clusters[name]
        data, cloud = UserData(name, spec, settings), {"cloud": settings.cloud}
        for role in HUBS:
            yield Part(role, name, "replace", data.makeup[role] | cloud)
        yield Part("slurm", name, "update", published(data))
        for partition in spec.partitions:
            inputs, count = data.makeup[f"compute-{partition}"], settings.nodes.get(partition, 0)
            yield Part("nodes", f"{name}.{partition}", "replace", inputs | cloud, count)
