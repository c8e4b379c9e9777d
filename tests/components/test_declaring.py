"""What a program declares depends on its arguments, not on their form or the order of its lines."""

import itertools
import json
from fnmatch import fnmatchcase

import pytest
from google.protobuf.json_format import MessageToDict
from pulumi import Output, ResourceOptions
from pulumi.runtime.mocks import MockMonitor

import pulumi_flockyard as flockyard
from flockyard.spec.environment import load_environment
from flockyard.spec.prices import HOURS_A_MONTH
from pulumi_flockyard.aws.ci_rights import Rights
from tests.cluster.mocked import run_mocked
from tests.environments import copy_of
from tests.release.diff.test_components import Cloud

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::DeprecationWarning")]

SHARED, OWN = "203.0.113.0/28", "198.51.100.0/24"
CATALOG = {
    "c7i.large": flockyard.InstanceType(cores=2, memory_gib=4, prices={"linux": {"on-demand": 1}})
}
SPEC = flockyard.WorkersSpec(instance_types=["c7i.large"])
PARTS = {
    "office": lambda collector: flockyard.FlockingTarget(
        "office", collector=collector, addresses=[OWN, SHARED], tags={"Team": "R"}
    ),
    "annex": lambda collector: flockyard.FlockingTarget(
        "annex", collector=collector, addresses=[Output.from_input(SHARED)]
    ),
    "campus": lambda collector: flockyard.SlurmPilots(
        "campus",
        collector=collector,
        site=flockyard.Site(addresses=[SHARED], slurm={}),
        pilots={"small": flockyard.PilotsSpec(site="campus", cores=1, memory=1)},
    ),
    "linux": lambda collector: flockyard.Workers(
        "linux", collector=collector, spec=SPEC, catalog=CATALOG
    ),
}


class Monitor(MockMonitor):
    def __init__(self):
        super().__init__(Cloud())
        self.requests = []

    def RegisterResource(self, request):
        self.requests.append(MessageToDict(request))
        return super().RegisterResource(request)


def declared(*parts, layout="inbound"):
    def program():
        network = flockyard.Network("lab", layout=layout, endpoints=False)
        collector = flockyard.Collector("lab", network=network)
        for part in parts:
            part(collector)

    monitor = Monitor()
    run_mocked(program, monitor)
    return monitor.requests


def resources(requests):
    found = {(r["type"], r["name"]): (r.get("parent"), r.get("object")) for r in requests}
    assert len(found) == len(requests)
    return found


def test_the_order_of_declaration_makes_no_difference():
    first = resources(declared(*PARTS.values()))
    for order in itertools.permutations(["office", "annex", "campus"]):
        assert resources(declared(PARTS["linux"], *map(PARTS.get, order))) == first


def test_a_component_leaves_the_others_resources_as_they_were():
    together = resources(declared(*PARTS.values()))
    for part in PARTS.values():
        assert resources(declared(part)).items() <= together.items()


@pytest.mark.parametrize(("layout", "third"), [("outbound", "linux"), ("inbound", "campus")])
def test_a_range_that_homes_and_sites_share_is_admitted_once(layout, third):
    requests = declared(PARTS["office"], PARTS["annex"], PARTS[third], layout=layout)
    ranges = [r["object"].get("cidrIpv4") for r in requests if r["type"].endswith("IngressRule")]
    assert (ranges.count(SHARED), ranges.count(OWN)) == (1, 1)


@pytest.mark.parametrize(("asker", "part"), [("office", SHARED), ("annex", 0), ("campus", SHARED)])
def test_a_rule_keeps_the_name_that_it_had_under_its_home_or_site(asker, part):
    (rule,) = (r for r in declared(PARTS[asker]) if r["name"].endswith(SHARED))
    (alias,) = rule["aliases"]
    assert alias["spec"]["name"] == f"flockyard-{asker}-collector-from-{part}"
    assert alias["spec"]["parentUrn"].endswith(f"::{asker}")


