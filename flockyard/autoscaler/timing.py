"""The waits that follow from a pool's intervals."""

from dataclasses import dataclass

from flockyard.spec.settings import Intervals


@dataclass(frozen=True)
class Timing:
    intervals: Intervals

    @property
    def stale_slot(self) -> float:
        """The collector keeps a silent worker's ad for many minutes, so its age must tell."""
        return 3 * self.intervals.update + 10

    @property
    def stale_digest(self) -> float:
        return 3 * self.intervals.demand + 10

    @property
    def settle(self) -> float:
        """By then, whoever is alive has found a restarted collector."""
        return max(self.stale_slot, self.stale_digest)

    @property
    def gap(self) -> float:
        """In a longer time between passes, a machine may have joined and left unseen."""
        return self.stale_slot + self.intervals.loop

    @property
    def patience(self) -> float:
        """A schedd takes about 40 s to flock, and the negotiator some cycles to place a job."""
        return 60 + 4 * self.intervals.update

    @property
    def probation(self) -> float:
        """A machine that falls sick sooner than this after joining counts against its group."""
        return 3 * self.patience

    @property
    def switch(self) -> float:
        """It may fire two minutes late, and a worker that powers off before then is replaced."""
        return max(self.intervals.dead_man - 120, self.intervals.dead_man / 2)
