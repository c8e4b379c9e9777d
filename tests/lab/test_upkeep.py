"""Cordons, health checks and the defrag daemon, on workers."""

import json

import pytest

from flockyard.lab.aws.world import WINDOWS_IMAGE
from tests.environments import change
from tests.lab.harness import wait_for

pytestmark = pytest.mark.optional

LONG = 600
ON_LINUX = 'FlockyardWorkers == "linux"'
SMALL = {"request_memory": 200, "requirements": ON_LINUX}
RELEASE = {
    "health": {"every": "5s", "checks": {"mounts": {"script": "mounts.sh"}}},
    "defrag": {"cores": 2, "every": "10s", "reserve": "60s"},
    "workers": {
        "linux": {"instance_types": ["c7i.large"], "idle": "90s", "boot": "300s"},
        "windows": {
            "os": "windows",
            "instance_types": ["c7i.large"],
            "image": {"name": WINDOWS_IMAGE},
            "idle": "10s",
            "boot": "600s",
            "checks": {"licence": {"script": "licence.ps1", "timeout": "10m"}},
        },
    },
}


@pytest.fixture(scope="module")
def deployed(new_lab):
    intervals = {"update": "8s", "dead_man": "300s"}
    limits = {"linux": {"max": 2}, "windows": {"max": 1}}
    lab = new_lab(release=RELEASE, settings={"limits": limits, "intervals": intervals})
    (lab.environment / "mounts.sh").write_text("! cat /run/broken 2>/dev/null\r\n")
    (lab.environment / "licence.ps1").write_text(r"if (Test-Path C:\broken) { 'gone'; exit 1 }")
    lab.up()
    return lab


@pytest.fixture
def lab(deployed):
    yield deployed
    deployed.sh("home", "condor_rm -all", check=False)


def many(lab, count, command, priority=0):
    """The number of a cluster of one-core jobs."""
    text = f"""
        executable = /bin/sh
        transfer_executable = false
        arguments = "-c '{command}'"
        should_transfer_files = yes
        request_memory = 200
        requirements = {ON_LINUX}
        priority = {priority}
        queue {count}
    """
    return lab.sh("home", "condor_submit -terse", stdin=text).partition(".")[0]


def idle(lab, cluster):
    return len(lab.sh("home", f"condor_q {cluster} -idle -af ProcId").split())


def shown(lab, machine):
    return next((each for each in lab.status()["machines"] if each["id"] == machine), {})


def has_run(lab, machine):
    return int(lab.sh(machine, r"grep -c '^\*\*\* ' /var/log/condor/startd_history", root=True))


def is_live(lab, machine):
    return machine in [worker.name for worker in lab.workers()]


def outlives_a_reboot(lab, machine):
    started = f"condor_status -constraint 'FlockyardNode == \"{machine}\"' -af DaemonStartTime"
    before = lab.sh("collector", f"{started} -limit 1", root=True)
    lab.fault("reboot", machine)
    after = f"{started} -constraint 'DaemonStartTime > {before} && FlockyardCordon != \"\"'"
    wait_for(lambda: lab.sh("collector", after, root=True), LONG)


def test_with_defrag_running_a_cordon_holds_and_a_wide_job_gets_through(lab):
    jobs = [lab.submit(lasting=True, **SMALL)]
    kept = jobs[0].wait_until_running()
    host = lab.sh(kept, "hostname")
    done = lab.flockyard("cordon", "lab", host, "--reason", "a new [b]disk")
    assert done.stdout.startswith(f"{kept} is cordoned. Jobs still running there: 1.")
    assert "Yet to hear" not in done.stdout
    lab.flockyard("resume", "lab")
    assert "cordoned: a new [b]disk" in lab.flockyard("status", "lab").stdout

    narrow = many(lab, 500, "sleep $RANDOM_INTEGER(5, 25)")
    wait_for(lambda: idle(lab, narrow) <= 498, LONG)
    wide = lab.submit(request_cpus=2, **SMALL)
    wait_for(wide.has_started, LONG)
    wide.result()
    assert idle(lab, narrow) > 0
    drained = lab.sh("collector", "grep Initiating /var/log/condor/DefragLog", root=True)
    assert wide.machine().hostname in drained
    assert lab.sh("home", f"condor_history {narrow} -af NumJobStarts ExitCode | sort -u") == "1 0"

    jobs[0].finish()
    outlives_a_reboot(lab, kept)
    wait_for(lambda: shown(lab, kept).get("idle_seconds", 0) > 120, LONG)
    assert (shown(lab, kept)["cordon"], has_run(lab, kept)) == ("a new [b]disk", 1)

    lab.flockyard("uncordon", "lab", kept)
    wait_for(lambda: has_run(lab, kept) > 1, LONG)


