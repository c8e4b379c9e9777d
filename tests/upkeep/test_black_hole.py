"""Whose fault fast failures are, in simulated time."""

import heapq
import json
import random
import subprocess
from pathlib import Path

import pytest
from flockyard.node.features.black_hole import COLUMNS, SAMPLE, Judge

from tests.autoscaler.real_pool import eventually, using
from tests.environments import ROOT
from tests.upkeep.monitor import powershell

FAST, PATIENCE = 60, 300
SETTLED = ("", "", "true")
# Whether a failure elsewhere, in that cluster, excuses a streak that began in desk#7.
EXCUSES = {"desk#6": False, "desk#7": True, "desk#10": True, "far#6": True, "desk#ann@x": True}


def ad(number, code=1, seconds=1, user="ann", cluster=7, **more):
    return {
        "User": f'"{user}@x"',
        "GlobalJobId": f'"desk#{cluster}.{number}#1"',
        "ExitCode": str(code),
        "JobDuration": str(seconds),
        **more,
    }


def row(host, outcomes="", user="undefined", job="undefined", age="undefined"):
    return f"{host}\t{outcomes}\t{user}\t{job}\t{age}\n"


def verdict(judge, now, *ads):
    for each in ads:
        judge.ended(each, now)
    judge.decide(now)
    return judge.fault, judge.doubt, judge.welcome


@pytest.fixture
def judge():
    return Judge("here", 2, FAST, PATIENCE)


def test_a_lone_machine_turns_only_the_failing_user_away_and_only_for_a_while(judge):
    fault, doubt, welcome = verdict(judge, 0, *map(ad, range(3)))
    assert (fault, bool(doubt), welcome) == ("", True, 'TARGET.User =!= "ann@x"')
    assert verdict(judge, PATIENCE) == SETTLED
    assert verdict(judge, PATIENCE + 1, *map(ad, range(3, 500))) == SETTLED


def test_the_fast_failures_of_several_users_close_a_lone_machine(judge):
    ads = [ad(0, user=user, cluster=i) for i, user in enumerate(["ann", "ann", "bo", "cy"])]
    assert verdict(judge, 0, *ads)[::2] == ("", "false")
    assert verdict(judge, PATIENCE)[0].startswith("black-hole: 4 jobs")


def test_an_excuse_outlasts_the_machine_that_gave_it(judge):
    verdict(judge, 0, *map(ad, range(3)))
    judge.hear(row("there", "ann@x/desk#7/0/1/-1"), 1)
    assert verdict(judge, 1) == SETTLED
    judge.hear("", 2)
    assert verdict(judge, 2) == SETTLED


@pytest.mark.parametrize(("cluster", "excuses"), EXCUSES.items())
def test_a_cluster_that_failed_elsewhere_is_no_excuse_for_a_newer_one(judge, cluster, excuses):
    verdict(judge, 0, ad(0, cluster=7), ad(0, cluster=8), ad(1, cluster=8))
    judge.hear(row("there", f"ann@x/{cluster}/0/1/-1"), 1)
    assert (verdict(judge, 1) == SETTLED) == excuses


@pytest.mark.parametrize(
    "harmless",
    [
        {"seconds": FAST},
        {"code": 0},
        {"ToE": '[ How = "DEACTIVATE_CLAIM" ]'},
        {"VacateReasonCode": "1001"},
        {"ExitSignal": "15", "ExitBySignal": "true"},
    ],
)
def test_jobs_that_last_succeed_or_are_removed_raise_no_doubt(judge, harmless):
    assert verdict(judge, 0, *(ad(n, **harmless) for n in range(50))) == SETTLED


def test_jobs_that_are_submitted_one_by_one_show_a_black_hole_too(judge):
    verdict(judge, 0, *(ad(0, cluster=n, TotalSubmitProcs="1") for n in (1, 2, 3)))
    judge.hear(row("there", "", "ann@x", "desk#4.0#1", FAST), 1)
    assert verdict(judge, 1) == SETTLED
    assert verdict(judge, 2, ad(0, cluster=5, TotalSubmitProcs="1"))[0].startswith("black-hole")


