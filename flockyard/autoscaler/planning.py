"""The planner under a deadline. It guards itself against costly jobs; this is the net below."""

from flockyard.autoscaler.deadline import CallFailed, Child
from flockyard.planner.ads import is_plain
from flockyard.planner.plan import Plan
from flockyard.planner.planner import Planner
from flockyard.planner.snapshot import Form, Job, Snapshot
from flockyard.spec.errors import UserError
from flockyard.spec.values import Os

PLAN_SECONDS = 30
_NO_MATCH = "[ Requirements = false ]"


class Planning:
    def __init__(self, seconds: float = PLAN_SECONDS) -> None:
        self._seconds = seconds
        self._child = Child(Planner)
        self._harmless: set[str] = set()
        self._suspects: set[str] = set()

    def plan(self, snapshot: Snapshot) -> Plan:
        ads = {job.ad for job in snapshot.jobs}
        self._suspects &= ads
        try:
            plan = self._without_suspects(snapshot)
        except CallFailed:
            self._suspects |= {ad for ad in ads - self._harmless if not is_plain(ad)}
            plan = self._without_suspects(snapshot)
        self._harmless = ads - self._suspects
        return plan

    def explain(self, text: str, os: Os, snapshot: Snapshot) -> Form:
        try:
            answer = self._child.call(self._seconds, _explain, text, os, snapshot)
        except CallFailed as error:
            raise UserError(f"these jobs could not be explained: {error}") from None
        if isinstance(answer, str):
            raise UserError(answer)
        return answer

    def close(self) -> None:
        self._child.close()

    def _without_suspects(self, snapshot: Snapshot) -> Plan:
        if not self._suspects:
            return self._child.call(self._seconds, Planner.plan, snapshot)
        jobs = [self._disarmed(job) for job in snapshot.jobs]
        snapshot = snapshot.model_copy(update={"jobs": jobs})
        plan = self._child.call(self._seconds, Planner.plan, snapshot)
        warning = f"{len(self._suspects)} shapes of job are set aside: with them, planning failed."
        return plan.model_copy(update={"warnings": [*plan.warnings, warning]})

    def _disarmed(self, job: Job) -> Job:
        return job.model_copy(update={"ad": _NO_MATCH}) if job.ad in self._suspects else job


def _explain(_: Planner, text: str, os: Os, snapshot: Snapshot) -> Form | str:
    # A pass needs neither, and its process is forked again and again.
    from flockyard.autoscaler.job_files import read_jobs
    from flockyard.planner.explain import explain

    try:
        return explain(read_jobs(text, os), snapshot)
    except UserError as error:
        return str(error)
