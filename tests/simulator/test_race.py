from dataclasses import replace

import pytest

from benchmarks.race import Race, verdicts
from flockyard.spec.environment import load_environment
from tests.simulator.traces import folder_of, job

pytestmark = pytest.mark.slow


def test_every_peer_serves_the_trace_and_a_missed_target_is_printed(tmp_path):
    environment = load_environment(folder_of(tmp_path, ("m6i.large", "m6i.2xlarge")))
    jobs = [job(30 * number, 3000, 1 if number % 4 else 8, 2048) for number in range(20)]
    ours, *peers = Race(environment, jobs).entries()
    for entry in (ours, *peers):
        assert (entry.name, entry.result.served) == (entry.name, 20)
        assert entry.result.cost > ours.result.lower_bound
    dear = replace(ours, result=ours.result.model_copy(update={"cost": 100}))
    lines = list(verdicts("cerit", [dear, *peers]))
    assert lines[0].startswith("met")
    assert all(line.startswith("SHORT") for line in lines[2:])
