"""What a diff says would be replaced is what the components declare differently."""

import hashlib
import json

import pulumi
import pytest
from pulumi.runtime.mocks import MockMonitor

from flockyard.release.diff.compare import compare
from flockyard.spec.environment import load_environment
from pulumi_flockyard import Pool
from tests.cluster.mocked import FOUND, run_mocked
from tests.environments import change
from tests.release.diff.pools import campus, changed_copy, flavor, linux

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::DeprecationWarning")]

# What makes a provider replace a resource that machines depend on. Others keep their ids.
IDENTITY = {
    "Vpc": ["cidrBlock"],
    "Subnet": ["vpcId", "cidrBlock", "networkId", "cidr"],
    "NetworkInterface": ["subnetId"],
    "Port": ["networkId", "fixedIps"],
    "ServerGroup": ["policies"],
    "SecurityGroup": ["vpcId"],
}
PARTS = {
    ("LaunchTemplate", "collector"): "collector",
    ("LaunchTemplate", "c7i.large-on-demand"): "workers linux",
    ("Instance", "controller"): "controller campus",
    ("Instance", "login"): "login campus",
    ("Instance", "main-1"): "nodes campus.main",
    ("Deployment", "deployment"): "site pods",
    ("Namespace", "namespace"): "namespace pods",
}


def digest(*facts):
    return hashlib.sha256(json.dumps(facts, sort_keys=True, default=str).encode()).hexdigest()


class Cloud(pulumi.runtime.Mocks):
    def __init__(self):
        self.declared = {}

    def new_resource(self, args):
        kind = args.typ.rpartition(":")[2]
        for (wanted, suffix), part in PARTS.items():
            if kind == wanted and args.name.endswith(suffix):
                self.declared[part] = args.inputs
        made = digest(kind, args.name, [args.inputs.get(key) for key in IDENTITY.get(kind, [])])
        address = f"10.{int(made[:2], 16)}.{int(made[2:4], 16)}.1"
        outputs = {"arn": made, "privateIp": address, "allFixedIps": [address], "latestVersion": 1}
        outputs |= {"publicIp": "192.0.2.2", "address": "192.0.2.130", "region": "us-east-1"}
        outputs |= {"ipv6CidrBlock": "2001:db8::/56"}
        return made, {**outputs, "externalFixedIps": [{"ipAddress": "192.0.2.9"}], **args.inputs}

    def call(self, args):
        found = {"accountId": "123456789012", "region": "us-east-1", "partition": "aws"}
        found |= {"names": list("abcd"), "locations": list("abcd"), "availabilityZone": "a"}
        found |= {"ids": ["rtb-1"], "cidrBlockAssociations": []}
        found |= FOUND.get(args.token.rpartition(":")[2], {})
        return {"id": digest(args.args), **found}


def declared(folder):
    cloud = Cloud()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pulumi_flockyard.pool.Autoscaler", lambda *_, **__: None)
        run_mocked(lambda: Pool("lab", environment=load_environment(folder)), MockMonitor(cloud))
    assert set(cloud.declared) == set(PARTS.values())
    return cloud.declared


@pytest.fixture(scope="module")
def deployed(pool):
    return declared(pool)


def pods(**values):
    return {"settings": {"sites": {"pods": {"kubernetes": values}}}}


CHANGES = {
    "nothing that machines hold": [
        linux(idle="1h"),
        {"settings": {"budget": None, "limits": {"linux": {"max": 9}}, "network": {"zones": 3}}},
        campus("settings", nodes={"main": 2}, volume="200 GiB", dns="192.0.2.53", batch=2),
    ],
    "images": [linux(image={"name": "newer"}), campus("release", image="newer")],
    "sizes, boot time, namespace": [
        {"release": {"collector": {"instance_type": "c7i.large"}}},
        campus("release", login_flavor="m1.large", controller_flavor="m1.large"),
        linux(boot="5m"),
        pods(namespace="other"),
    ],
    "htcondor": [{"release": {"htcondor": "25.0"}}, campus("settings", server_group="affinity")],
    "tags": [{"settings": {"aws": {"tags": {"Team": "R"}}}}, flavor(cpu_policy="shared")],
    "policy": [{"release": {"burst_after": "5m"}}, campus("release", slurm={"KillWait": "9"})],
    "shares": [{"settings": {"concurrency_limits": {"solver": 1}}}, flavor(memory="16 GiB")],
    "networks": [
        {"settings": {"network": {"cidr": "10.7.0.0/16"}}},
        campus("settings", cidr="10.8.0.0/24"),
    ],
    "security groups": [
        {"settings": {"network": {"security_groups": "sg-0123abcd"}}},
        campus("settings", mounts={"/data": {"source": "files:/data"}}),
    ],
    "disk, the collector's image, users": [
        linux(disk="30 GiB"),
        {"release": {"collector": {"image": {"name": "newer"}}}},
        campus("settings", users={"more": {"uid": 2001}}),
    ],
}


@pytest.mark.parametrize("name", CHANGES)
def test_the_parts_that_change_are_those_declared_differently(pool, deployed, tmp_path, name):
    after = changed_copy(pool, tmp_path)
    for each in CHANGES[name]:
        change(after, **each)
    differing = {part for part, inputs in declared(after).items() if inputs != deployed[part]}
    effects = compare(str(pool), str(after)).effects
    told = {effect.part for effect in effects if effect.action != "create"}
    assert told & set(PARTS.values()) == differing
