"""One queue over a Slurm cluster, a Kubernetes cluster and EC2."""

import base64
import json
import re
import time
from collections import Counter

import pytest
from ruamel.yaml import YAML

from tests.environments import ROOT, change
from tests.lab import kubernetes_checks
from tests.lab.harness import COMPLETED, wait_for
from tests.lab.kubernetes_checks import NAMESPACE, kubectl

SITES = ("campus", "pods")
LOGIN, NODE = "campus-login", "campus-main-1"
# Only one such job fits a pilot, or a worker of the cheaper type.
WHOLE = {"request_cpus": 2, "lasting": True}
NOT_IN_A_POD = 'TARGET.FlockyardSite =!= "pods"'


@pytest.fixture(scope="module")
def lab(new_lab):
    slurm = YAML().load(ROOT / "environments/lab/with/slurm.yaml")
    lab = new_lab(parts=("newest", "slurm", "kubernetes"), **slurm)
    lab.up(settings={"sites": {"campus": {"slurm": {"poll": "4s"}}}})
    wait_for(lambda: all(group["available"] for group in lab.status()["groups"]))
    return lab


@pytest.fixture(autouse=True)
def mended(lab):
    yield
    lab.fault("heal", "autoscaler")
    lab.sh("home", "condor_rm -all", check=False)


def batch_jobs(lab, states="all"):
    return lab.sh(LOGIN, f"squeue --noheader --states={states} --format=%T").split()


def billed(lab, accounting_group):
    """The rows of the cost report for that group's jobs, by where they ran."""
    by = "--by", "accounting-group,home,group", "--since", "2h"
    return {
        row["names"]["group"]: row
        for row in json.loads(lab.flockyard("cost", "lab", *by, "--json").stdout)["rows"]
        if (row["names"]["accounting_group"], row["names"]["home"]) == (accounting_group, "office")
    }


def test_the_free_sites_fill_first_the_rest_runs_on_ec2_and_all_return_to_zero(lab):
    script = 'echo "$(id -u) $LAB_IMAGE"'
    free = [lab.submit(script, accounting_group="free", **WHOLE) for _ in range(2)]
    assert {job.wait_until_running() for job in free} == {NODE, "kubernetes"}
    assert [each for each in lab.client.describe().machines if each.role == "worker"] == []

    paid = lab.submit(**WHOLE)
    assert paid.wait_until_running() == lab.workers()[0].name
    assert {job.finish() for job in free} == {"2000", "1000680000 pilot"}
    paid.finish()
    lab.wait_until_empty()
    wait_for(lambda: lab.status()["machines"] == [])
    assert batch_jobs(lab) == ["COMPLETED"]
    assert lab.sh(NODE, "ls /tmp | grep -c flockyard; pgrep -c condor_", check=False) == "0\n0"

    def runs():
        return {site: row["runs"] for site, row in billed(lab, "free").items()}

    wait_for(lambda: runs() == dict.fromkeys(SITES, 1))


def test_nothing_can_dial_a_site(lab):
    sites = [each for each in lab.client.describe().live if each.role == "site"]
    assert {each.public_address for each in sites} == {None}
    controller = next(each.address for each in sites if each.name == "campus-controller")
    dial = f"python3 -c 'import socket; socket.create_connection((\"{controller}\", 6817), 2)'"
    assert lab.sh(LOGIN, dial) == ""
    assert "timed out" in lab.sh("home", dial, check=False)


