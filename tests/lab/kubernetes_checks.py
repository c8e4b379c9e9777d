"""What only a real API server can tell, for a lab that is up with Kubernetes and has no pilot."""

import json
from types import SimpleNamespace

from flockyard.agent.site import Group
from flockyard.providers.kubernetes.agent import Kubernetes, Outdated, job_of, parsed
from flockyard.providers.kubernetes.kit import manifests
from flockyard.spec.manifest import ManagedSite
from flockyard.spec.pool import PoolSpec
from flockyard.spec.settings import Limit
from flockyard.spec.sites.pilots import PilotsSpec, Site
from tests.lab.harness import wait_for

NAMESPACE, NAME = "research", "flockyard-lab--pods-agent"
AGENT = f"--as=system:serviceaccount:{NAMESPACE}:{NAME}"
# The lab's own agent would cancel these checks' pilots, so they get a namespace with no agent.
SCRATCH = "checks"
VERSIONS = {
    "Deployment": "apps/v1",
    "PodDisruptionBudget": "policy/v1",
    **dict.fromkeys(("Role", "RoleBinding"), "rbac.authorization.k8s.io/v1"),
}


def kubectl(lab, arguments, body=None, namespace=NAMESPACE, check=True):
    command = f"kubectl --namespace={namespace} {arguments}"
    return lab.sh("kubernetes", command, check=check, stdin=json.dumps(body))


def the_agent_may_do_what_it_needs_and_no_more(lab):
    def rights(who, namespace):
        spec = {"namespace": namespace}
        review = {"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview"}
        path = "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews"
        answer = kubectl(lab, f"{who} create --raw={path} -f -", {**review, "spec": spec})
        rules = json.loads(answer)["status"]["resourceRules"]
        return {(v, r) for rule in rules for v in rule["verbs"] for r in rule["resources"]}

    everyones = rights("--as=system:serviceaccount:default:default", NAMESPACE)
    assert rights(AGENT, NAMESPACE) - everyones == {
        ("create", "jobs"),
        ("list", "jobs"),
        ("delete", "jobs"),
        ("list", "pods"),
        ("delete", "pods"),
        ("create", "secrets"),
    }
    assert rights(AGENT, "default") == everyones
    for refused in (
        "get secret flockyard-lab--pods-token",
        "get secrets",
        "get pods --all-namespaces",
    ):
        assert "Forbidden" in kubectl(lab, f"{AGENT} {refused}", check=False)
    assert kubectl(lab, f"{AGENT} auth can-i create pods --subresource=exec", check=False) == "no"
    # Nor had the user who deployed it any right outside the namespace.
    assert rights("--as=tenant", "default") <= everyones


def the_agent_sees_no_other_sites_pilots_in_its_namespace(lab):
    site = json.loads(kubectl(lab, f"get configmap {NAME} -o json"))["data"]["site.json"]
    options, group = (json.loads(site)[key] for key in ("options", "groups"))
    job = job_of(Group("pods", **group["pods"]), "pods-00000000001")
    job["spec"]["suspend"] = True
    job["metadata"]["labels"]["flockyard-site"] = "another--pods"
    kubectl(lab, "create -f -", {"apiVersion": "batch/v1", "kind": "Job", **job})

    def listed(options):
        provider = Kubernetes(SimpleNamespace(options=options), _as_agent(lab, NAMESPACE, NAME))
        return "pods-00000000001" in {pilot.name for pilot in provider.list()}

    assert (listed(options), listed({})) == (False, True)
    kubectl(lab, "delete job pods-00000000001")


def a_privileged_pod_and_one_over_the_quota_are_refused(lab):
    group = _scratch_site(lab, {})

    def answer(**changes):
        pod = _pod_of(job_of(group, "trial"))
        pod["spec"]["containers"][0] |= changes
        return kubectl(lab, "create --dry-run=server -f -", pod, SCRATCH, check=False)

    small = {"requests": {"cpu": "10m", "memory": "0"}}
    assert "created" in answer(resources=small)
    privileged = answer(resources=small, securityContext={"privileged": True})
    assert 'violates PodSecurity "restricted' in privileged
    assert "exceeded quota" in answer(resources={"requests": {"cpu": "999", "memory": "0"}})


