"""Pilots under the same planner as workers."""

import base64
import json
import math
from dataclasses import replace

import pytest

from flockyard.agent.messages import REPORT
from flockyard.autoscaler.runtime import report, telemetry
from flockyard.providers.sites.provider import SiteMessage
from flockyard.spec.sites.pilots import Site
from tests.autoscaler.model.sites import PENDING, SiteWorld

LONG = {"cpus": 2, "seconds": 5000}


@pytest.fixture
def world():
    world = SiteWorld()
    world.run(40)
    return world


def test_the_free_cluster_fills_first_only_the_rest_is_paid_for_and_all_return_to_zero(world):
    jobs = world.submit(4, cpus=2, seconds=200)
    world.until(lambda: world.where() == {"campus": 3, "small": 1})
    world.until(lambda: set(jobs) <= set(world.pool.finished) and not world.workers())
    world.run(120)
    assert (len(world.campus.jobs), world.launched()) == (3, {"small": 1})
    assert world.status().machines == []


def test_with_no_orders_an_agent_starts_nothing_and_an_old_order_is_none(world):
    world.campus.agent = None
    world.submit(1, **LONG)
    world.until(lambda: world.orders)
    world.wait(60)
    world.campus.restart_agent()
    world.wait(60)
    assert world.campus.jobs == []


def test_when_the_jobs_are_removed_the_queued_pilots_are_cancelled_and_no_other(world):
    world.campus.nodes = 1
    world.submit(3, **LONG)
    world.until(lambda: world.where() and world.campus.count("queued") == 2)
    world.pool.schedds["desk"].idle.clear()
    assert world.until(lambda: not world.campus.count("queued")) <= 40
    assert (world.where(), len(world.campus.jobs)) == ({"campus": 1}, 3)


def test_pilots_that_pend_too_long_are_cancelled_and_the_next_site_gets_their_demand():
    world = SiteWorld({"campus": 0, "partner": 0.01})
    world.campus.nodes = 0
    world.run(40)
    world.submit(2, **LONG)
    assert world.until(lambda: world.where() == {"partner": 2}) > PENDING
    assert (world.campus.count("queued"), world.launched()) == (0, {})
    assert "a pilot has waited over 120 s: Resources" in world.noted("back-off")[0].reason


@pytest.fixture
def overflowed():
    world = SiteWorld(pilots={"pending": 600, "overflow_after": 100})
    world.campus.nodes = 0
    world.run(40)
    world.submit(2, **LONG)
    assert 100 < world.until(world.launched) < 160
    world.until(lambda: sum(world.where().values()) == 2)
    return world


def test_jobs_overflow_while_their_pilots_keep_their_place_for_later_jobs(overflowed):
    world = overflowed
    world.run(200)
    assert [job.state for job in world.campus.jobs] == ["queued"] * 2
    assert "queued for over 100 s" in world.why("campus")
    world.campus.nodes, paid = 9, world.launched()
    world.until(lambda: not world.why("campus"))
    world.submit(2, **LONG)
    world.until(lambda: world.where()["campus"] == 2)
    assert (len(world.campus.jobs), world.launched()) == (2, paid)


def test_late_pilots_are_cancelled_after_pending(overflowed):
    assert 300 < overflowed.until(lambda: not overflowed.campus.count("queued")) < 600


def test_late_pilots_are_cancelled_when_their_group_is_retired(overflowed):
    overflowed.tell(retiring=["campus"])
    assert overflowed.until(lambda: not overflowed.campus.count("queued")) <= 40


@pytest.mark.parametrize("seconds", [60, pytest.param(300, marks=pytest.mark.slow)])
def test_an_agent_that_runs_from_cron_is_not_taken_for_silent_until_it_is(seconds):
    world = SiteWorld(pilots={"pending": 900})
    world.campus.site = replace(world.campus.site, interval=seconds)
    world.campus.restart_agent()
    world.run(seconds + 40)
    world.submit(2, **LONG)
    assert world.until(lambda: world.where() == {"campus": 2}) < seconds + 60
    world.run(3 * seconds)
    assert (len(world.campus.jobs), world.launched(), world.why("campus")) == (2, {}, None)
    world.campus.agent = None
    assert world.until(lambda: world.why("campus"), 2000) <= 3 * seconds + 20


def test_with_no_autoscaler_a_pilot_is_cancelled_before_it_could_outlive_its_token(world):
    world.campus.nodes = 0
    world.submit(1, **LONG)
    world.until(lambda: world.campus.jobs)
    world.wait(PENDING + 120)
    world.campus.nodes = 1
    world.wait(60)
    assert [job.state for job in world.campus.jobs] == ["ended"]


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ({"agent": None}, "agent is silent"),
        ({"down": True}, "Unable to contact slurm controller"),
        ({"refusal": "sbatch failed: Invalid qos"}, "Invalid qos"),
        ({"fails": "node7 has no HTCondor"}, "said: node7 has no HTCondor"),
        ({"token_ends": 1_790_050_000}, "token expires before a pilot would end, at 2026-09-2"),
    ],
)
def test_a_site_that_cannot_deliver_says_why_and_its_demand_moves_elsewhere(world, fault, told):
    vars(world.campus).update(fault)
    world.submit(2, **LONG)
    world.until(world.launched)
    assert told in world.why("campus")
    world.until(lambda: world.where() == {"small": 2} or world.where() == {"large": 2})


def test_at_an_accounts_limit_the_queued_pilots_keep_their_place_and_the_rest_overflows(world):
    vars(world.campus).update(nodes=0, refusal="QOSMaxSubmitJobPerUserLimit", accepts=2)
    world.submit(3, **LONG)
    world.until(lambda: world.where() == {"small": 1})
    assert [job.state for job in world.campus.jobs] == ["queued", "queued"]


