import json
from pathlib import Path

import pytest

from flockyard.planner.planner import Planner
from flockyard.planner.snapshot import Limit, parse_snapshot
from tests.planner.pools import assert_sound, group, idle, job, machine, node, plan, reasons

PLANS = Path(__file__).with_name("plans")
EXPECTED = json.loads((PLANS / "expected.json").read_text())
GPU = machine(GPUs=1)
LARGE = machine(32, 64_000)


@pytest.mark.parametrize("case", EXPECTED)
def test_a_known_snapshot_gives_its_known_plan(case):
    seen = parse_snapshot((PLANS / f"{case}.json").read_text())
    made = Planner().plan(seen)
    assert_sound(seen, made)
    found = made.model_dump(include={"launch", "drain", "terminate"}) | {"waiting": reasons(made)}
    assert {key: value for key, value in found.items() if value} == EXPECTED[case]


def test_jobs_under_a_spent_concurrency_limit_launch_nothing():
    made = plan([job(100, ConcurrencyLimits='"matlab"')], concurrency_limits={"matlab": 0})
    assert (made.launch, reasons(made)) == ({}, {"concurrency-limit": 100})


@pytest.mark.parametrize(
    ("limits", "admitted"),
    [("matlab", 10), ("MATLAB:2", 5), ("matlab.toolbox", 10), ("matlab, db", 3), ("ansys", 0)],
)
def test_a_concurrency_limit_admits_its_share(limits, admitted):
    jobs = [job(100, cpus=8, ConcurrencyLimits=f'"{limits}"')]
    made = plan(jobs, concurrency_limits={"matlab": 10, "db": 3})
    assert made.launch.get("small", 0) == admitted


def test_a_limit_is_not_spent_on_jobs_that_can_run_nowhere():
    jobs = [job(5, cpus=64, ConcurrencyLimits='"db"'), job(5, cpus=8, ConcurrencyLimits='"db"')]
    made = plan(jobs, concurrency_limits={"db": 5})
    assert (made.launch, reasons(made)) == ({"small": 5}, {"no-match": 5})


def test_held_dagman_grid_and_oversized_jobs_launch_nothing_and_each_is_told_why():
    made = plan([job(JobStatus=5), job(JobUniverse=7), job(JobUniverse=9), job(cpus=64)])
    assert made.launch == {}
    for waiting, word in zip(made.waiting, ["held", "DAGMan", "grid", "cpus"], strict=True):
        assert word in waiting.detail


def test_the_jobs_of_every_user_count():
    jobs = [job(8, Owner=f'"{name}"') for name in ("a", "b", "c")]
    assert plan(jobs).launch == {"small": 3}


def test_a_free_worker_with_too_little_time_left_is_no_room():
    jobs = [job(Requirements="TARGET.TimeToLive >= 8 * 3600")]
    groups = [group(machine=machine(TimeToLive=86_400))]
    made = plan(jobs, groups, [idle("old", slot=machine(TimeToLive=3600))])
    assert (made.launch, made.drain) == ({"small": 1}, ["old"])


def test_a_busy_worker_stays_when_demand_reads_as_zero():
    made = plan([], nodes=[node("busy", slot=machine(0, 0), age_seconds=10**6)])
    assert made.drain == made.terminate == []


def test_a_node_that_left_the_collector_is_terminated_only_after_its_grace_period():
    nodes = [node(name, "unknown", unknown_seconds=s) for name, s in (("new", 99), ("old", 101))]
    assert plan([], [group(lost_seconds=100)], nodes).terminate == ["old"]


def test_a_node_costs_money_until_it_is_no_longer_listed():
    made = plan([job()], nodes=[node("going", "drained")], budget_per_hour=1.5)
    assert (made.terminate, made.launch, reasons(made)) == (["going"], {}, {"budget": 1})


def test_jobs_wait_for_a_home_machine_first():
    jobs = [job(8, row={"waited_seconds": seconds}) for seconds in (299, 300)]
    made = plan(jobs, burst_after_seconds=300)
    assert (made.launch, reasons(made)) == ({"small": 1}, {"burst-after": 8})


def test_a_stalled_shape_buys_nothing():
    made = plan([job(8, row={"stalled": True})])
    assert (made.launch, reasons(made)) == ({}, {"stalled": 8})


