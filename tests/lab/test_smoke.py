"""`flockyard smoke` through the Lambda. The modules that have other labs try their own machines."""

import json

import pytest

from tests.lab.harness import wait_for
from tests.lab.test_trust import secret, with_token

LEFT = "condor_q -allusers -af ClusterId; ls /var/lib/flockyard-smoke"


def test_a_canary_runs_on_a_worker_and_leaves_nothing_behind(lab, without_htcondor):
    printed = without_htcondor("smoke", "lab", "--json", cwd=lab.folder, env=lab.variables)
    result = json.loads(printed)
    (canary,) = result["canaries"]
    assert (result["version"], result["passed"], canary["name"]) == (1, True, "linux")
    (worker,) = [m for m in lab.client.describe().machines if m.name == canary["machine"]]
    assert worker.group == f"linux-{canary['instance_type']}-on-demand"
    assert canary["speed"] > 0
    wait_for(lambda: not lab.sh("collector", LEFT))
    wait_for(lambda: [s["name"] for s in lab.status()["schedds"]] == ["office/home.office.example"])


def test_no_token_can_use_the_canaries_schedd_and_it_runs_no_job_itself(lab):
    name = wait_for(lambda: lab.sh("collector", "condor_status -schedd -af Name | grep ^ip- || :"))
    for holder in ("worker", "home-office", "autoscaler"):
        job = "executable = /bin/true\nqueue\n"
        said = with_token(lab, secret(lab, holder)["token"], f"condor_submit -name {name}", job)
        assert "DENIED" in said
    submit = "cd /; runuser -u flockyard-smoke -- condor_submit"
    job = "universe = local\nexecutable = /bin/true\nqueue\n"
    assert "Vanilla" in lab.sh("collector", submit, stdin=job, check=False)
    assert lab.sh("collector", "condor_q -allusers -af ClusterId") == ""


def test_a_user_at_home_cannot_pass_for_the_canaries_account(lab):
    job = lab.submit(hold="true", **{"+User": '"flockyard-smoke@lab.flockyard"'})
    assert job.ad()["User"] == "user@home.office.example"


@pytest.mark.optional
def test_a_canary_far_slower_than_the_baseline_fails(lab):
    last = json.loads(lab.flockyard("smoke", "lab", "--json").stdout)
    last["canaries"][0]["speed"] *= 1000
    (lab.folder / "last.json").write_text(json.dumps(last))
    done = lab.flockyard("smoke", "lab", "--baseline", "last.json", check=False)
    assert done.returncode == 1
    assert "too slow" in done.stdout


@pytest.mark.optional
def test_in_a_paused_pool_it_says_so_and_leaves_no_job(lab):
    lab.wait_until_empty()
    lab.flockyard("pause", "lab")
    try:
        done = lab.flockyard("smoke", "lab", "--json", check=False)
        assert lab.sh("collector", LEFT) == ""
    finally:
        lab.flockyard("resume", "lab")
    assert done.returncode == 1
    assert "the autoscaler is paused" in json.loads(done.stdout)["canaries"][0]["detail"]