def test_retire_does_not_take_a_site_that_it_cannot_see_for_empty(world):
    def uncounted():
        return list(report.uncounted(world.autoscaler().look(world.manifest)))

    assert uncounted() == []
    world.campus.agent = None
    world.restart_collector(after=20)
    assert uncounted() == ["campus"]
    world.run(40)
    assert uncounted() == ["campus"]
    world.run(100)
    assert uncounted() == []
    site = world.manifest.sites["campus"]
    world.manifest.sites["campus"] = site.model_copy(update={"site": Site(kubernetes={})})
    assert uncounted() == ["campus"]


def test_a_sites_token_is_warned_of_three_weeks_before_it_ends(world, capsys):
    world.campus.token_ends = world.now + 22 * 86400
    world.run(40)
    assert world.status().problems == []
    world.campus.token_ends = world.now + 20 * 86400
    world.run(40)
    assert world.status().problems == [
        "the token of the site campus ends on 2026-10-11: install a new join kit there"
    ]
    telemetry.log_pass(world.outcome, 0.1)
    assert json.loads(capsys.readouterr().out.splitlines()[-1])["TokensExpiring"] == 1


def test_an_expired_token_is_named_with_its_time_though_the_site_can_no_longer_say_so(world):
    world.campus.token_ends = world.now + 60
    world.run(400)
    assert "the token of the site campus expired at 2026-09-21" in world.why("campus")
    assert "token expired at 2026-09-21" in world.campus.error


def test_a_silent_sites_pilots_run_on_and_are_still_counted(world):
    world.submit(2, **LONG)
    world.until(lambda: world.where() == {"campus": 2})
    world.campus.agent = None
    world.run(600)
    assert (len(world.status().machines), world.launched()) == (2, {})
    world.campus.restart_agent()
    world.run(60)
    assert [each.state for each in world.status().machines] == ["ready", "ready"]
    assert len(world.campus.jobs) == 2


@pytest.mark.parametrize("is_gone", [False, True])
def test_a_pilot_that_nobody_hears_is_lost_only_once_its_site_says_that_it_is_gone(world, is_gone):
    world.submit(1, **LONG)
    world.until(world.where)
    [(node, pilot)], [job] = world.pool.workers.items(), world.campus.jobs
    world.run(20)
    world.campus.agent, world.pilots, pilot.silent_until = None, lambda _: {}, math.inf
    world.restart_collector()
    world.run(300)
    assert not world.pool.lost
    if is_gone:
        job.state, job.ended_at = "ended", world.now
    world.campus.restart_agent()
    world.run(60)
    assert list(world.pool.lost) == [node] * is_gone


def test_nothing_is_bought_before_the_sites_have_found_a_restarted_collector(world):
    world.campus.agent = None
    world.restart_collector()
    world.submit(1, **LONG)
    world.run(20)
    world.campus.restart_agent()
    world.until(world.where)
    assert world.launched() == {}


def test_the_sites_own_limit_holds_against_the_pools(world):
    site = world.campus.site
    site.groups["campus"] = replace(site.groups["campus"], max=1)
    world.run(20)
    world.submit(2, **LONG)
    world.until(lambda: world.where() == {"campus": 1, "small": 1})
    world.orders["campus"] = replace(world.orders["campus"], launch=50, expires=2**43)
    world.wait(60)
    assert len(world.campus.jobs) == 1


def test_a_kit_that_was_made_for_other_settings_gets_no_orders(world):
    world.campus.site = replace(world.campus.site, kit="other")
    world.campus.restart_agent()
    world.run(20)
    assert "install a new one" in world.why("campus")


def forged(text, sender="site-campus"):
    return SiteMessage(REPORT, sender, 2e9, base64.b64encode(text.encode()).decode())


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[" * 100_000,
        '{"version": 2}',
        '{"as_of": 1, "kit": "", "token_expires": 1' + "0" * 400 + "}",
        '{"as_of": 1, "kit": "", "token_expires": 1, "groups": {"campus": {"max": 1, '
        '"queued": ["x"], "running": [], "ended": [], "failed": {}}}}',
    ],
    ids=range(5),
)
def test_a_broken_report_closes_its_own_site_alone(world, text):
    world.mail["forged"] = forged(text)
    world.submit(1, **LONG)
    world.until(lambda: world.where() == {"small": 1})
    assert "cannot be read" in world.why("campus")


def test_a_report_from_another_identity_is_ignored(world):
    world.mail["forged"] = forged("", sender="site-partner")
    assert world.why("campus") is None


@pytest.mark.parametrize("seed", range(20))
def test_whatever_dies_or_is_lost_no_pilot_is_doubled_or_missed(seed):
    world = SiteWorld(seed=seed, most=50)
    luck, campus = world.wire.random, world.campus
    campus.nodes, wanted = 0, luck.randint(1, 20)
    campus.site.groups["campus"] = replace(campus.site.groups["campus"], pending_seconds=9000)
    for turn in range(60):
        campus.flaky = 0.2 if turn < 45 else 0
        if luck.random() < campus.flaky:
            campus.restart_agent()
        if luck.random() < campus.flaky / 2:
            world.restart_collector()
        listing = world.sites.list(["campus"])["campus"]
        world.wait(luck.choice((0, 4, 12, 70)))
        if not listing.closed:
            world.sites.launch(listing, min(wanted, listing.most))
        world.wait(luck.choice((0, 4, 12)))
        assert len(campus.jobs) <= wanted
    assert len({job.name for job in campus.jobs}) == wanted
