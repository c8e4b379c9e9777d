"""Seeded histories of many passes. docs/autoscaler.md says how to run more of them."""

import os
import re
from collections import Counter
from dataclasses import replace

import pytest

from flockyard.autoscaler import act, availability, health, nodes, orders, rolling, roster, usage
from flockyard.backends.ec2 import Ec2
from flockyard.planner import fleet, shrinking
from tests.autoscaler.model import htcondor
from tests.autoscaler.model.history import FAULTS, live_through
from tests.autoscaler.model.world import Violation

QUICK = 15
HISTORIES = int(os.environ.get("FLOCKYARD_HISTORIES", "80"))


def tally_of(seeds):
    tally, broken = Counter(), {}
    for seed in seeds:
        try:
            tally += live_through(seed).tally
        except Violation as violation:
            broken[seed] = str(violation)
    assert not broken, "replay one with live_through(seed)"
    return tally


def test_no_rule_is_broken_in_a_few_histories():
    assert tally_of(range(HISTORIES, HISTORIES + QUICK))["machines"] > QUICK


@pytest.mark.slow
def test_no_rule_is_broken_in_many_histories():
    tally = tally_of(range(HISTORIES))
    print(dict(tally))
    expected = {"deaths", "failed passes", "passes that gave way", "abandoned", "plagues"}
    expected |= {"rolling drains", "sick drains"}
    assert expected | {fault.__name__ for fault in FAULTS} <= tally.keys()


def test_a_seed_gives_the_same_history_again():
    first, second = live_through(1), live_through(1)
    assert (first.wire.calls, first.decisions) == (second.wire.calls, second.decisions)


def no_drain(patch):
    patch.setattr(shrinking, "has_idled", lambda *_: False)
    patch.setattr(fleet, "is_finished", fleet.has_idled)
    patch.setattr(act.Actor, "_is_still_safe", lambda *_: True)


def missing_means_dead(patch):
    real = nodes._state
    patch.setattr(nodes, "_state", lambda *given: real(*given).replace("unknown", "booting"))


def listing_is_trusted(patch):
    patch.setattr(roster, "LAG_SECONDS", 0)


def hourly_budget_is_ignored(patch):
    patch.setattr(availability, "hourly_budget", lambda *_: None)


def spend_is_not_counted(patch):
    patch.setattr(usage.Ledger, "spent", lambda *_: 0)


def switch_is_not_set(patch):
    patch.setattr(Ec2, "expire", lambda *_: None)


def size_is_never_lowered(patch):
    real = orders._resize

    def only_launches(*given):
        order = real(*given)
        return order if order and order.launch else None

    patch.setattr(orders, "_resize", only_launches)


def all_are_rolled_at_once(patch):
    patch.setattr(rolling, "pace", lambda *_: rolling.Pace(99, 99))


def none_is_rolled(patch):
    patch.setattr(shrinking, "rolled", lambda *_: [])


def any_release_will_do(patch):
    patch.setattr(rolling, "is_current", lambda *_: True)


def cordons_are_ignored(patch):
    patch.setattr(nodes, "_apart", lambda *_: None)


def any_drain_is_ours(patch):
    real = htcondor._slot

    def slot(heard_at, worker, as_of):
        return replace(real(heard_at, worker, as_of), closed_by_us=bool(worker.closed_by))

    patch.setattr(htcondor, "_slot", slot)
    patch.setattr(act.Actor, "_is_still_safe", lambda *_: True)


def no_group_is_paused(patch):
    patch.setattr(health, "_everywhere", lambda *_: 0)


BUGS = {
    no_drain: "busy machine",
    missing_means_dead: "busy machine",
    listing_is_trusted: "passed the (limit|hourly budget)",
    hourly_budget_is_ignored: "hourly budget",
    spend_is_not_counted: "month's budget",
    switch_is_not_set: "dead man's switch",
    size_is_never_lowered: "return to its minimum",
    all_are_rolled_at_once: "rolled at once",
    none_is_rolled: "never replaced",
    any_release_will_do: "another release was learned",
    cordons_are_ignored: "cordoned machine",
    any_drain_is_ours: "someone else's drain",
    no_group_is_paused: "in a loop",
}


@pytest.mark.slow
@pytest.mark.parametrize("bug", BUGS)
def test_the_histories_catch_a_planted_bug(bug, monkeypatch):
    bug(monkeypatch)
    for seed in range(500):
        try:
            live_through(seed)
        except Violation as violation:
            if re.search(BUGS[bug], str(violation)):
                return
    pytest.fail("no history showed it")
