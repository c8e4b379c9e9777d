"""What a cluster's machines are given. None of it holds a secret, or depends on a node count.

User data is fixed for a machine's life. The configuration goes to the running controller.
"""

import base64
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from flockyard.render.templates import Files, node_files, shell_variables, without_comments
from flockyard.spec.errors import UserError
from flockyard.spec.sites.cluster import (
    ADMIN,
    HUBS,
    LARGEST_USER_DATA,
    MOST_NODES,
    VOLUME,
    ClusterSettings,
    ClusterSpec,
)

FOLDER = "/opt/flockyard"
_HEALTH = "health.sh"
_UNITS = ("flockyard-cluster.service", "flockyard-accounts.service", "flockyard-accounts.timer")
_SYSTEM_FILES = {
    **{unit: f"/etc/systemd/system/{unit}" for unit in _UNITS},
    "sshd.conf": "/etc/ssh/sshd_config.d/10-flockyard.conf",
    "sudoers": "/etc/sudoers.d/flockyard",
}
# Slurm's manual says that jobs are lost when one of these changes, or that slurmd must restart.
_DELICATE = (
    "AuthType",
    "CredType",
    "SelectType",
    "SlurmctldPort",
    "SlurmdPort",
    "SlurmdSpoolDir",
    "SwitchType",
)
# They stand in for what Neutron and Cinder will give.
_CONTROLLER = "192.0.2.10"
_FACTS = ("192.0.2.11", "192.0.2.0/24", "VOLUME")