def test_small_machines_win_at_an_equal_price_per_core():
    assert plan([job(32)], [group("large", 4, LARGE), group()]).launch == {"small": 4}


def test_large_machines_win_where_a_shared_maximum_is_tight():
    groups = [group("large", 4, LARGE, workers="w"), group(workers="w")]
    made = plan([job(64)], groups, limits={"w": Limit(max=2)})
    assert (made.launch, made.waiting) == ({"large": 2}, [])


def test_demand_spills_from_a_full_market_to_the_next_cheapest():
    groups = [group("dear", 3), group("spot", 1, max=2), group("on-demand", 2)]
    assert plan([job(40)], groups).launch == {"spot": 2, "on-demand": 3}


def test_a_job_with_no_use_for_a_gpu_buys_none():
    made = plan([job(16)], [group(max=1), group("gpu", 0.5, GPU)])
    assert (made.launch, reasons(made)) == ({"small": 1}, {"group-full": 8})


def test_other_jobs_use_the_cores_that_a_gpu_job_leaves():
    made = plan([job(7), job(RequestGPUs=1)], [group(), group("gpu", 3, GPU)])
    assert made.launch == {"gpu": 1}


def test_a_custom_resource_limits_how_many_jobs_share_a_machine():
    dongles = machine(MachineResources='"Cpus Memory Dongles"', Dongles=2)
    jobs = [job(5, RequestDongles=1, Requirements="TARGET.Dongles >= RequestDongles")]
    assert plan(jobs, [group(), group("licensed", 2, dongles)]).launch == {"licensed": 3}


def test_a_request_may_depend_on_the_machine():
    whole = job(3, cpus="TARGET.Cpus", memory="TARGET.Memory")
    assert plan([whole], [group("large", 4, LARGE), group()]).launch == {"small": 3}


def test_memory_is_rounded_up_as_the_startd_does():
    assert plan([job(8, memory=129)], [group(machine=machine(8, 1100))]).launch == {"small": 2}


def test_the_fullest_machine_is_filled_first_so_that_an_empty_one_can_go():
    made = plan([job(2)], nodes=[idle("empty"), node("half", slot=machine(4))])
    assert (made.expected, made.drain) == ({"half": {0: 2}}, ["empty"])


def test_a_warm_minimum_is_filled_before_more_is_bought():
    made = plan([job(20)], [group("cheap", 0.5), group(min=2)])
    assert made.launch == {"small": 2, "cheap": 1}


def test_a_shared_minimum_is_kept_on_the_cheapest_group():
    groups = [group("large", 4, LARGE, workers="w"), group(workers="w")]
    limits = {"w": Limit(min=1, max=9)}
    assert plan([], groups, limits=limits).launch == {"small": 1}
    alone = plan([], groups, [idle("dear", "large")], limits=limits)
    assert (alone.launch, alone.drain) == ({"small": 1}, [])
    assert plan([], groups, [idle("dear", "large"), idle("cheap")], limits=limits).drain == ["dear"]


@pytest.mark.parametrize(("most", "budget"), [(1, None), (9, 4.5)])
def test_an_idle_minimum_makes_way_for_a_job_that_needs_a_larger_machine(most, budget):
    groups = [group("large", 4, LARGE, workers="w"), group(workers="w")]
    caps = {"limits": {"w": Limit(min=1, max=most)}, "budget_per_hour": budget}
    stages = [[idle("warm")], [node("warm", "draining")], [node("warm", "drained")], []]
    plans = [plan([job(cpus=32)], groups, nodes, **caps) for nodes in stages]
    assert plans[0].drain == ["warm"]
    assert [made.launch for made in plans] == [{}, {}, {}, {"large": 1}]


def test_an_idle_minimum_stays_if_its_going_would_not_help():
    groups = [group("large", 4, LARGE, workers="w"), group(workers="w")]
    caps = {"limits": {"w": Limit(min=1, max=1)}, "budget_per_hour": 3}
    assert plan([job(cpus=32)], groups, [idle("warm")], **caps).drain == []


def test_a_retiring_group_is_drained_and_its_jobs_go_elsewhere():
    groups = [group(retiring=True, min=1), group("new", 2)]
    made = plan([job()], groups, [node("busy", slot=machine(4))])
    assert (made.drain, made.launch) == (["busy"], {"new": 1})