def sample(failing, cluster="desk#7"):
    tallies = ["0/3/-1"] * failing + ["3/0/9"] * (SAMPLE - failing)
    return "".join(row(f"m{n}", f"ann@x/{cluster}/{each}") for n, each in enumerate(tallies))


@pytest.mark.parametrize(
    ("heard", "is_enough"),
    [(sample(9), True), (sample(5), True), (sample(4), False), (sample(9, "desk#6"), False)],
)
def test_a_sample_is_enough_only_if_those_jobs_fail_on_most_of_it(judge, heard, is_enough):
    before = verdict(judge, 0, *map(ad, range(3)))
    assert judge.is_enough(heard, 1) == is_enough
    assert verdict(judge, 1) == before


@pytest.mark.lab
@pytest.mark.slow
def test_a_real_collector_gives_the_sample_without_forking(judge, pool):
    slot = 'MyType = "Machine"\nName = "m{0}"\nMachine = "m{0}"\nSlotID = 1\n'
    slot += 'MyAddress = "<127.0.0.1:1>"\nFlockyardOutcomes = "ann@x/desk#7/0/3/-1"\n'
    advertise = "condor_advertise", "-multiple", "UPDATE_STARTD_AD"
    pool.run(*advertise, text="\n".join(map(slot.format, range(30))), **using("worker"))
    verdict(judge, 0, *map(ad, range(3)))

    def ask(limit, constraint):
        options = "-limit", str(limit), "-constraint", constraint, "-af:t", *COLUMNS
        return pool.run("condor_status", *options, **using("worker"))

    def forks():
        return (pool.folder / "log/CollectorLog").read_text().count("forked new")

    eventually(lambda: len(ask(500, judge.question()).splitlines()) == 30)
    assert (before := forks())
    assert judge.is_enough(ask(SAMPLE, judge.sample_question()), 1)
    assert forks() == before


def test_failures_minutes_apart_raise_no_doubt(judge):
    for n in range(20):
        assert verdict(judge, 200 * n) == SETTLED
        assert verdict(judge, 200 * n, ad(0, cluster=n)) == SETTLED


def simulate(cores, holes, machines, fails, seconds):
    """300 jobs of one cluster. A machine learns of an end once its core has begun the next."""
    judges = [Judge(f"m{i}", cores, FAST, PATIENCE) for i in range(machines)]
    waiting, running, started = list(range(300))[::-1], {}, [0] * machines
    events = [(core / 100, m, core) for m in range(machines) for core in range(cores)]
    heapq.heapify(events)
    while waiting and events[0][0] < 20_000:
        now, m, core = heapq.heappop(events)
        judge, done = judges[m], running.pop((m, core), None)
        is_open = not judge.fault and judge.welcome == "true"
        if done:
            judge.ended(done[2], now)
        elif judge.is_suspect():
            table = [row(f"m{i}", other.outcomes(now)) for i, other in enumerate(judges)]
            for (i, _), (began, number, _) in running.items():
                job = f"desk#7.{number}#1"
                table.append(row(f"m{i}", judges[i].outcomes(now), "ann@x", job, int(now - began)))
            judge.hear("".join(table), now)
        judge.decide(now)
        took = 5
        if is_open:
            number = waiting.pop()
            took, code = (1, 1) if m < holes or fails(number) else (seconds(), 0)
            running[m, core] = now, number, ad(number, code, took)
            started[m] += 1
        heapq.heappush(events, (now + took, m, core))
    return [bool(judge.fault) for judge in judges], started


