"""A new release on real daemons, under running jobs."""

import subprocess

from tests.environments import change
from tests.lab.harness import wait_for

SMALL, LARGE = "linux-c7i.large-on-demand", "linux-r7i.large-on-demand"
PATIENCE = 600


def workers(**values):
    return {"workers": {"linux": values}}


def test_a_dropped_type_is_retired_and_the_other_workers_are_rolled_with_no_job_lost(new_lab):
    lab = new_lab(
        parts=("newest", "newest-home"),
        release=workers(boot="10m"),
        settings={"limits": {"linux": {"min": 1}}},
    )
    lab.up()
    assert lab.sh("home", "condor_version") == lab.sh("collector", "condor_version")
    small = lab.submit(lasting=True, request_cpus=2)
    old = small.wait_until_running()  # While it waits, it could take the next job's machine.
    large = lab.submit(lasting=True, request_cpus=2, request_memory=9000)
    large.wait_until_running()

    change(lab.environment, release=workers(instance_types=["c7i.large"], attributes={"Step": 2}))
    with lab.start("retire", "lab", "--dropped", stdout=subprocess.PIPE) as retire:
        assert any(f"{LARGE}: 1" in line for line in retire.stdout)
        large.finish()
        assert f"Empty and released: {LARGE}." in retire.stdout.read()
    lab.up(release={"collector": {"knobs": {"STEP": "2"}}})
    assert (
        lab.sh("collector", "condor_status -collector >/dev/null && condor_config_val STEP") == "2"
    )

    def leaving():
        return [(r["outdated"], r["leaving"]) for r in lab.status()["rolling"]] == [(1, 1)]

    wait_for(leaving, PATIENCE)
    [release] = {
        each["reason"].removeprefix("it is of an older release than ")
        for each in lab.status()["decisions"]
        if (each["action"], each["subject"]) == ("drain", old)
    }
    assert "Rolling change of linux" in lab.flockyard("status", "lab").stdout
    canary = lab.submit(
        "grep ^Step $_CONDOR_MACHINE_AD", requirements=f'FlockyardRelease == "{release}"'
    )
    assert canary.result() == "Step = 2"
    small.finish()
    wait_for(lambda: old not in [each.name for each in lab.workers()], PATIENCE)
    wait_for(lambda: not lab.status()["rolling"], PATIENCE)
    assert [(each["name"], each["learned"]) for each in lab.status()["groups"]] == [(SMALL, True)]