@dataclass(frozen=True)
class UserData:
    name: str
    spec: ClusterSpec
    settings: ClusterSettings

    @property
    def source(self) -> str:
        """What the volume in use was made from."""
        return self.settings.volume_history[-1]

    @without_comments()
    def controller(self, login: str, cidr: str, volume: str) -> str:
        """Its keys let Pulumi in, which then brings the configuration."""
        files = node_files("cluster", "format-if-new.sh", "start-slurm.sh")
        files |= {"admin-keys": _key_lines({ADMIN: self.settings.admin_keys}), "mounts": ""}
        facts = {"LOGIN": login, "CIDR": cidr, "VOLUME": volume, "SOURCE": self.source}
        return self._machine("controller", files, **facts)

    @without_comments()
    def configuration(self, controller: str) -> Files:
        users = self.settings.users
        keys = {ADMIN: self.settings.admin_keys} | {name: user.keys for name, user in users.items()}
        accounting = node_files("cluster", "slurmdbd.conf", "mariadb.cnf")
        published = {
            "slurm.conf": self.slurm_conf(controller),
            "cgroup.conf": self.cgroup_conf(),
            **(accounting if self.spec.has_own_accounting else dict.fromkeys(accounting, "")),
            "users": "".join(f"{name} {users[name].uid}\n" for name in sorted(users)),
            "keys": _key_lines(keys),
        }
        return {
            **node_files("cluster", "configure.sh"),
            "delicate": "".join(f"^{key}=\n" for key in _DELICATE),
            **{f"new/{name}": text for name, text in published.items()},
        }

    @without_comments()
    def login(self, controller: str) -> str:
        files = node_files("cluster", "guard.sh") | self._mounts()
        return self._machine("login", files, CONTROLLER=controller)

    @without_comments()
    def compute(self, partition: str, controller: str) -> str:
        declared = self.spec.partitions[partition]
        node = {"Feature": partition, "RealMemory": str(declared.job_memory_mb), **declared.node}
        if declared.flavor.gpus:
            node["Gres"] = f"gpu:{declared.flavor.gpus}"
        return self._machine(
            "compute",
            node_files("cluster", _HEALTH) | self._mounts(),
            CONTROLLER=controller,
            PARTITION=partition,
            FLAVOR=declared.flavor.edition,
            GPUS=declared.flavor.gpus,
            NODE=" ".join(_pairs(node)),
        )

    @cached_property
    def makeup(self) -> dict[str, dict[str, object]]:
        """All that replaces a machine when it changes: for the two roles, and each `compute-`.

        An image or a flavor counts by its name, so one that is made again replaces nothing.
        """
        spec, settings = self.spec, self.settings
        common = {
            "image": spec.image,
            "network": settings.subnet or settings.own_cidr,
            "volume": self.source,
            "boot volume": settings.boot_volume,
            "config drive": settings.config_drive,
        }
        keyless = replace(self, settings=settings.model_copy(update={"admin_keys": ()}))
        found: dict[str, dict[str, object]] = {
            "controller": {
                "user data": keyless.controller(*_FACTS),
                "flavor": spec.controller_flavor,
            },
            "login": {"user data": self.login(_CONTROLLER), "flavor": spec.login_flavor},
        }
        slurm = {key.lower(): value for key, value in spec.slurm.items()}
        for name, partition in spec.partitions.items():
            found[f"compute-{name}"] = {
                "user data": self.compute(name, _CONTROLLER),
                "flavor": (partition.flavor.edition, settings.create_flavors),
                "server group": settings.server_group,
                **{key: slurm[key.lower()] for key in _DELICATE if key.lower() in slurm},
            }
        return {role: inputs | common for role, inputs in found.items()}

    def editions(self) -> dict[str, str]:
        """A digest of each machine's makeup, by its part of the name, such as `main-1`."""
        digests = {
            role: hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()[:12]
            for role, inputs in self.makeup.items()
        }
        found = {role: digests[role] for role in HUBS}
        for partition in self.spec.partitions:
            found |= dict.fromkeys(
                self.settings.nodes_of(partition), digests[f"compute-{partition}"]
            )
        return found

    def slurm_conf(self, controller: str) -> str:
        accounting = {
            "AccountingStorageType": "accounting_storage/slurmdbd",
            "AccountingStorageHost": controller,
        }
        ours = _pairs(accounting) if self.spec.has_own_accounting else []
        lines = [
            f"ClusterName={self.name}",
            f"SlurmctldHost={self.name}-controller({controller})",
            f"StateSaveLocation={VOLUME}/state",
            f"MaxNodeCount={MOST_NODES}",
            *_overridden("slurm.conf", self.spec.slurm, *ours),
        ]
        for position, (name, partition) in enumerate(self.spec.partitions.items()):
            line = {"Nodes": f"{name}_nodes", "Default": "NO" if position else "YES"}
            # Or else a job that asks for no memory takes all of its node's.
            if not any(key.lower().startswith("defmemper") for key in partition.slurm):
                line["DefMemPerCPU"] = str(partition.job_memory_mb // partition.flavor.cores)
            lines.append(f"NodeSet={name}_nodes Feature={name}")
            lines.append(" ".join([f"PartitionName={name}", *_pairs(line | partition.slurm)]))
        return "\n".join(lines) + "\n"

    def cgroup_conf(self) -> str:
        return "\n".join(_overridden("cgroup.conf", self.spec.cgroup)) + "\n"

    def _mounts(self) -> Files:
        mounts = sorted(self.settings.mounts.items())
        return {"mounts": "".join(f"{at} {m.type} {m.options} {m.source}\n" for at, m in mounts)}

    def _machine(self, role: str, files: Files, **variables: object) -> str:
        own = node_files("cluster", "functions.sh", "boot.sh", "accounts.sh", f"{role}.sh") | files
        own["cluster.env"] = shell_variables({"CLUSTER": self.name, "ROLE": role, **variables})
        entries = [
            _entry(f"{FOLDER}/{name}", text) | ({"permissions": "0755"} if name == _HEALTH else {})
            for name, text in own.items()
        ]
        entries.append(_entry("/etc/ssh/sshd_not_to_be_run", ""))  # Until it has its lasting keys.
        for name, text in node_files("cluster", *_SYSTEM_FILES).items():
            entries.append(_entry(_SYSTEM_FILES[name], text))
        for number, script in enumerate(self.spec.setup):
            path = f"{FOLDER}/setup/{number:02}-{script.name}"
            entries.append(_entry(path, script.text) | {"permissions": "0700"})
        start = ["systemctl", "enable", "--now", "--no-block", _UNITS[0]]
        # Not compressed: another zlib gives other bytes, which would replace every machine.
        text = f"#cloud-config\n{json.dumps({'write_files': entries, 'runcmd': [start]})}\n"
        if len(text) > LARGEST_USER_DATA:
            raise UserError(
                f"cluster {self.name}: the {role} machine's user data has {len(text)} bytes, and "
                f"Nova takes {LARGEST_USER_DATA}: shorten `setup`, `admin_keys` or `mounts`"
            )
        return text


def cluster_files(name: str, spec: ClusterSpec, settings: ClusterSettings) -> Files:
    """For reading, with addresses that stand in for those that Neutron will give."""
    data, controller = UserData(name, spec, settings), _CONTROLLER
    return {
        **published(data),
        "controller.user-data": data.controller(*_FACTS),
        "login.user-data": data.login(controller),
        **{f"compute-{each}.user-data": data.compute(each, controller) for each in spec.partitions},
    }


def published(data: UserData) -> Files:
    """The files that change in place, for reading."""
    files = data.configuration(_CONTROLLER).items()
    return {path.removeprefix("new/"): text for path, text in files if "/" in path and text}


def _key_lines(keys: Mapping[str, tuple[str, ...]]) -> str:
    return "".join(f"{name} {key}\n" for name in sorted(keys) for key in keys[name])


def _entry(path: str, text: str) -> dict[str, str]:
    """Cloud-init reads our JSON as YAML, and the two differ beyond printable ASCII."""
    if text.isascii() and "\x7f" not in text:
        return {"path": path, "content": text}
    return {"path": path, "content": base64.b64encode(text.encode()).decode(), "encoding": "b64"}


def _pairs(values: Mapping[str, str]) -> list[str]:
    return [f'{key}="{text}"' if " " in text else f"{key}={text}" for key, text in values.items()]


def _overridden(file: str, values: Mapping[str, str], *more: str) -> list[str]:
    given = {key.lower() for key in values}
    defaults = [*node_files("cluster", file)[file].splitlines(), *more]
    kept = [line for line in defaults if line.partition("=")[0].lower() not in given]
    return [*kept, *_pairs(values)]