def test_only_the_autoscalers_token_can_write_an_order(lab):
    def order_with(holder):
        secret = lab.aws("secretsmanager").get_secret_value(SecretId=f"flockyard/lab/{holder}")
        now = int(time.time() * 1000)
        order = {"site": "campus", "group": "campus", "as_of": now, "expires": now + 60_000}
        text = json.dumps({**order, "launch": 1, "cancel": [], "version": 1})
        ad = 'MyType = "FlockyardOrder"\nName = "campus.campus.lab.flockyard"\nSite = "campus"\n'
        ad += 'AuthenticatedIdentity = "autoscaler@lab.flockyard"\n'
        ad += f'Message = "{base64.b64encode(text.encode()).decode()}"\n'
        token = re.search(r"eyJ[\w.-]+", secret["SecretString"])[0]
        lab.sh(LOGIN, "mkdir -p stolen && umask 077 && cat >stolen/token", stdin=token)
        knobs = "CONDOR_CONFIG=/srv/login/pilots/join-kit/agent.conf FLOCKYARD_TOKENS=stolen"
        lab.sh(LOGIN, f"{knobs} condor_advertise UPDATE_MASTER_AD -", stdin=ad, check=False)

    def last_report():
        query = "-constraint 'Name == \"campus.lab.flockyard\"' -af LastHeardFrom"
        return lab.sh("collector", f"condor_status -master {query}")

    launches = "grep -c launched /srv/login/pilots/join-kit/agent.log"
    before = int(lab.sh(LOGIN, launches))
    lab.fault("partition", "autoscaler")  # Or it could write over them.
    for holder in ("worker", "site-pods"):
        order_with(holder)
        for _ in range(2):
            wait_for(lambda seen=last_report(): last_report() != seen)  # noqa: B008
    assert int(lab.sh(LOGIN, launches)) == before

    order_with("autoscaler")
    wait_for(lambda: int(lab.sh(LOGIN, launches)) == before + 1, 60)


def test_while_slurmctld_is_down_a_pilots_job_runs_on_and_new_demand_moves_to_ec2(lab):
    running = lab.submit(requirements='TARGET.FlockyardSite =?= "campus"', **WHOLE)
    assert running.wait_until_running() == NODE
    lab.sh("campus-controller", "systemctl stop slurmctld", root=True)

    def why():
        groups = lab.status()["groups"]
        return next(each for each in groups if each["name"] == "campus").get("why_unavailable", "")

    moved = lab.submit(requirements=NOT_IN_A_POD)
    wait_for(lambda: "squeue" in why())
    moved.result()
    assert moved.machine().role == "worker"
    lab.sh("campus-controller", "systemctl start slurmctld", root=True)
    wait_for(lambda: not why())
    assert batch_jobs(lab, "pending,running") == ["RUNNING"]
    running.finish()


def test_at_each_site_a_job_reaches_no_token_and_one_far_over_its_memory_is_held_alone(lab):
    reach = "set -- /pilot /var/lib/slurm/slurmd\n"  # Where each keeps the pilot's script.
    reach += (ROOT / "tests/agent/reach.sh").read_text()
    reach += "can call-slurm munge --no-input"
    grow = "import time; kept = [bytes([1]) * 2**20 for _ in range(12 * 256)]; time.sleep(900)"
    hogs, neighbours = [], []
    for site in SITES:
        there = {"requirements": f'FlockyardSite == "{site}"', "request_disk": "1 MB"}
        neighbours.append(lab.submit(reach, lasting=True, **there))
        hogs.append(lab.submit(f"python3 -c '{grow}'", request_memory=256, **there))
    for hog, neighbour in zip(hogs, neighbours, strict=True):
        ad = wait_for(lambda hog=hog: (ad := hog.ad()).get("HoldReason") and ad)
        assert "MB of memory where it had been given 256 MB" in ad["HoldReason"]
        assert ad["EnteredCurrentStatus"] - ad["JobCurrentStartDate"] < 300
        assert neighbour.finish() == "work"
    assert "from-a-job" not in lab.sh("collector", "condor_status -af Name")


def job_that_saves(lab):
    """Once it runs, with the name of its pod."""
    script = "[ ! -e saved ] || { cat saved; touch result; exit; }\n"
    script += "trap 'sleep 5; echo my work >saved; exit 1' TERM\ntouch /tmp/runs; sleep 900 & wait"
    resumes = {"transfer_output_files": "result", "+OnInterruption": '"resume"'}
    job = lab.submit(script, requirements='FlockyardSite == "pods"', **resumes)
    job.wait_until_running()
    wait_for(lambda: lab.sh("kubernetes", "pgrep -fx 'sleep 900'", check=False))
    running = "get pods -l flockyard-pilot --field-selector=status.phase=Running -o name"
    [pod] = kubectl(lab, running).removeprefix("pod/").split()
    return job, pod


