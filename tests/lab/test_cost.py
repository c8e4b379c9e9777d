"""The cost report and the simulator, held against a run of two users' jobs."""

import json
import time
from collections import Counter
from datetime import UTC, datetime

import pytest
from pytest import approx

from tests.lab.harness import TOO_BIG_FOR_HOME, wait_for

pytestmark = pytest.mark.optional

COMMON = "executable = /bin/sleep\ntransfer_executable = false\nshould_transfer_files = yes\n"
# Long enough for whole seconds, and a pass at each end of a machine's life, to stay within 2%.
JOBS = {
    "user": f"accounting_group = physics\nrequest_memory = {TOO_BIG_FOR_HOME}\n"
    "request_cpus = 2\narguments = 240\nqueue",
    "second": "request_memory = 7000\narguments = 220\nqueue\narguments = 1\nqueue 5\n"
    "arguments = 150\nqueue",
}


def terminations(lab):
    """EC2 bills until an instance begins to shut down, and for at least a minute."""
    scaling = lab.aws("autoscaling")
    return {
        each["Description"].split()[-1]: each["StartTime"].timestamp()
        for group in scaling.describe_auto_scaling_groups()["AutoScalingGroups"]
        for each in scaling.describe_scaling_activities(
            AutoScalingGroupName=group["AutoScalingGroupName"]
        )["Activities"]
        if each["Description"].startswith("Terminating")
    }


def test_cost_agrees_with_the_machines_the_history_and_the_simulator(lab):
    lab.wait_until_empty()
    began = time.time()
    lab.sh("home", "id second || useradd --create-home second", root=True)
    for user, jobs in JOBS.items():
        submit = f"runuser --login {user} --command condor_submit"
        lab.sh("home", submit, root=True, stdin=f"{COMMON}{jobs}\n")
    wait_for(lambda: not lab.sh("home", "condor_q -allusers -af ProcId"), 1200)
    lab.wait_until_empty()
    lives = [m for m in lab.client.describe().machines if m.role == "worker" and m.started > began]
    ended = terminations(lab)
    lived = sum(max(60, ended[machine.name] - machine.started) for machine in lives) / 3600
    history = f"condor_history -constraint 'QDate >= {int(began)}'"

    def cost(*options):
        since = datetime.fromtimestamp(began, UTC).isoformat()
        return json.loads(lab.flockyard("cost", "lab", "--since", since, "--json", *options).stdout)

    wait_for(lambda: not lab.status()["machines"])
    report = cost("--by", "user,accounting-group,home")
    total = report["total"]
    assert total["machine_hours"] == approx(lived, rel=0.02)
    classes = total["classes"].values()
    assert sum(each["machine_hours"] for each in classes) == approx(total["machine_hours"])

    core_hours, runs = Counter(), Counter()
    for ad in json.loads(lab.sh("home", f"{history} -json")):
        names = ad["User"], ad.get("AcctGroup", ""), "office"
        core_hours[names] += ad["RemoteWallClockTime"] * ad["CpusProvisioned"] / 3600
        runs[names] += 1
    rows = {tuple(row["names"].values()): row for row in report["rows"] if row["names"]["user"]}
    assert {names: row["runs"] for names, row in rows.items()} == runs
    assert {names: row["core_hours"] for names, row in rows.items()} == approx(core_hours, 0.02)

    (trace := lab.folder / "history").write_text(lab.sh("home", f"{history} -long"))
    boot = 3600 * total["classes"]["overhead"]["machine_hours"] / len(lives)
    replay = "simulate", "lab", "--trace", trace, "--boot", f"{boot:.0f}s", "--json"
    predicted = json.loads(lab.flockyard(*replay).stdout)["machine_hours"]
    print(f"lived {lived}, reported {total['machine_hours']}, predicted {predicted}")
    assert predicted == approx(lived, rel=0.15)