def test_a_black_hole_is_replaced_and_one_users_failing_jobs_take_out_no_worker(lab):
    first = lab.submit(lasting=True, request_cpus=2, **SMALL)
    hole = first.wait_until_running()
    wrapper = "echo USER_JOB_WRAPPER = /bin/false >/etc/condor/config.d/99-zz.conf"
    lab.sh(hole, f"{wrapper} && systemctl reload condor", root=True)
    cluster = many(lab, 500, "sleep 3")
    first.finish()
    assert wait_for(lambda: shown(lab, hole).get("sick"), LONG).startswith("black-hole: ")
    wait_for(lambda: not is_live(lab, hole), LONG)
    failed = lab.sh(
        "home", f"condor_history -constraint 'ClusterId == {cluster} && ExitCode > 0' -af ProcId"
    )
    assert 3 <= len(failed.split()) <= 5 * 2

    def busy():
        return {
            m["id"] for m in lab.status()["machines"] if m.get("jobs") and "linux" in m["group"]
        }

    healthy = wait_for(lambda: len(found := busy()) == 2 and found, LONG)
    failing = many(lab, 24, "exit 1", priority=1)
    wait_for(lambda: not idle(lab, failing), LONG)
    ran = {worker: has_run(lab, worker) for worker in healthy}
    wait_for(lambda: all(has_run(lab, worker) > ran[worker] + 2 for worker in healthy), LONG)
    assert not [worker for worker in healthy if shown(lab, worker).keys() & {"sick", "doubt"}]


def test_a_listed_cordon_changes_nothing_but_the_manifest_and_a_flag_file_cordons_too(lab):
    job = lab.submit(lasting=True, request_cpus=2, **SMALL)
    worker = job.wait_until_running()
    lab.sh(worker, "echo set by Puppet >/opt/flockyard/cordon", root=True)
    flagged = {"name": worker, "reason": "set by Puppet", "source": "machine"}
    wait_for(lambda: flagged in lab.status()["cordons"])
    assert "flag file" in lab.flockyard("uncordon", "lab", worker, check=False).stderr
    lab.sh(worker, "rm /opt/flockyard/cordon", root=True)
    wait_for(lambda: not lab.status()["cordons"])

    collector = [m.hostname for m in lab.client.describe().live if m.role == "collector"]
    lab.up(settings={"cordons": {"Linux": "the audit"}})
    wait_for(lambda: (m := shown(lab, worker)).get("cordon") and "cordon_pending" not in m)
    assert "outdated" not in shown(lab, worker)
    assert collector == [m.hostname for m in lab.client.describe().live if m.role == "collector"]
    assert "settings.yaml" in lab.flockyard("uncordon", "lab", "linux", check=False).stderr
    waiting = lab.submit(**SMALL)
    job.finish()
    wait_for(lambda: "the audit" in json.dumps(lab.status()["demand"]["waiting"]))
    assert not waiting.has_started()
    change(lab.environment, settings={"cordons": None})
    lab.up()
    waiting.result()


def test_a_windows_worker_keeps_its_cordon_and_runs_its_checks(lab):
    job = lab.submit(lasting=True, requirements='OpSys == "WINDOWS"')
    wait_for(job.has_started, LONG)
    worker = job.wait_until_running()
    assert "Yet to hear" not in lab.flockyard("cordon", "lab", "windows", "--reason", "x").stdout
    job.finish()
    outlives_a_reboot(lab, worker)
    lab.sh(worker, "touch /c/broken", root=True)
    assert wait_for(lambda: shown(lab, worker).get("sick"), LONG) == "licence: gone (exit code 1)"
    lab.flockyard("uncordon", "lab", "windows")
    wait_for(lambda: not is_live(lab, worker), LONG)
