"""A Kubernetes site: the manifests of its agent, its pilots' Job, and its join kit."""

import hashlib
import json
from typing import Any

from flockyard.condor.versions import HTCondor
from flockyard.render.sites.pilot import seconds_to_leave
from flockyard.render.sites.site import JOIN_SECONDS, POD_SCRATCH, agent_files
from flockyard.render.templates import Files, node_files, shell_variables
from flockyard.spec.manifest import ManagedSite
from flockyard.spec.pool import PoolSpec
from flockyard.spec.sites.kubernetes import KubernetesSite, Toleration
from flockyard.spec.sites.pilots import PilotsSpec

Object = dict[str, Any]

AGENT_MIB = 256
# Beside the jobs' disk: HTCondor's logs, and a tarball of it.
PILOT_OWN_GIB = 1
# More pilots than can run. `max` would not do, since pilots run on when it is lowered.
UNREACHABLE = 1_000_000
ARCHES = {"x86_64": "amd64", "arm64": "arm64"}
RULES = [
    {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["create", "list", "delete"]},
    {"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "delete"]},
    {"apiGroups": [""], "resources": ["secrets"], "verbs": ["create"]},
]


def namespace_of(pool: PoolSpec, name: str, site: ManagedSite) -> str:
    return _settings(site).namespace or f"flockyard-{pool.name}--{name}"


def kubernetes_kit(pool: PoolSpec, collector: str, name: str, site: ManagedSite) -> Files:
    """All but the token. The agent itself is in the manifests."""
    own = _Own(pool, name, site)
    variables = {"NAMESPACE": own.namespace, "AGENT": own.agent, "SECRET": own.token}
    return {"site.env": shell_variables(variables), **node_files("site/kubernetes", "install.sh")}


class _Own:
    """What tells a site's objects from others, in a namespace that may be shared."""

    def __init__(self, pool: PoolSpec, name: str, site: ManagedSite) -> None:
        self.namespace = namespace_of(pool, name, site)
        is_alone = _settings(site).create_namespace
        prefix = "" if is_alone else f"flockyard-{pool.name}--{name}-"
        self.agent, self.token, self.pilots = (prefix + n for n in ("agent", "token", "pilots"))
        self.labels = {} if is_alone else {"flockyard-site": f"{pool.name}--{name}"}

    def labelled(self, part: str) -> dict[str, str]:
        return {"app.kubernetes.io/name": f"flockyard-{part}", **self.labels}

    def named(self, name: str) -> Object:
        return {"metadata": {"name": name, "namespace": self.namespace}}


def manifests(pool: PoolSpec, collector: str, name: str, site: ManagedSite) -> dict[str, Object]:
    """By their kind. Only the ConfigMap's and the Deployment's depend on the collector."""
    own, settings = _Own(pool, name, site), _settings(site)
    jobs = {group: {"job": _job(pool, site, own, each)} for group, each in site.pilots.items()}
    shared = {"labels": own.labels}
    files = agent_files(
        pool, collector, name, site, jobs, token="/token/token", logs="/tmp", site_options=shared
    )
    agent = own.named(own.agent)
    return {
        **(_namespace(own, site) if settings.create_namespace else {}),
        **({} if settings.service_account else _account(own)),
        **({"PodDisruptionBudget": _budget(own)} if settings.disruption_budget else {}),
        "ConfigMap": {**agent, "data": {_key(path): text for path, text in files.items()}},
        "Deployment": {**agent, "spec": _deployment(pool, site, own, files)},
    }


def _namespace(own: _Own, site: ManagedSite) -> dict[str, Object]:
    restricted = {
        f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")
    }
    return {
        "Namespace": {"metadata": {"name": own.namespace, "labels": restricted}},
        "ResourceQuota": {**own.named(own.pilots), "spec": {"hard": _quota(site)}},
    }


def _account(own: _Own) -> dict[str, Object]:
    agent = own.named(own.agent)
    subject = {"kind": "ServiceAccount", **agent["metadata"]}
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": own.agent}
    return {
        "ServiceAccount": agent,
        "Role": {**agent, "rules": RULES},
        "RoleBinding": {**agent, "subjects": [subject], "roleRef": role},
    }


def _budget(own: _Own) -> Object:
    """No running pilot may be evicted. For the pods of Jobs, only a whole minimum can say so."""
    spec = {"minAvailable": UNREACHABLE, "selector": {"matchLabels": own.labelled("pilot")}}
    return {**own.named(own.pilots), "spec": spec}


def _deployment(pool: PoolSpec, site: ManagedSite, own: _Own, files: Files) -> Object:
    settings, labels = _settings(site), own.labelled("agent")
    memory = {"memory": f"{AGENT_MIB}Mi"}
    # The makers' image is for one architecture, and the cluster has at least the pilots'.
    arch = max((pilots.arch for pilots in site.pilots.values()), default="x86_64")
    container = {
        "name": "agent",
        "image": settings.agent_image or HTCondor(pool.htcondor).image(arch),
        "command": ["python3", "-m", "flockyard.agent", "serve", "."],
        "workingDir": "/agent",
        # A tenant's quota may admit no pod without both limits.
        "resources": {"requests": {"cpu": "100m", **memory}, "limits": {"cpu": "1", **memory}},
        "volumeMounts": _mounts(agent="/agent", token="/token", tmp="/tmp"),
    }
    items = [{"key": _key(path), "path": path} for path in files]
    volumes = [
        {"name": "agent", "configMap": {"name": own.agent, "items": items}},
        # The join kit brings it, after `pulumi up` has waited for this pod.
        {"name": "token", "secret": {"secretName": own.token, "optional": True}},
        {"name": "tmp", "emptyDir": {}},
    ]
    pod = _pod(settings, container, volumes)
    pod["serviceAccountName"] = settings.service_account or own.agent
    pod["automountServiceAccountToken"] = True  # An account that was given may say otherwise.
    if not settings.agent_image:
        pod["nodeSelector"]["kubernetes.io/arch"] = ARCHES[arch]
    digest = hashlib.sha256(json.dumps(files).encode()).hexdigest()
    return {
        "replicas": 1,
        "strategy": {"type": "Recreate"},  # Two agents would both carry out an order.
        "selector": {"matchLabels": labels},
        "template": {
            "metadata": {"labels": labels, "annotations": {"flockyard-files": digest}},
            "spec": pod,
        },
    }


def _job(pool: PoolSpec, site: ManagedSite, own: _Own, pilots: PilotsSpec) -> Object:
    """The agent adds its name, and the volume `pilot`."""
    settings = _settings(site)
    needs = {resource: str(amount) for resource, amount in _needs(settings, pilots).items()}
    container = {
        "name": "pilot",
        "image": pilots.image or HTCondor(pool.htcondor).image(pilots.arch),
        "command": ["sh", "/pilot/pilot.sh"],
        "resources": {"requests": needs, "limits": needs},
        "volumeMounts": _mounts(pilot="/pilot", tmp="/tmp", scratch=POD_SCRATCH),
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    pod = _pod(settings, container, [{"name": n, "emptyDir": {}} for n in ("tmp", "scratch")])
    pod["nodeSelector"] |= pilots.node_selector
    pod["nodeSelector"]["kubernetes.io/arch"] = ARCHES[pilots.arch]
    pod["tolerations"] += map(_toleration, pilots.tolerations)
    pod |= {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "terminationGracePeriodSeconds": seconds_to_leave(site.site, pilots) + 20,
        # For a pilot that hangs. It runs from before the image is pulled.
        "activeDeadlineSeconds": pilots.pending + JOIN_SECONDS + pilots.wall_time,
    }
    if settings.priority_class:
        pod["priorityClassName"] = settings.priority_class
    keep = {
        "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
        "karpenter.sh/do-not-disrupt": "true",
    }
    metadata = {"labels": own.labelled("pilot"), "annotations": keep}
    template = {"metadata": metadata, "spec": pod}
    return {"spec": {"backoffLimit": 0, "ttlSecondsAfterFinished": 300, "template": template}}


def _pod(settings: KubernetesSite, container: Object, volumes: list[Any]) -> Object:
    """As the `restricted` standard demands."""
    confined = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    user = {"runAsUser": settings.uid, "runAsGroup": settings.uid}
    return {
        "containers": [{**container, "securityContext": confined}],
        "volumes": volumes,
        "securityContext": {
            "runAsNonRoot": True,
            **({} if settings.uid == "assigned" else user),
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "enableServiceLinks": False,
        "nodeSelector": {"kubernetes.io/os": "linux", **settings.node_selector},
        "tolerations": [_toleration(each) for each in settings.tolerations],
        "imagePullSecrets": [{"name": name} for name in settings.pull_secrets],
    }


def _needs(settings: KubernetesSite, pilots: PilotsSpec) -> dict[str, int]:
    needs = {
        "cpu": pilots.cores,
        "memory": pilots.memory * 2**30,
        "ephemeral-storage": (pilots.disk + PILOT_OWN_GIB) * 2**30,
    }
    return needs | ({settings.gpu_resource: pilots.gpus} if pilots.gpus else {})


def _quota(site: ManagedSite) -> dict[str, str]:
    """Kubernetes itself holds the agent to its limits."""
    settings = _settings(site)
    total = {"cpu": 1, "memory": AGENT_MIB * 2**20, settings.gpu_resource: 0}
    pods = 1
    for group, pilots in site.pilots.items():
        most = site.limits[group].machines(pilots.cores)
        pods += most
        for resource, amount in _needs(settings, pilots).items():
            total[resource] = total.get(resource, 0) + amount * most
    return {"pods": str(pods), **{f"requests.{key}": str(n) for key, n in total.items()}}


def _mounts(**paths: str) -> list[Object]:
    return [{"name": name, "mountPath": path} for name, path in paths.items()]


def _toleration(toleration: Toleration) -> Object:
    operator = "Exists" if toleration.value is None else "Equal"
    return {**toleration.model_dump(exclude_none=True), "operator": operator}


def _key(path: str) -> str:
    return path.replace("/", ".")


def _settings(site: ManagedSite) -> KubernetesSite:
    return site.site.kubernetes or KubernetesSite()
