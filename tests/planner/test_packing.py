"""The jobs are cut from whole machines, priced by cores and memory, so the least cost is known."""

import random
from statistics import mean

import pytest

from flockyard.planner.planner import Planner
from tests.planner.pools import (
    after_launching,
    assert_sound,
    cost,
    group,
    idle,
    job,
    machine,
    snapshot,
)

STEP = 512
SIZES = [(cores, cores * steps) for cores in (4, 8, 16) for steps in (4, 8, 16)]


def price(cores, steps):
    return 0.035 * cores + 0.0017 * steps


def pieces(chance, whole, count):
    cuts = sorted(chance.sample(range(1, whole), count - 1))
    return [end - start for start, end in zip([0, *cuts], [*cuts, whole], strict=True)]


def puzzle(seed):
    chance, jobs, least = random.Random(seed), [], 0
    for cores, steps in chance.choices(SIZES, k=chance.randint(2, 12)):
        machines, count = chance.randint(1, 30), chance.randint(2, 4)
        least += machines * price(cores, steps)
        cut = zip(pieces(chance, cores, count), pieces(chance, steps, count), strict=True)
        jobs += [job(machines, cpus, memory * STEP) for cpus, memory in cut]
    groups = [group(f"{c}-{s}", price(c, s), machine(c, s * STEP)) for c, s in SIZES]
    return snapshot(jobs, groups), least


@pytest.mark.slow
def test_the_cost_is_near_the_least_possible():
    excesses = []
    for seen, least in map(puzzle, range(20)):
        made = Planner().plan(seen)
        assert_sound(seen, made)
        assert made.waiting == []
        excesses.append(cost(seen, made) / least - 1)
    assert min(excesses) > -1e-9
    assert mean(excesses) <= 0.05
    assert max(excesses) <= 0.15


@pytest.mark.parametrize("joined", [0, 0.5, 1])
@pytest.mark.parametrize("seed", [1, 3])
def test_the_same_jobs_buy_no_more_while_their_machines_boot_and_join(seed, joined):
    seen, _ = puzzle(seed)
    seen = after_launching(seen, Planner().plan(seen))
    chance, empty = random.Random(seed), {each.name: each.machine for each in seen.groups}
    nodes = [
        idle(node.id, node.group, empty[node.group], 1) if chance.random() < joined else node
        for node in seen.nodes
    ]
    seen = seen.model_copy(update={"nodes": nodes})
    made = Planner().plan(seen)
    assert_sound(seen, made)
    assert (made.launch, made.waiting) == ({}, [])
