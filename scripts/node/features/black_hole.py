"""Tells a machine on which jobs fail at once from jobs that would fail on any machine.

After a streak of fast failures the machine turns their user away, and asks the others how the same
cluster of jobs fares with them. black-hole.ps1 does the same on Windows.
"""

from __future__ import annotations

import re
from collections import defaultdict
from copy import copy
from dataclasses import astuple, dataclass, replace

REMEMBERED_CLUSTERS = 10
LONGEST_STREAK = 1000
HOUR = 3600
# The collector answers without forking if it is asked for fewer than ten ads.
SAMPLE = 9
NUMBER = re.compile(r"\d+(\.\d+)?([eE][-+]?\d+)?")
COLUMNS = ("Machine", "FlockyardOutcomes", "RemoteUser", "GlobalJobId", "MyCurrentTime-JobStart")


@dataclass(frozen=True)
class Job:
    user: str
    cluster: str
    number: int


@dataclass(frozen=True)
class Outcome:
    """How one cluster has fared on one machine."""

    user: str
    cluster: str
    good: int = 0
    bad: int = 0
    # The highest job that did well. A cluster's jobs start in order, so no clock need be compared.
    best: int = -1


def plain(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_@.#-]", "_", text)[:100]


def job_of(user: str, global_id: str, alone: bool = False) -> Job | None:
    """The jobs that a user submits one by one, as DAGMan does, count as one cluster."""
    found = re.fullmatch(r"(.*)#(\d+)\.(\d+)#\d+", global_id)
    if not found or not re.fullmatch(r'[^"\\\x00-\x1f]+', user):
        return None
    if alone:
        return Job(user, f"{plain(found[1])}#{plain(user)}", int(found[2]))
    return Job(user, f"{plain(found[1])}#{found[2]}", int(found[3]))


def is_older(cluster: str, than: str) -> bool:
    """As far as numbers tell, which they do only within one schedd."""
    found = re.fullmatch(r"(.*)#(\d{1,9}) \1#(\d{1,9})", f"{cluster} {than}")
    return found is not None and int(found[2]) < int(found[3])


class Judge:
    def __init__(self, host: str, cores: int, fast: float, patience: float) -> None:
        self._host, self._cores, self._fast, self._patience = host, cores, fast, patience
        self._streak: list[tuple[float, Job]] = []
        self._doubted_at: dict[str, float] = {}
        self._excused: set[str] = set()
        self._outcomes: dict[str, tuple[float, Outcome]] = {}
        self._elsewhere: dict[str, list[Outcome]] = {}
        self._running_elsewhere: set[str] = set()
        self.fault, self.doubt, self.welcome = "", "", "true"

    def ended(self, ad: dict[str, str], now: float) -> None:
        """Takes a job's ad from the startd's history."""
        user, global_id = (ad.get(name, "").strip('"') for name in ("User", "GlobalJobId"))
        job = job_of(user, global_id, alone=ad.get("TotalSubmitProcs") == "1")
        stopped = "DEACTIVATE" in ad.get("ToE", "") or ad.get("ExitSignal") in ("9", "15")
        # That reason replaced ToE in 24.8. But a job that could not start gets one too.
        if not job or stopped or ("VacateReasonCode" in ad and "JobDuration" in ad):
            return
        # A job that could not even start has only the starter's time.
        lasted = ad.get("JobDuration", ad.get("RemoteWallClockTime", ""))
        good = (float(lasted) if NUMBER.fullmatch(lasted) else 0) >= self._fast or (
            ad.get("ExitCode") == "0" and ad.get("ExitBySignal") != "true"
        )
        _, old = self._outcomes.pop(job.cluster, (now, Outcome(plain(job.user), job.cluster)))
        new = replace(old, good=old.good + 1, best=max(old.best, job.number))
        self._outcomes[job.cluster] = now, new if good else replace(old, bad=old.bad + 1)
        self._outcomes = dict(list(self._outcomes.items())[-REMEMBERED_CLUSTERS:])
        if good:
            self._acquit()
        else:
            self._streak = [*self._streak[-LONGEST_STREAK:], (now, job)]

    def outcomes(self, now: float) -> str:
        """For the other machines to read. A black hole's word is worth nothing."""
        recent = [each for time, each in self._outcomes.values() if now - time < HOUR]
        return "" if self.fault else ",".join("/".join(map(str, astuple(e))) for e in recent)

    def is_on_guard(self, now: float) -> bool:
        """Whether the next failure must be seen before the job after it starts."""
        return not self.fault and bool(self._streak) and now - self._streak[-1][0] < 600

    def is_suspect(self) -> bool:
        """Two more jobs a core may be under way by now, and two more be lost in trying again."""
        return not self.fault and len(self._streak) > self._cores

    def sample_question(self) -> str:
        """A constraint for one slot of each other machine on which those users' jobs have ended.

        In either question the random slots fill its limit, so that 10,000 at most are searched.
        """
        first = f"SlotID == 1 && DynamicSlot =!= true && ({self._have_ended()})"
        return f'Machine != "{self._host}" && ({first} || random(1000) == 0)'

    def question(self) -> str:
        """A constraint for all the slots that have something to say."""
        running = "".join(f'RemoteUser == "{user}" || ' for user in self._by_user())
        return f'Machine == "{self._host}" || {running}{self._have_ended()} || random(20) == 0'

    def is_enough(self, sample: str, now: float) -> bool:
        """Whether those jobs fail on most of it. Then every machine asks, so none may ask more."""
        trial = copy(self)
        trial.hear(sample, now)
        return all(2 * trial._tally(jobs)[0] > SAMPLE for jobs in trial._by_user().values())

    def hear(self, table: str, now: float) -> None:
        """Takes the COLUMNS of those slots."""
        told: dict[str, list[Outcome]] = {}
        clusters: set[str] = set()
        running: defaultdict[str, list[Outcome]] = defaultdict(list)
        for row in (line.split("\t") for line in table.splitlines()):
            if len(row) != len(COLUMNS):
                continue
            host, outcomes, user, global_id, age = row
            job = job_of(user, global_id) if age.isdecimal() and int(age) >= self._fast else None
            if host.lower() == self._host.lower():
                if job and self._streak and now - int(age) > self._streak[0][0]:
                    self._acquit()  # One job has lasted here since the failures began.
                continue
            found = re.findall(r"([^,/]+)/([^,/]+)/(\d+)/(\d+)/(-?\d+)", outcomes)
            told[host] = [Outcome(u, c, int(g), int(b), int(n)) for u, c, g, b, n in found]
            if job:
                clusters.add(job.cluster)
                # A slot's ad does not tell whether a first job is the only one.
                for each in filter(
                    None, (job, None if job.number else job_of(user, global_id, True))
                ):
                    running[host].append(Outcome(plain(user), each.cluster, 1, 0, each.number))
        self._elsewhere = {host: [*running[host], *told[host]] for host in told}
        self._running_elsewhere = clusters

    def decide(self, now: float) -> None:
        # Someone who tries a script again and again, by hand, makes no streak.
        lapse = self._fast + (HOUR if self.is_suspect() else 60)
        if self._streak and self.welcome == "true" and now - self._streak[-1][0] > lapse:
            self._acquit()
        self.doubt, self.welcome = "", "true"
        if not self.is_suspect():
            return
        by_user = self._by_user()
        votes = {user: self._vote(jobs) for user, jobs in by_user.items()}
        # An excuse outlasts the machine that gave it.
        self._excused |= {user for user, vote in votes.items() if vote == "excused"}
        unknown = [user for user, vote in votes.items() if vote == "unknown"]
        open_cases = {user: by_user[user] for user in unknown if user not in self._excused}
        waiting = [
            user
            for user in open_cases
            if now - self._doubted_at.setdefault(user, now) < self._patience
        ]
        counts = [len(jobs) for jobs in open_cases.values()]
        several = sum(counts) - max(counts, default=0) >= max(2, self._cores)
        streak = f"{len(self._streak)} jobs in a row failed within {self._fast:g} s"
        if "guilty" in votes.values():
            self.fault = f"black-hole: {streak}, and their like do well on other machines"
        elif several and not waiting:
            self.fault = f"black-hole: {streak}, for {len(counts)} users"
        else:
            self.doubt = f"{streak}: waiting for another machine to try" if waiting else ""
            self.welcome = "false" if several else self._all_but(open_cases, waiting)

    def _all_but(self, open_cases: dict[str, list[Job]], waiting: list[str]) -> str:
        """While a cluster runs well elsewhere, its next job there will settle the matter."""
        clauses = []
        for user, jobs in open_cases.items():
            if user in waiting:
                clauses.append(f'TARGET.User =!= "{user}"')
            elif jobs[-1].cluster in self._running_elsewhere:
                number = jobs[-1].cluster.rpartition("#")[2]
                clauses.append(f'(TARGET.User =!= "{user}" || TARGET.ClusterId =!= {number})')
        return " && ".join(clauses) or "true"

    def _vote(self, failed: list[Job]) -> str:
        """Guilty takes a job that did well elsewhere between two that failed here."""
        failing, passed = self._tally(failed)
        if len(passed) > failing:
            highest = max(job.number for job in failed if job.cluster == failed[-1].cluster)
            return "guilty" if min(passed) < highest else "try again"
        return "excused" if failing else "unknown"

    def _tally(self, failed: list[Job]) -> tuple[int, list[int]]:
        """On how many machines their like fail, and from each other a later job that did well."""
        last = failed[-1]
        lowest = min(job.number for job in failed if job.cluster == last.cluster)
        failing, passed = 0, []
        for outcomes in self._elsewhere.values():
            same = [each for each in outcomes if each.cluster == last.cluster]
            latest = [each for each in outcomes if each.user == plain(last.user)][-1:]
            # The user may have mended what failed before.
            alike = same or [e for e in latest if not is_older(e.cluster, failed[0].cluster)]
            if 10 * sum(each.bad for each in alike) > sum(each.good for each in alike):
                failing += 1
            elif later := [each.best for each in same if each.best > lowest]:
                passed.append(min(later))
        return failing, passed

    def _by_user(self) -> dict[str, list[Job]]:
        found = defaultdict(list)
        for _, job in self._streak:
            found[job.user].append(job)
        return dict(sorted(found.items()))

    def _have_ended(self) -> str:
        listed = (
            f'stringListMember("{plain(e)}", FlockyardOutcomes, ",/")' for e in self._by_user()
        )
        return " || ".join(listed) or "false"

    def _acquit(self) -> None:
        self._streak, self._doubted_at, self._excused = [], {}, set()
        self._elsewhere, self._running_elsewhere = {}, set()
