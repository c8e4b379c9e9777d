"""Pilots and sites, in an environment's files."""

import json

import pytest
from ruamel.yaml import YAML

from flockyard.render.deployment import deployed_files
from flockyard.render.sites.site import kit_digest
from flockyard.spec.environment import load_environment
from flockyard.spec.errors import UserError
from tests.environments import ROOT, change, copy_of

NO_AWS = {"aws": None, "own_collector": "cm.example.org", "autoscaler": "service"}


@pytest.fixture
def sites(folder):
    for name in ("slurm", "kubernetes"):
        change(folder, **YAML().load(ROOT / f"environments/lab/with/{name}.yaml"))
    return folder


def pods(**values):
    return {"settings": {"sites": {"pods": {"kubernetes": values}}}}


def pilots(**values):
    return {"release": {"pilots": {"campus": values}}}


def site(**values):
    return {"settings": {"sites": {"campus": values}}}


@pytest.mark.parametrize(
    ("changes", "field", "remedy"),
    [
        ({"settings": {"aws": None}}, "aws", "give `account` and `region`"),
        ({"settings": {"limits": {"pods": {"min": 1}}}}, "limits.pods.min", "leave by themselves"),
        (
            {"settings": {"limits": {"pods": {"rolling": 2}}}},
            "limits.pods.rolling",
            "never drained",
        ),
        ({"settings": {"sites": {"pods": {"addresses": None}}}}, "sites.pods", "its `addresses`"),
        (
            {
                "settings": {
                    "clusters": {"campus": {"subnet": "0b6a5b0e-1111-4222-8333-444455556666"}}
                }
            },
            "sites.campus",
            "its `addresses`",
        ),
        (pilots(site="camps"), "pilots.campus.site", "no such site"),
        (pilots(image="a:b"), "pilots.campus.image", "is for Kubernetes"),
        (pilots(memory="8 GiB"), "pilots.campus", "gives jobs 2 cores, 7 GiB"),
        (pilots(partition="gpu"), "pilots.campus", "no partition gpu"),
        (pilots(retire_before="50m"), "pilots.campus", "lower `retire_before`"),
        (pilots(knobs={"NUM_CPUS": "9"}), "pilots.campus.knobs", "cannot be set here"),
        (site(kubernetes={}), "sites.campus", "either `slurm` or `kubernetes`"),
        (site(slurm={"options": "--array=1-9"}), "sites.campus.slurm.options", "one plain job"),
        (site(slurm={"scratch": "/a $(b)"}), "sites.campus.slurm.scratch", "write a path"),
        (site(slurm={"agent": "cron", "poll": "90s"}), "sites.campus.slurm", "counts in minutes"),
        (site(slurm={"remote_cluster": "a,b"}), "sites.campus.slurm.remote_cluster", "name one"),
        (site(slurm={"scrontab_options": "--qos=a"}), "sites.campus.slurm", "`agent: scrontab`"),
        (pilots(overflow_after="2m"), "pilots.campus", "cancelled after `pending`"),
        (pods(namespace=None), "sites.pods.kubernetes", "give the `namespace`"),
        (
            pods(service_account="robot", create_namespace=True),
            "sites.pods.kubernetes",
            "needs `create_namespace: false`",
        ),
        (
            pods(service_account="system:serviceaccount:research:robot"),
            "sites.pods.kubernetes.service_account",
            "its name alone",
        ),
        (pods(uid=0), "sites.pods.kubernetes.uid", "other than root's"),
        (site(tarball="http://a/b"), "sites.campus.tarball", "https URL"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(sites, changes, field, remedy):
    change(sites, **changes)
    with pytest.raises(UserError) as error:
        load_environment(sites)
    assert any(f": {field}" in line and remedy in line for line in str(error.value).splitlines())


@pytest.mark.parametrize(
    ("htcondor", "relays"), [("25.0", False), ("25.11", False), ("25.12", True)]
)
def test_pilots_of_the_outbound_layout_need_an_htcondor_that_relays(sites, htcondor, relays):
    nothing_admitted = {"network": None, "sites": {"pods": {"addresses": None}}}
    change(sites, settings=nothing_admitted, release={"htcondor": htcondor})
    environment = load_environment(sites)
    assert ["cannot relay" in each for each in environment.refusals] == [True] * (not relays)
    assert "SERIES=25.12," in deployed_files(environment)["sites/campus/site.env"]


def test_with_no_aws_there_is_no_catalog_and_nothing_is_rendered_for_it(sites):
    (sites / "catalog.yaml").unlink()
    change(sites, settings={**NO_AWS, "limits": {"linux": None}}, release={"workers": None})
    files = deployed_files(load_environment(sites))
    assert {path.split("/")[0] for path in files} == {"homes", "sites", "clusters", "plain"}
    assert json.loads(files["sites/campus/site.json"])["collector"] == "cm.example.org"
    assert "192.0.2.161/32" in files["homes/office/firewall-request.txt"]


@pytest.mark.parametrize(
    ("changes", "outdates"),
    [
        (pilots(cores=1), True),
        ({"settings": {"burst_constraint": "false"}}, True),
        ({"settings": {"homes": {"office": {"shared_files": False}}}}, True),
        ({"settings": {"homes": {"annex": {"addresses": "192.0.2.0/28"}}}}, False),
        ({"settings": {"negotiator": {"priority_factors": {"ann": 10}}}}, False),
        ({"release": {"workers": {"linux": {"instance_types": "c7i.large"}}}}, False),
        ({"release": {"workers": {"linux": {"provides": "/opt/solver"}}}}, False),
        ({"release": {"health": {"second_opinion": "9m"}}}, False),
        (site(price_per_core_hour=0.01), False),
        ({"settings": {"limits": {"campus": {"max": 0}}, "budget": {"per_hour": 9}}}, False),
    ],
)
def test_a_kit_is_outdated_only_by_what_its_pilots_would_do_otherwise(sites, changes, outdates):
    def digest():
        environment = load_environment(sites)
        return kit_digest(environment.pool, environment.sites["campus"])

    before = digest()
    change(sites, **changes)
    assert (digest() != before) == outdates


def test_the_kit_that_the_first_release_made_is_not_outdated_by_the_upgrade(tmp_path):
    campus = {"site": "campus", "cores": 8, "memory": "16 GiB"}
    release = {"htcondor": "25.0", "burst_after": "5m", "pilots": {"campus": campus}}
    settings = {
        "network": {"layout": "inbound"},
        "sites": {"campus": {"addresses": "192.0.2.0/28", "slurm": {"partition": "main"}}},
        "limits": {"campus": {"max": 4}},
    }
    environment = load_environment(copy_of("dev", tmp_path, release=release, settings=settings))
    assert kit_digest(environment.pool, environment.sites["campus"]) == "6a75a95f9ff8"
