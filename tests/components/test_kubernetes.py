"""What a Kubernetes site declares. tests/lab/test_pilots.py has a real cluster take it."""

import pytest

import pulumi_flockyard as flockyard
from tests.components.test_declaring import SHARED, declared

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::DeprecationWarning")]

TENANT = {"namespace": "physics", "create_namespace": False}
AGENT, ACCOUNT = {"ConfigMap", "Deployment"}, {"ServiceAccount", "Role", "RoleBinding"}
BUDGET = {"PodDisruptionBudget"}


def objects(settings, most=5):
    """Their inputs, by kind."""

    def site(collector):
        flockyard.KubernetesPilots(
            "cluster",
            collector=collector,
            site=flockyard.Site(addresses=[SHARED], kubernetes=settings),
            pilots={"pods": flockyard.PilotsSpec(site="cluster", cores=1, memory=1)},
            limits={"pods": flockyard.Limit(max=most)},
        )

    found = (each["object"] for each in declared(site) if each["type"].startswith("kubernetes:"))
    return {each["kind"]: each for each in found}


@pytest.mark.parametrize(
    ("settings", "kinds"),
    [
        ({}, {"Namespace", "ResourceQuota"} | AGENT | ACCOUNT | BUDGET),
        ({"disruption_budget": False}, {"Namespace", "ResourceQuota"} | AGENT | ACCOUNT),
        (TENANT, AGENT | ACCOUNT | BUDGET),
        (TENANT | {"service_account": "robot"}, AGENT | BUDGET),
        (TENANT | {"service_account": "robot", "disruption_budget": False}, AGENT),
    ],
)
def test_nothing_is_created_that_was_given_or_declined(settings, kinds):
    assert objects(settings).keys() == kinds


@pytest.mark.parametrize(
    ("given", "account"), [(None, "flockyard-lab--cluster-agent"), ("batch.robot", "batch.robot")]
)
def test_the_agent_gets_its_accounts_token_and_a_pilot_does_not(given, account):
    found = objects(TENANT | {"service_account": given})
    pod = found["Deployment"]["spec"]["template"]["spec"]
    assert (pod["serviceAccountName"], pod["automountServiceAccountToken"]) == (account, True)
    assert account not in found["ConfigMap"]["data"]["site.json"]


def test_the_budget_covers_the_pilots_that_run_on_after_max_is_lowered():
    assert objects({}, most=0)["PodDisruptionBudget"]["spec"]["minAvailable"] >= 10_000
