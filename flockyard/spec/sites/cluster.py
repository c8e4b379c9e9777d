"""A Slurm cluster on OpenStack."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from ipaddress import IPv4Address, IPv4Network
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from flockyard.spec.reading.finding import Finding
from flockyard.spec.reading.script import ScriptPath
from flockyard.spec.reading.values import (
    Cidr,
    Gibibytes,
    Line,
    Lower,
    Model,
    Name,
    OneOrMany,
    Path,
    Seconds,
    Several,
    matching,
    none_of,
)
from flockyard.spec.sites.flavor import Flavor, FlavorName

ADMIN = "admin"
SSH = ("ssh", "-oBatchMode=yes", "-oConnectTimeout=10", "-oStrictHostKeyChecking=accept-new")
DEFAULT_CIDR = "10.200.0.0/22"
MOST_NODES = 1000
VOLUME = "/srv/cluster"
BLANK = "blank"
HUBS = ("controller", "login")  # The machines that are not nodes.
LARGEST_USER_DATA = 65535 // 4 * 3  # Nova counts it in base64.
OWN_USER_DATA = 12 * 1024  # Set aside for our scripts.
# The network, the router, up to three DHCP agents, the broadcast, the controller and the login.
OTHER_ADDRESSES = 8
_OWN_KEYS = (
    "clustername slurmctldhost statesavelocation maxnodecount nodename nodeset partitionname "
    "nodes default feature features realmemory gres"
)
_SYSTEM_USERS = (ADMIN, "root", "slurm", "munge", "mysql", "nobody", "debian", "ubuntu")
_OWN_FOLDERS = ("/home", VOLUME, "/srv/login", "/etc", "/var/spool")


def _vacant(path: str) -> str:
    path = path.rstrip("/")
    for own in _OWN_FOLDERS:
        if f"{own}/".startswith(f"{path}/") or path.startswith(f"{own}/"):
            raise ValueError(f"the cluster needs {own} for itself: mount this elsewhere")
    return path


_AsText = BeforeValidator(lambda value: str(value) if type(value) is int else value)
SlurmKey = Annotated[
    str,
    matching(r"[A-Za-z]\w{0,63}", "name one of Slurm's settings"),
    none_of(_OWN_KEYS.split(), "Flockyard sets {} from the cluster's other keys: remove it"),
]
SlurmValue = Annotated[
    Line, _AsText, matching(r'[^"#\\]+', 'Slurm needs a value, and one without " # or \\')
]
Word = Annotated[str, _AsText, matching(r"[\w.,:=/@+-]{1,1000}", "write it with no space or quote")]
PublicKey = Annotated[
    Line,
    matching(
        r"(ssh|ecdsa|sk)-[\w@.-]+ AAAA[A-Za-z0-9+/]+=*( .*)?",
        "paste the one line of a public key, as in id_ed25519.pub",
    ),
]
PartitionName = Annotated[Name, none_of(["default"], "Slurm keeps the name `{}`: choose another")]
UserName = Annotated[
    str,
    matching(r"[a-z][a-z0-9_-]{0,31}", "use a-z, digits, _ and -, starting with a letter"),
    none_of(_SYSTEM_USERS, "the system has a user {} already: choose another name"),
]
VolumeSource = Annotated[
    str,
    Lower,
    matching(
        rf"{BLANK}|[0-9a-f]{{8}}(-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}",
        f"write `{BLANK}`, or the id of a snapshot, as `flockyard snapshot-volume` lists it",
    ),
]


class Partition(Model):
    flavor: Flavor
    slurm: dict[SlurmKey, SlurmValue] = {}  # For its line of slurm.conf.
    node: dict[SlurmKey, Word] = {}  # For each of its nodes' own lines.

    @property
    def job_memory_mb(self) -> int:
        """The rest is the system's. Slurm refuses a node that has less than it declares."""
        total = self.flavor.memory * 1024
        return total - max(1024, total // 25)


class ClusterSpec(Model):
    """What a release says of it. The first partition is the default."""

    image: Annotated[Line, Field(min_length=1)]
    controller_flavor: FlavorName
    login_flavor: FlavorName
    partitions: dict[PartitionName, Partition] = Field(min_length=1, max_length=20)
    slurm: dict[SlurmKey, SlurmValue] = {}
    cgroup: dict[SlurmKey, SlurmValue] = {}
    setup: Annotated[tuple[ScriptPath, ...], OneOrMany] = Field(default=(), max_length=20)

    @property
    def has_own_accounting(self) -> bool:
        """Whether the controller runs slurmdbd."""
        return "accountingstoragetype" not in map(str.lower, self.slurm)


class User(Model):
    uid: int = Field(ge=1001, le=60000)  # An image's own user has 1000, and Slurm has 64030.
    keys: Several[PublicKey] = ()


class Mount(Model):
    source: Annotated[Line, matching(r"[^-].*", "name what to mount, as server:/path")]
    type: Word = "nfs"
    options: Word = "defaults"


class ClusterSettings(Model):
    """What settings say of it."""

    cloud: Line | None = None
    external_network: Line | None = None
    cidr: Cidr | None = None
    dns: Several[IPv4Address] = Field(default=(), max_length=5)
    subnet: Line | None = None  # The id of an existing one.
    create_flavors: bool = False
    nodes: dict[Name, Annotated[int, Field(ge=0)]]
    ssh_from: Several[Cidr] = Field(min_length=1, max_length=50)
    admin_keys: Several[PublicKey] = Field(min_length=1)
    users: dict[UserName, User] = {}
    mounts: dict[Annotated[Path, AfterValidator(_vacant)], Mount] = Field(default={}, max_length=20)
    volume: Gibibytes = Field(default=100, ge=1)
    # What each of its volumes was made from. The last is in use, and the others are kept.
    volume_history: Several[VolumeSource] = Field(default=(BLANK,), min_length=1, max_length=20)
    boot_volume: Gibibytes | None = Field(default=None, ge=10)
    config_drive: bool = False
    key_pair: Annotated[Line, Field(min_length=1, max_length=255)] | None = None
    server_group: Annotated[
        Literal["soft-anti-affinity", "anti-affinity", "soft-affinity", "affinity", "none"], Lower
    ] = "soft-anti-affinity"
    batch: int | None = Field(default=None, ge=1)
    drain_timeout: Seconds = Field(default=24 * 3600, ge=1)
    boot_timeout: Seconds = Field(default=1200, ge=30)

    @property
    def has_own_router(self) -> bool:
        """If not, we cannot know from which address the cluster dials out."""
        return self.subnet is None

    @property
    def own_cidr(self) -> str:
        return self.cidr or DEFAULT_CIDR

    def nodes_of(self, partition: str) -> list[str]:
        """Their names, less the cluster's."""
        return [f"{partition}-{index + 1}" for index in range(self.nodes.get(partition, 0))]

    def batch_of(self, partition: str) -> int:
        return self.batch or max(1, self.nodes.get(partition, 0) // 10)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.subnet and (self.cidr or self.dns):
            raise ValueError("an existing `subnet` has its own: remove `cidr` and `dns`")
        if not (self.subnet or self.external_network):
            raise ValueError("give the cloud's `external_network`, or an existing `subnet`")
        for uid, count in Counter(user.uid for user in self.users.values()).items():
            if count > 1:
                raise ValueError(f"{count} `users` have the uid {uid}: give each its own")
        return self


def cluster_findings(
    specs: Mapping[str, ClusterSpec], settings: Mapping[str, ClusterSettings]
) -> Iterator[Finding]:
    for name in settings:
        if name not in specs:
            message = "release.yaml has no such cluster: add it there, or remove this"
            yield Finding("settings", ("clusters", name), message)
    for name, spec in specs.items():
        if name in settings:
            yield from _nodes(name, spec, settings[name])
            yield from _user_data(name, spec, settings[name])
        else:
            message = "settings.yaml does not say where this runs: add it to `clusters` there"
            yield Finding("release", ("clusters", name), message)


def _nodes(name: str, spec: ClusterSpec, settings: ClusterSettings) -> Iterator[Finding]:
    at, total = ("clusters", name, "nodes"), sum(settings.nodes.values())
    for partition in settings.nodes:
        if partition not in spec.partitions:
            message = f"the cluster has no such partition: use {', '.join(spec.partitions)}"
            yield Finding("settings", (*at, partition), message)
    room = max(0, IPv4Network(settings.own_cidr).num_addresses - OTHER_ADDRESSES)
    if total > MOST_NODES:
        yield Finding("settings", at, f"{total} nodes are too many: keep to {MOST_NODES}")
    elif settings.has_own_router and total > room:
        message = f"{settings.own_cidr} has room for {room} nodes, not {total}: widen `cidr`"
        yield Finding("settings", at, message)


def _user_data(name: str, spec: ClusterSpec, settings: ClusterSettings) -> Iterator[Finding]:
    """An estimate, which can name a file. Rendering makes the exact check."""
    scripts = sum(len(json.dumps(script.text)) for script in spec.setup)
    accounts = sum(len(key) + 10 for key in settings.admin_keys)
    if (excess := scripts + accounts + OWN_USER_DATA - LARGEST_USER_DATA) > 0:
        problem = f"the controller's user data would be about {excess} bytes over Nova's limit"
        if scripts > accounts:
            message = f"{problem}: move some of this into the image"
            yield Finding("release", ("clusters", name, "setup"), message)
        else:
            message = f"{problem}: use fewer keys, or shorter ones (ed25519)"
            yield Finding("settings", ("clusters", name, "admin_keys"), message)
