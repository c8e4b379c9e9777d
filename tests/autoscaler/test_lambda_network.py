"""The HTCondor client on an interface like a Lambda's, in a network namespace of its own."""

import subprocess
import sys

import pytest

pytestmark = [pytest.mark.lab, pytest.mark.slow]

INTERFACE = """
link set lo up
link add inner type veth peer name outer
address add 169.254.76.1/23 dev inner
address add fd00::100/64 dev inner nodad
link set inner up
link set outer up
"""
CLIENT = """
from pathlib import Path
from flockyard.condor.client import calls
calls._configure(Path(), "test.flockyard")
print(calls.htcondor2.param.get("IPV4_ADDRESS"))
"""


def test_a_lambda_with_ipv6_still_dials_the_collector_over_ipv4():
    command = ["unshare", "--net", "sh", "-ec", 'ip -batch -; "$@"', "sh", sys.executable]
    printed = subprocess.check_output([*command, "-c", CLIENT], input=INTERFACE, text=True)
    assert printed.strip() == "169.254.76.1"