def test_args_and_keywords_declare_the_same():
    def with_args(collector):
        args = flockyard.WorkersArgs(collector=collector, spec=SPEC, catalog=CATALOG)
        flockyard.Workers("linux", args, ResourceOptions())

    assert resources(declared(with_args)) == resources(declared(PARTS["linux"]))


def test_the_args_of_another_component_are_refused_by_name():
    with pytest.raises(TypeError, match="Workers takes WorkersArgs, not NetworkArgs"):
        flockyard.Workers("linux", flockyard.NetworkArgs())


@pytest.mark.parametrize(
    ("settings", "endpoints", "dollars"),
    [
        ({}, 0, 15.69),
        ({"network": {"ipv6": False}}, 3, 37.59),
        ({"aws": {"region": "cn-north-1"}}, 3, 37.59),
        ({"network": {"vpc": {"id": "vpc-0123abcd", "subnets": "subnet-0123abcd"}}}, 3, 37.59),
        ({"network": {"layout": "inbound"}}, 0, 52.19),
    ],
)
def test_an_idle_pool_pays_for_endpoints_only_if_its_lambda_has_no_other_way(
    tmp_path, settings, endpoints, dollars
):
    region = settings.get("aws", {}).get("region", "us-east-1")
    few = {"workers": {"windows": None, "linux": {"instance_types": "c7i.large"}}}
    settings |= {"limits": {"windows": None}}
    folder = copy_of("dev", tmp_path, release=few, settings=settings, catalog={"region": region})
    monitor = Monitor()
    run_mocked(lambda: flockyard.Pool("dev", environment=load_environment(folder)), monitor)
    found = {r["name"]: r.get("object", {}) for r in monitor.requests}
    assert sum(e.get("vpcEndpointType") == "Interface" for e in found.values()) == endpoints
    fixed = json.loads(found["flockyard-dev-manifest"]["content"])["fixed_cost"]
    assert round(HOURS_A_MONTH * fixed["per_hour"], 2) == dollars


def test_the_deploy_role_may_make_every_role_that_a_pool_has():
    def autoscaler(collector):
        flockyard.Autoscaler("lab", collector=collector)

    def workers(collector):
        flockyard.Workers(
            "lab_linux", name="linux", collector=collector, spec=SPEC, catalog=CATALOG
        )

    roles = [r["object"] for r in declared(workers, autoscaler) if r["type"].endswith(":Role")]
    rights = Rights("lab", "aws", "1", "us-east-1").deploy("key", "boundary")
    [allowed] = (each["Resource"] for each in rights if "iam:CreateRole" in each["Action"])
    assert len(roles) == 5
    for role in roles:
        arn = f"arn:aws:iam::1:role/{role['namePrefix']}0"
        assert any(fnmatchcase(arn, pattern) for pattern in allowed), arn


def test_the_budgets_alarms_say_what_will_happen_and_aws_checks_the_bill_by_our_tag():
    budget = flockyard.Budget(per_month=200, aws_alert=True)
    fixed, emails = flockyard.FixedCost(per_hour=0.1), ["ops@example.org"]

    def autoscaler(collector):
        flockyard.Autoscaler(
            "lab", collector=collector, budget=budget, fixed_cost=fixed, alarm_emails=emails
        )

    found = {r["name"]: r.get("object") for r in declared(autoscaler)}
    for alarm in ("forecast", "80-percent", "100-percent"):
        words = found[f"flockyard-lab-budget-{alarm}"]["alarmDescription"]
        assert "At $250.00 a month, running jobs are stopped" in words
    alert = found["flockyard-lab-budget"]
    assert alert["limitAmount"] == "273.00"
    assert alert["costFilters"][0]["values"] == ["user:flockyard:pool$lab"]
    assert [each["subscriberEmailAddresses"] for each in alert["notifications"]] == [emails] * 3