@pytest.mark.parametrize("cores", [1, 2, 8])
@pytest.mark.parametrize("seconds", [2, 100, 1000])
def test_a_black_hole_alone_is_out_after_at_most_five_jobs_a_core(cores, seconds):
    chance = random.Random(cores * seconds)
    sick, started = simulate(cores, 1, 3, lambda _: False, lambda: chance.uniform(1, 2) * seconds)
    assert sick == [True, False, False]
    assert started[0] <= 5 * cores


@pytest.mark.parametrize("cores", [1, 2, 8])
@pytest.mark.parametrize("first_bad", [0, 1, 10, 100])
@pytest.mark.parametrize("seconds", [2, 200])
def test_a_cluster_that_fails_from_some_job_on_takes_out_no_machine(cores, first_bad, seconds):
    chance = random.Random(first_bad)
    sick, started = simulate(
        cores, 0, 3, lambda number: number >= first_bad, lambda: chance.uniform(1, 2) * seconds
    )
    assert (sick, sum(started)) == ([False] * 3, 300)


def random_history(chance):
    steps, now, alone = [], 0, chance.random() < 0.3
    for number in range(25):
        now += chance.choice([1, 1, 1, 1, 1, 1, 100, 400, 4000])
        user, cluster = chance.choice([("ann", 7)] * 5 + [("ann", 8), ("b o", 9)])
        if chance.random() < 0.75:
            ended = ad(number, int(chance.random() < 0.93), 1.5, user, cluster)
            if alone:
                ended |= ad(0, 1, 1.5, user, number, TotalSubmitProcs="1")
            steps.append({"now": now, "ended": ended, "heard": ""})
        else:
            best, bad = chance.randrange(25), chance.choice([0, 0, 1])
            told = chance.choice(["", f"ann@x/desk#7/5/{bad}/{best}", f"b_o@x/desk#3/0/{bad}/-1"])
            job = f"desk#{best}.0#1" if alone else f"desk#7.{chance.randrange(25)}#1"
            heard = row(
                chance.choice(["a", "a", "here"]), told, "ann@x", job, chance.choice([5, 70])
            )
            steps.append({"now": now, "ended": None, "heard": heard + row("b") + "a warning"})
    return {"cores": chance.choice([1, 2]), "steps": steps}


@pytest.mark.lab
@pytest.mark.slow
def test_windows_comes_to_the_same_verdicts(tmp_path):
    histories, expected = [random_history(random.Random(seed)) for seed in range(20)], []
    for cluster in EXCUSES:
        steps = [{"now": 0, "ended": ad(0, cluster=number), "heard": ""} for number in (7, 8)]
        steps.append({"now": 1, "ended": None, "heard": row("a", f"ann@x/{cluster}/0/1/-1")})
        histories.append({"cores": 1, "steps": steps})
    for heard in (sample(5), sample(4), sample(9, "desk#6")):
        steps = [{"now": 0, "ended": ad(number), "heard": ""} for number in (1, 2)]
        histories.append({"cores": 1, "steps": [*steps, {"now": 1, "ended": None, "heard": heard}]})
    for history in histories:
        judge = Judge("here", history["cores"], FAST, PATIENCE)
        for step in history["steps"]:
            if step["ended"]:
                judge.ended(step["ended"], step["now"])
            else:
                expected += [str(judge.is_enough(step["heard"], step["now"]))]
                expected += [judge.sample_question(), judge.question()]
                judge.hear(step["heard"], step["now"])
            expected.append("|".join((*verdict(judge, step["now"]), judge.outcomes(step["now"]))))
    for kind in ("do well on other", " users|", "|false|", "|TARGET.User", "TARGET.ClusterId"):
        assert any(kind in line for line in expected), kind
    (tmp_path / "histories").write_text(json.dumps(histories))
    script = ROOT / "scripts/node/features/black-hole.ps1"
    command = [powershell(tmp_path), "-File", Path(__file__).with_name("replay.ps1"), script]
    done = subprocess.run([*command, tmp_path / "histories"], capture_output=True, text=True)
    assert done.stdout.splitlines() == expected, done.stderr