def evict(lab, pod):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    request = f"create --raw=/api/v1/namespaces/{NAMESPACE}/pods/{pod}/eviction -f -"
    return kubectl(lab, request, eviction, check=False)


def starts_and_output(lab, job):
    ad = wait_for(lambda: (ad := job.ad()).get("JobStatus") == COMPLETED and ad)
    return ad["NumJobStarts"], lab.sh("home", f"cat {job.name}.out")


def test_a_busy_pod_is_not_evicted_and_if_it_is_deleted_its_job_has_time_to_save(lab):
    job, pod = job_that_saves(lab)
    assert "disruption budget" in evict(lab, pod)
    kubectl(lab, f"delete pod {pod}")
    assert starts_and_output(lab, job) == (2, "my work")


def deploy_pods(lab, **values):
    change(lab.environment, **YAML().load(ROOT / "environments/lab/with/kubernetes.yaml"))
    lab.up(settings={"sites": {"pods": {"kubernetes": values}}})


@pytest.mark.parametrize(
    "check",
    [
        kubernetes_checks.the_agent_may_do_what_it_needs_and_no_more,
        kubernetes_checks.the_agent_sees_no_other_sites_pilots_in_its_namespace,
        kubernetes_checks.a_privileged_pod_and_one_over_the_quota_are_refused,
        kubernetes_checks.a_pilot_with_gpus_selectors_tolerations_and_priority_is_admitted,
        kubernetes_checks.with_the_role_edit_a_site_needs_an_account_that_was_given,
        kubernetes_checks.only_a_pilot_that_still_pends_is_cancelled,
    ],
)
def test_in_kubernetes(lab, check):
    check(lab)


@pytest.mark.optional
def test_cost_has_each_pilots_jobs_as_the_history_has_them(lab):
    jobs = {
        site: [
            lab.submit(script, accounting_group="billed", requirements=f'FlockyardSite == "{site}"')
            for script in ("sleep 60", "true")
        ]
        for site in SITES
    }
    seconds = Counter()
    for site in SITES:
        for job in jobs[site]:
            job.result()
            seconds[site] += job.ad()["RemoteWallClockTime"]
    wait_for(lambda: lab.status()["machines"] == [])
    rows = billed(lab, "billed")
    assert {site: row["runs"] for site, row in rows.items()} == dict.fromkeys(SITES, 2)
    reported = {site: 3600 * row["job_hours"] for site, row in rows.items()}
    print(f"history {seconds}, reported {reported}")
    assert reported == pytest.approx(seconds, abs=3)


@pytest.mark.optional
def test_smoke_runs_a_canary_on_each_kind_of_pilot_and_on_a_private_worker(lab):
    found = json.loads(lab.flockyard("smoke", "lab", "--json").stdout)["canaries"]
    ran = {each["name"]: (each["kind"], re.split("[.-]", each["machine"])[0]) for each in found}
    assert ran == {
        "linux": ("workers", "i"),
        "campus": ("pilots", "campus"),
        "pods": ("pilots", "pods"),
    }


@pytest.mark.optional
def test_with_a_given_account_and_no_budget_a_pilot_runs_and_its_evicted_job_saves(lab):
    kubernetes_checks.give_account(lab, "batch.robot")
    deploy_pods(lab, service_account="batch.robot", disruption_budget=False)
    assert "flockyard" not in kubectl(lab, "get serviceaccounts,roles,rolebindings,pdb -o name")
    job, pod = job_that_saves(lab)
    assert '"Success"' in evict(lab, pod)
    assert starts_and_output(lab, job) == (2, "my work")


@pytest.mark.optional
def test_retire_releases_a_namespace_that_was_made_for_the_pilots_that_it_names(lab):
    def is_protected():
        resources = json.loads(lab.pulumi("stack", "export").stdout)["deployment"]["resources"]
        return next(each for each in resources if each["type"].endswith(":Namespace")).get(
            "protect"
        )

    lab.flockyard("retire", "lab", "pods")  # A tenant has nothing to release.
    deploy_pods(lab, namespace="own", create_namespace=True, uid=65534, service_account=None)
    assert is_protected()
    lab.flockyard("retire", "lab", "pods")
    assert not is_protected()
