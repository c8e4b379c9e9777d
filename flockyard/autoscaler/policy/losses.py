"""Machines that went while they may have had jobs, so that their jobs need not wait out a lease.

A schedd cannot tell a dead machine from a broken line. Here there are two witnesses: the provider
no longer has the machine, and the collector no longer hears it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from flockyard.autoscaler.lifecycle.machine import Machine, Terminating
from flockyard.autoscaler.lifecycle.state import Loss, State
from flockyard.autoscaler.policy import launches
from flockyard.autoscaler.policy.observation import CollectorView, Observation
from flockyard.autoscaler.rules import Rules
from flockyard.autoscaler.status import Decision
from flockyard.providers.interface import LAG_SECONDS, GroupListing
from flockyard.spec import names

_MOST_NAMED = 500
_MOST_ASKED = 500


def to_ask_about(
    rules: Rules, state: State, listings: Mapping[str, GroupListing], view: CollectorView
) -> list[str]:
    if not view.readable or view.settling:
        return []
    losses = _standing(rules, state, listings, state.losses)
    due = [n for n, loss in losses.items() if not loss.is_sure and _is_long_ago(rules, loss.since)]
    # A site that cannot tell of its pilots is no witness.
    blind = (rules.groups[name].site for name, listing in listings.items() if listing.blind)
    unknown = tuple(names.pilot_node(site, "") for site in blind if site)
    return [name for name in due if not name.startswith(unknown)][:_MOST_ASKED]


def review(rules: Rules, state: State, seen: Observation) -> State:
    losses, loss = dict(state.losses), Loss(rules.now)
    for name, machine in state.machines.items():
        if name in seen.running and name not in seen.eventful:
            continue
        if machine.group in seen.listings and _may_have_jobs(rules, machine):
            losses.setdefault(name, loss)
    losses = _standing(rules, state, seen.listings, losses)
    for name, heard_at in seen.last_heard.items():
        is_sure = _is_long_ago(rules, heard_at)
        losses[name] = Loss(state.losses[name].since if is_sure else heard_at, is_sure)
    return replace(state, losses=losses)


def events(rules: Rules, before: State, after: State) -> Iterator[Decision]:
    for name, loss in after.losses.items():
        if loss.is_sure and loss != before.losses[name]:
            why = "it is gone, so its jobs are freed"
            yield Decision(time=rules.now, action="lost", subject=name, reason=why)


def lost(state: State) -> list[str]:
    return [name for name, loss in state.losses.items() if loss.is_sure][-_MOST_NAMED:]


def _may_have_jobs(rules: Rules, machine: Machine) -> bool:
    phase, work = machine.phase, machine.work
    if isinstance(phase, Terminating) and phase.why_stopped:
        return bool(work.joined_at) and work.idle_since is None
    # One that we removed was empty, unless we gave it up for its silence.
    if isinstance(phase, Terminating) and phase.unknown_for <= rules.timing.intervals.lost:
        return False
    # An idle pilot leaves by itself.
    return bool(work.joined_at) and not (rules.groups[machine.group].site and work.idle_since)


def _standing(
    rules: Rules, state: State, listings: Mapping[str, GroupListing], losses: Mapping[str, Loss]
) -> dict[str, Loss]:
    """Without machines that are alive, and those whose jobs' leases have ended anyway."""
    listed = (launches.live(state, listing) for listing in listings.values())
    live = set[str]().union(*listed) if losses else ()
    oldest = rules.now - rules.manifest.pool.policy.jobs.lease
    return {
        name: each for name, each in losses.items() if name not in live and each.since >= oldest
    }


def _is_long_ago(rules: Rules, time: float) -> bool:
    return rules.now - time > max(LAG_SECONDS, 1.5 * rules.timing.intervals.update)
