"""Configuration and scripts for jobs that lose their machine."""

from flockyard.render.features.part import Machine, Part
from flockyard.render.templates import Files, node_files
from flockyard.spec.machines.declared import declared_seconds
from flockyard.spec.machines.jobs import SECONDS_TO_SAVE, Jobs
from flockyard.spec.pool import PoolSpec
from flockyard.spec.release import WorkersSpec
from flockyard.spec.sites.pilots import PilotsSpec

SUFFIXES = {"linux": "sh", "windows": "ps1"}
# If spot costs 40% of the price and 5% of machines are taken each hour, restarts cost a job of 32
# hours its whole discount. Jobs declare more than they use.
LONG_DECLARED = 48 * 3600
# A job that has lost this much is likely a long one, and its market an unsteady one.
LONG_LOST = 3600


def wants_reliable(jobs: Jobs) -> str:
    """For a machine's ad, whose TARGET is a job."""
    return f'(TARGET.ReliableMachine ?: "") == "prefer" || {_is_unlucky(jobs)}'


def _is_unlucky(jobs: Jobs) -> str:
    return f"(TARGET.NumJobStarts ?: 0) - (TARGET.NumJobCompletions ?: 0) >= {jobs.move_after}"


def reliability_attributes(pool: PoolSpec, spec: WorkersSpec | PilotsSpec) -> dict[str, str]:
    """Spot refuses a job only where the same machine can be had on demand, so none is stranded."""
    if isinstance(spec, PilotsSpec):
        return {"FlockyardReliable": str(spec.reliable).lower(), "FlockyardSafeEnough": "true"}
    if len(spec.markets) == 1:
        reliable = str(spec.markets == ("on-demand",)).lower()
        return {"FlockyardReliable": reliable, "FlockyardSafeEnough": "true"}
    unsafe = f"{wants_reliable(pool.policy.jobs)} || {_is_long(pool.policy.jobs)}"
    return {
        "FlockyardReliable": 'substr(FlockyardGroup, -5) != "-spot"',
        "FlockyardSafeEnough": f"FlockyardReliable || !({unsafe})",
    }


def _is_long(jobs: Jobs) -> str:
    """Whether it would begin anew, and has declared or shown that it would have much to lose."""
    anew = (
        f'(TARGET.OnInterruption ?: "{jobs.on_interruption}") != "resume"'
        " && isUndefined(TARGET.SuccessCheckpointExitCode)"
    )
    declared = f"{declared_seconds('TARGET.', 0)} > {LONG_DECLARED}"
    lost = f"(TARGET.RemoteWallClockTime ?: 0) > {LONG_LOST}"
    return f"({anew} && ({declared} || {lost})) =?= true"


def policy(machine: Machine) -> Part:
    if machine.role != "submit":
        return Part()
    wrapper = node_files("features", "checkpoint.sh")
    return Part(machine.config("interruptions", folder=machine.scripts_folder), wrapper)


def reliability(machine: Machine) -> Part:
    """Workers and pilots have theirs among the attributes from which their ads are predicted."""
    if machine.place != "home" or machine.role == "submit":
        return Part()
    jobs = machine.pool.policy.jobs
    return Part(machine.config("reliable", wants=wants_reliable(jobs), unlucky=_is_unlucky(jobs)))


def closing(machine: Machine) -> Part:
    if machine.role != "execute":
        return Part()
    scripts = node_files("features", f"closing.{SUFFIXES[machine.os]}")
    if (machine.place, machine.os) == ("worker", "linux"):
        scripts |= node_files("linux", "spot_notice.py", "units/flockyard-spot-notice.service")
    return Part(machine.config("closing"), scripts)


def stopping(machine: Machine) -> Part:
    """A home's own machines know no limit of ours."""
    if machine.place == "home" and machine.role != "submit":
        return Part()
    return Part(machine.config("stopping", seconds_to_save=SECONDS_TO_SAVE))


def job_scripts(machine: Machine) -> Part:
    if machine.role != "execute":
        return Part()
    scripts = {} if machine.place == "pilot" else machine.pool.policy.jobs.scripts.on(machine.os)
    patience, suffix = _patience(machine), SUFFIXES[machine.os]
    saver = "save.ps1" if machine.os == "windows" else "save.py"
    files: Files = node_files("features", f"job-event.{suffix}", saver)
    for event, script in scripts.items():
        files[f"on-{event}.{suffix}"] = script.shipped
    has_stop = "stop" in scripts or patience > 0
    values = {
        "patience": patience,
        "has_stop": has_stop,
        "for_every_job": bool(scripts or patience),
    }
    return Part(machine.config("job-scripts", **values), files)


def _patience(machine: Machine) -> int:
    """How long await-broker.ps1 keeps an ended job waiting, where it is needed."""
    pool = machine.pool
    if (machine.place, machine.os, pool.layout) != ("worker", "windows", "outbound"):
        return 0
    return max(pool.intervals.dead_man, pool.policy.jobs.lease)


def undelivered(machine: Machine) -> Part:
    return Part(machine.config("undelivered")) if machine.role == "execute" else Part()