def a_pilot_with_gpus_selectors_tolerations_and_priority_is_admitted(lab):
    priority = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "value": -10}
    kubectl(lab, "apply -f -", {**priority, "metadata": {"name": "low"}})
    group = _scratch_site(
        lab,
        {"priority_class": "low", "node_selector": {"a": "b"}, "tolerations": [{"key": "spot"}]},
        gpus=2,
        node_selector={"example.org/gpu": "large"},
        tolerations=[{"key": "gpu", "value": "yes", "effect": "NoSchedule"}],
    )
    Kubernetes(SimpleNamespace(groups={"trial": group}), _as_agent(lab)).check()
    pod = _pod_of(job_of(group, "trial"))
    spec = json.loads(kubectl(lab, "create --dry-run=server -o json -f -", pod, SCRATCH))["spec"]

    assert spec["priority"] == -10
    assert spec["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "2"
    assert {"a": "b", "example.org/gpu": "large"}.items() <= spec["nodeSelector"].items()
    assert {"spot", "gpu"} <= {each["key"] for each in spec["tolerations"]}


def with_the_role_edit_a_site_needs_an_account_that_was_given(lab):
    kubectl(lab, "create rolebinding editor --clusterrole=edit --user=editor")

    def refused(**settings):
        declared = _declared({"namespace": NAMESPACE, "create_namespace": False, **settings})
        trial = "--as=editor create --dry-run=server -f -"
        return {
            kind
            for kind in declared
            if "created" not in kubectl(lab, trial, _list_of(declared, [kind]), check=False)
        }

    assert refused() == {"Role", "RoleBinding"}
    assert refused(service_account="robot") == set()


def only_a_pilot_that_still_pends_is_cancelled(lab):
    group = _scratch_site(lab, {}, node_selector={"checks": "open"})
    provider = Kubernetes(SimpleNamespace(options={}), _as_agent(lab))

    def pending(name):
        provider.launch(group, name, "trap exit TERM; sleep 600 & wait")
        return wait_for(lambda: [pilot for pilot in provider.list() if "selector" in pilot.why])

    def states():
        return [pilot.state for pilot in provider.list()]

    provider.cancel(pending("trial-00000000001"))
    assert states() == []
    wait_for(lambda: not kubectl(lab, "get pods,secrets -o name", namespace=SCRATCH))

    [stale] = pending("trial-00000000002")
    kubectl(lab, "label node kubernetes checks=open")
    try:
        wait_for(lambda: states() == ["running"])
        provider.cancel([stale])
        assert states() == ["running"]
        assert "Terminating" not in kubectl(lab, "get pods", namespace=SCRATCH)
    finally:
        kubectl(lab, "label node kubernetes checks-")
        kubectl(lab, "delete jobs --all", namespace=SCRATCH)


def give_account(lab, name):
    """As a wary administrator would, with the rights that docs/kubernetes.md lists."""
    account = {"metadata": {"name": name}, "automountServiceAccountToken": False}
    kubectl(lab, "create -f -", {"apiVersion": "v1", "kind": "ServiceAccount", **account})
    rights = {"jobs": "create,list,delete", "pods": "list,delete", "secrets": "create"}
    for resource, verbs in rights.items():
        role = f"{name}-{resource}"
        kubectl(lab, f"create role {role} --resource={resource} --verb={verbs}")
        kubectl(lab, f"create rolebinding {role} --role={role} --serviceaccount={NAMESPACE}:{name}")


def _declared(settings, **pilots):
    spec = PilotsSpec(site="trial", cores=1, memory=1, disk=1, image="flockyard-lab:1", **pilots)
    site = ManagedSite(
        site=Site(kubernetes=settings), pilots={"trial": spec}, limits={"trial": Limit(max=2)}
    )
    return manifests(PoolSpec(name="lab", layout="inbound"), "", "trial", site)


def _list_of(declared, kinds):
    items = [{"apiVersion": VERSIONS.get(k, "v1"), "kind": k, **declared[k]} for k in kinds]
    return {"apiVersion": "v1", "kind": "List", "items": items}


def _scratch_site(lab, settings, **pilots):
    """Declares all of a site but its agent, and returns its pilots' group."""
    declared = _declared({**settings, "namespace": SCRATCH}, **pilots)
    kinds = "Namespace", "ResourceQuota", "ServiceAccount", "Role", "RoleBinding"
    kubectl(lab, "apply -f -", _list_of(declared, kinds), SCRATCH)
    hard = declared["ResourceQuota"]["spec"]["hard"].keys()
    quota = "get quota pilots -o jsonpath='{.status.used}'"
    wait_for(lambda: hard <= json.loads(kubectl(lab, quota, namespace=SCRATCH) or "{}").keys())
    groups = json.loads(declared["ConfigMap"]["data"]["site.json"])["groups"]
    return Group("trial", **groups["trial"])


def _as_agent(lab, namespace=SCRATCH, account="agent"):
    """The agent's `call_api`, through kubectl, since a test is not in a pod."""

    def call(method, path, body):
        verb = {"GET": "get", "POST": "create -f -", "DELETE": "delete -f -"}[method]
        raw = path.format(f"namespaces/{namespace}")
        who = f"--as=system:serviceaccount:{namespace}:{account}"
        answer = kubectl(lab, f"{who} {verb} --raw='{raw}'", body, check=False)
        if answer.startswith(("Error from server (Conflict)", "Error from server (NotFound)")):
            raise Outdated(answer)
        assert answer.startswith("{"), answer
        return parsed(answer.encode())

    return call


def _pod_of(job):
    spec = job["spec"]["template"]["spec"]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": spec}
