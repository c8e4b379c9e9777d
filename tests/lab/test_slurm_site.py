"""A Slurm site that allows no service on its login node and no --mem, and gives whole nodes.

Its pilots are submitted with --clusters, for which Slurm needs its accounts.
"""

import pytest
from ruamel.yaml import YAML

from tests.environments import ROOT, change
from tests.lab.harness import wait_for

pytestmark = pytest.mark.optional

LOGIN, NODE, KIT = "campus-login", "campus-main-1", "/home/pilots/kit"
INSTALLED = "/srv/login/pilots/join-kit"
SITE = {
    "agent": "cron",
    "remote_cluster": "campus",
    "request_memory": False,
    "prologue": "mkdir -p /tmp/local\nexport TMPDIR=/tmp/local",
}
SLURM = {"ScronParameters": "enable", "AccountingStorageType": None}
RELEASE = {
    "pilots": {"campus": {"cores": 1, "memory": "3 GiB", "whole_node": True, "pending": "10m"}},
    "clusters": {"campus": {"slurm": SLURM}},
}
AT_THE_SITE = {"requirements": 'FlockyardSite == "campus"', "lasting": True}


@pytest.fixture(scope="module")
def lab(new_lab):
    lab = new_lab(**YAML().load(ROOT / "environments/lab/with/slurm.yaml"))
    change(lab.environment, release=RELEASE, settings={"sites": {"campus": {"slurm": SITE}}})
    lab.up()
    return lab


def entries(lab, table):
    return lab.sh(LOGIN, f"{table} -l | grep -c 'agent.sh once'", check=False)


def test_from_cron_the_agent_starts_a_pilot_that_offers_the_whole_node(lab):
    job = lab.submit('echo "$PWD"', **AT_THE_SITE)
    assert job.wait_until_running() == NODE
    offered = "condor_status -constraint PartitionableSlot -af 'int(TotalCpus)' TotalMemory"
    assert lab.sh("collector", offered) == lab.sh(LOGIN, "sinfo --noheader --format='%c %m'")
    assert job.finish().startswith("/tmp/local/flockyard.")
    wait_for(lambda: lab.sh(LOGIN, "pgrep -cf 'flockyard[.]agent'", check=False) == "0")
    assert entries(lab, "crontab") == "1"


def pilots(lab, states):
    """The priority of each, which is 0 once it is held."""
    rows = lab.sh(LOGIN, f"squeue --noheader --states={states} --format='%j %Q'").splitlines()
    return [int(row.split()[1]) for row in rows if row.startswith("lab.flockyard.campus.")]


def test_from_the_login_node_of_another_cluster_pilots_are_submitted_listed_and_cancelled(lab):
    # Only the database is shared, so any call that leaves out --clusters finds no controller.
    other = "sed 's/^ClusterName=.*/ClusterName=other/; $a SlurmctldPort=7' /etc/slurm/slurm.conf"
    lab.sh(LOGIN, f"{other} >other.conf")
    assert "Unable to contact" in lab.sh(LOGIN, "SLURM_CONF=other.conf squeue", check=False)
    lab.sh(LOGIN, f"echo export SLURM_CONF=$PWD/other.conf >>{INSTALLED}/agent.env")
    blocker = lab.sh(LOGIN, "sbatch --parsable --exclusive --wrap='sleep infinity'")
    wait_for(lambda: lab.sh(LOGIN, f"squeue --noheader --job={blocker} --format=%T") == "RUNNING")

    job = lab.submit("echo ran", **AT_THE_SITE)
    wait_for(lambda: pilots(lab, "pending"))
    lab.flockyard("pause", "lab")
    assert wait_for(lambda: pilots(lab, "cancelled")) == [0]
    lab.sh(LOGIN, f"scancel {blocker}")
    lab.flockyard("resume", "lab")
    assert job.finish() == "ran"
    assert "failed" not in lab.sh(LOGIN, f"cat {INSTALLED}/agent.log")


@pytest.mark.parametrize("daemon", ["slurmctld", "slurmdbd"])
def test_a_cluster_that_does_not_answer_is_not_taken_to_have_no_pilots(lab, daemon):
    listing = "from flockyard.agent import service, site; import pathlib; "
    listing += "print(service.connect(site.load(pathlib.Path())).list())"

    def listed():
        return lab.sh(LOGIN, f"cd {INSTALLED} && python3 -c '{listing}'", check=False)

    lab.sh("campus-controller", f"systemctl stop {daemon}", root=True)
    said = listed()
    lab.sh("campus-controller", f"systemctl start {daemon}", root=True)
    assert "AgentError: squeue" in said
    wait_for(lambda: "Pilot(" in listed())


def test_from_scrontab_it_does_too_and_the_users_own_entries_stay(lab):
    lab.sh(LOGIN, "printf '#SCRON --time=1\\n@yearly true\\n' | scrontab -")
    moved = f"cp -r {INSTALLED} {KIT} && rm {KIT}/agent.log"
    moved += f" && sed -i 's/\\bcron\\b/scrontab/' {KIT}/site.*"
    lab.sh(LOGIN, f"{moved} && sh {KIT}/install.sh && sh {KIT}/install.sh")
    assert (entries(lab, "crontab"), entries(lab, "scrontab")) == ("0", "1")
    wait_for(lambda: not lab.sh(LOGIN, "squeue --noheader --states=running"))

    job = lab.submit(f"ls -A {KIT}; touch ~pilots/.profile 2>&1", **AT_THE_SITE)
    assert job.finish() == "touch: cannot touch '/home/pilots/.profile': Read-only file system"
    assert "launched" in lab.sh(LOGIN, f"cat {KIT}/agent.log")
    lab.sh(LOGIN, f"sh {KIT}/uninstall.sh")
    assert lab.sh(LOGIN, "scrontab -l") == "#SCRON --time=1\n@yearly true"
