"""Makes `logs/` anew from real daemons: `TZ=UTC python -m tests.timeline.record`.

The tests know the jobs by their numbers. docs/timeline.md shows what is printed for them.
"""

import json
import shutil
import tempfile
from pathlib import Path

from tests.jobs.site import COMPLETED, HELD, RUNNING, Site

LOGS = Path(__file__).with_name("logs")
KNOBS = """
EVENT_LOG = /tmp/pool/EventLog
EVENT_LOG_FORMAT_OPTIONS = ISO_DATE, UTC, SUB_SECOND
MAX_CONCURRENT_UPLOADS = 1
NUM_CPUS = 20
"""
KEPT = ("ClusterId", "JobStatus", "QDate", "CompletionDate", "NumJobStarts", "CheckpointNumber")
KEPT += ("ExitCode", "ExitSignal", "HoldReason", "HoldReasonCode", "HoldReasonSubCode")
ONCE = "[ -e /tmp/pool/ran-{0} ] && exec sleep 3; touch /tmp/pool/ran-{0}; exec sleep 900"
MOVES = 'requirements = regexp("@(doomed|spare)@", TARGET.Name)\njob_lease_duration = 20\n'
BIG = "cp big copy; sleep 2", "transfer_input_files = ../big"
JOBS = [
    ("sleep 2; echo a", ""),
    (ONCE.format(2), MOVES + '+OnInterruption = "hold"'),
    (ONCE.format(3), MOVES + "transfer_input_files = ../big"),
    ("sleep 2; echo >>n; [ $(wc -l <n) = 3 ] && exit 3; exit 85", "checkpoint_exit_code = 85"),
    ("sleep 1", "transfer_output_files = missing"),
    ("true", "hold = true\ntransfer_input_files = gone"),
    (ONCE.format(7), "when_to_transfer_output = on_exit_or_evict"),
    ("sleep 2; kill -9 $$", ""),
    ("sleep 2; exit 1", "max_retries = 1"),
    ("until [ -e /tmp/pool/end ]; do sleep 1; done", ""),
    ("exec sleep 900", ""),
    ("true", "requirements = false"),
    ("true", "executable = /no/such\ntransfer_executable = false"),
    ("true", '+PreCmd = "/no/pre"'),
    BIG,
    BIG,
    (ONCE.format(17), ""),
]


def play(site):
    def runs(job, starts=1):
        site.wait(job, RUNNING, NumJobStarts=starts)

    def logged(number, job):
        site.wait_for_text("jobs.log", f"{number:03} ({int(job):03}.000.000)")

    site.start("collector", "schedd", "negotiator")
    site.boot("steady")
    site.boot("doomed")
    (site.folder / "big").write_bytes(bytes(300 * 10**6))  # Up to 100 MiB skips the queue.
    (site.folder / "job6").mkdir()
    (site.folder / "job6/gone").touch()
    for number, (script, lines) in enumerate(JOBS, 1):
        usual = 'log = ../jobs.log\nrequirements = regexp("@steady@", TARGET.Name)\n'
        site.job(f"job{number}", script, usual + lines)
    (site.folder / "job6/gone").unlink()
    site.run("condor_release", "6")

    for job in ("2", "3", "7", "10", "11", "17"):
        runs(job)
    site.run("condor_vacate_job", "7")
    for tool, event in (("suspend", 10), ("continue", 11), ("hold", 12), ("release", 13)):
        site.run(f"condor_{tool}", "11")
        logged(event, "11")
    runs("11", 2)
    site.run("condor_rm", "11")
    site.run("condor_vacate_job", "-fast", "17")
    site.stop("doomed")
    site.boot("spare")
    site.wait("2", HELD)
    site.run("condor_release", "2")
    for job in (1, 2, 3, 4, 7, 8, 9, 15, 16, 17):
        site.wait(str(job), COMPLETED)

    site.stop("schedd")
    site.start("schedd")
    logged(23, "10")
    (site.folder / "end").touch()
    site.wait("10", COMPLETED)


def main():
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder))
        (site.folder / "local.conf").write_text(KNOBS)
        try:
            play(site)
            ads = [site.ad(str(job)) for job in range(1, len(JOBS) + 1)]
        finally:
            site.stop()
        for name in ("jobs.log", "EventLog", "log/ShadowLog"):
            shutil.copy(site.folder / name, LOGS)
    lines = (json.dumps({key: ad[key] for key in KEPT if key in ad}) for ad in ads)
    (LOGS / "ads.json").write_text("[\n" + ",\n".join(lines) + "\n]\n")


if __name__ == "__main__":
    main()
