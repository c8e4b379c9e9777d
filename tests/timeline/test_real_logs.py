"""The logs of HTCondor 23.9.6 in `logs/`, which `record.py` makes.

`ads.json` is what its schedd knew of each job at the end. `EventLog` is the schedd's own copy
of the events, in UTC and with milliseconds.
"""

import json
import re
from datetime import datetime
from pathlib import Path

import pytest

from flockyard.spec.errors import UserError
from tests.timeline.telling import as_json, run

LOGS = Path(__file__).with_name("logs")
LOG, SHADOW_LOG = LOGS / "jobs.log", LOGS / "ShadowLog"
STATES = {1: "waiting", 3: "removed", 4: "completed", 5: "held"}
RUN = "input running output"


def steps(job, *options):
    return as_json(LOG, "--job", job, *options)["jobs"][0]["steps"]


def only(state, job, *options):
    [step] = [step for step in steps(job, *options) if step["state"] == state]
    return step


def test_every_job_agrees_with_its_ad():
    told = as_json(LOG)
    ads = json.loads((LOGS / "ads.json").read_text())
    assert (told["version"], told["warnings"], len(told["jobs"])) == (1, [], 17)
    for story, ad in zip(told["jobs"], ads, strict=True):
        last = story["last"]
        assert (story["job"], last["state"]) == (f"{ad['ClusterId']}.0", STATES[ad["JobStatus"]])
        assert story["starts"] == ad["NumJobStarts"]
        assert story["checkpoints"] == ad.get("CheckpointNumber", -1) + 1
        assert story["steps"][0]["start"] == pytest.approx(ad["QDate"], abs=1)
        if last["state"] == "held":
            assert (last["code"], last["subcode"]) == (
                ad["HoldReasonCode"],
                ad["HoldReasonSubCode"],
            )
            assert last["reason"] == ad["HoldReason"]
        elif last["state"] == "completed":
            # An ad keeps the signal with which an earlier run was vacated.
            end = (
                {"exit_code": ad["ExitCode"]} if "ExitCode" in ad else {"signal": ad["ExitSignal"]}
            )
            assert {key: last[key] for key in ("exit_code", "signal") if key in last} == end
            assert last["start"] == pytest.approx(ad["CompletionDate"], abs=1)


@pytest.mark.parametrize(
    ("job", "story", "causes"),
    [
        pytest.param(job, story, causes, id=name)
        for name, job, story, causes in [
            ("plain", 1, f"{RUN} completed", {}),
            (
                "lost, then held by our policy",
                2,
                f"input running disconnected interrupted held {RUN} completed",
                {"site": 1},
            ),
            ("lost", 3, f"input running disconnected interrupted {RUN} completed", {"site": 1}),
            (
                "checkpoints",
                4,
                "input running checkpoint running checkpoint running output completed",
                {},
            ),
            ("missing output", 5, f"{RUN} interrupted held", {"job": 1}),
            ("submitted on hold, missing input", 6, "held input interrupted held", {"job": 1}),
            ("vacated", 7, f"{RUN} interrupted input running completed", {"unknown": 1}),
            ("max_retries", 9, f"{RUN} requeued {RUN} completed", {}),
            ("schedd restarted", 10, "input running disconnected running completed", {}),
            (
                "suspended, held, removed",
                11,
                "input running suspended running interrupted held "
                "input running interrupted removed",
                {"user": 2},
            ),
            ("never matched", 12, "", {}),
            ("vacated fast", 17, f"input running interrupted {RUN} completed", {"user": 1}),
        ]
    ],
)
def test_a_job_has_its_story(job, story, causes):
    [told] = as_json(LOG, "--job", job)["jobs"]
    between = ("waiting", "starting", "ending", "input_queued", "output_queued")
    assert " ".join(s["state"] for s in told["steps"] if s["state"] not in between) == story
    assert told["interruptions"] == causes


def test_our_own_hold_is_not_blamed_on_the_job():
    held = only("held", 2)
    assert (held["code"], held["subcode"], held["cause"]) == (26, 7001, "policy")
    assert "JobLeaseDuration" in only("interrupted", 2)["reason"]


def test_the_schedds_log_in_utc_with_milliseconds_tells_the_same():
    for ours, its in zip(as_json(LOG)["jobs"], as_json(LOGS / "EventLog")["jobs"], strict=True):
        for key in ("job", "starts", "checkpoints", "interruptions"):
            assert its[key] == ours[key]
        assert 0 <= its["last"]["start"] - ours["last"]["start"] < 1


def test_jobs_and_clusters_are_picked_as_people_type_them():
    told = as_json(LOG, "--job", "010.000.000, 2", "--job", "3.0", "--job", "3.1,99")
    assert [job["job"] for job in told["jobs"]] == ["2.0", "3.0", "10.0"]
    assert told["warnings"] == [f"{LOG} has no job 3.1, 99"]
    with pytest.raises(UserError, match="has no job 99"):
        run(LOG, "--job", 99)
    with pytest.raises(UserError, match="neither a job"):
        run(LOG, "--job", "1-3")


def test_a_summary_has_all_but_the_steps():
    whole = as_json(LOG)
    for job in whole["jobs"]:
        del job["steps"]
    assert as_json(LOG, "--summary") == whole
    rows = [line.split()[:3] for line in run(LOG, "--summary").stdout.splitlines()[1:18]]
    assert rows == [
        [job["job"], str(job["starts"]), str(sum(job["interruptions"].values()))]
        for job in whole["jobs"]
    ]


def test_a_transfer_lasts_from_its_start_to_its_finish_and_the_queue_is_apart():
    text, queued = (LOGS / "EventLog").read_text(), 0
    for job in (15, 16):
        found = re.findall(rf"040 \(0{job}.000.000\) (\S+ \S+) (\w+) .* (\w+) files", text)
        at = {(way, what): datetime.fromisoformat(time).timestamp() for time, what, way in found}
        [told] = as_json(LOGS / "EventLog", "--job", job)["jobs"]
        for way in ("input", "output"):
            start = at[way, "Started"]
            wait = start - at.get((way, "Entered"), start)
            assert told["seconds"][way] == round(at[way, "Finished"] - start, 3)
            assert told["seconds"].get(f"{way}_queued", 0) == round(wait, 3)
            queued += wait
        assert told["last"]["bytes_out"] == 300 * 10**6
    assert queued > 0


def test_the_shadow_log_adds_notes_and_changes_no_count():
    for plain, told in zip(
        as_json(LOG)["jobs"], as_json(LOG, "--shadow-log", SHADOW_LOG)["jobs"], strict=True
    ):
        for key in ("starts", "checkpoints", "interruptions"):
            assert told[key] == plain[key]
        assert sum(told["seconds"].values()) == sum(plain["seconds"].values())
    notes = only("disconnected", 3, "--shadow-log", SHADOW_LOG)["notes"]
    assert any("Connection refused" in text for _, text in notes)


@pytest.mark.parametrize(
    "change",
    [lambda data: data.replace(b"\n", b"\r\n"), lambda data: b"\xef\xbb\xbf" + data],
    ids=["crlf", "bom"],
)
def test_a_shadow_log_from_windows_tells_the_same(tmp_path, change):
    (tmp_path / "copy").write_bytes(change(SHADOW_LOG.read_bytes()))
    clean = as_json(LOG, "--shadow-log", SHADOW_LOG)
    assert as_json(LOG, "--shadow-log", tmp_path / "copy") == clean != as_json(LOG)


def test_the_two_logs_mixed_up_are_named():
    with pytest.raises(UserError, match="A ShadowLog goes after --shadow-log"):
        run(SHADOW_LOG)
    assert "jobs.log tells nothing of these jobs" in run(LOG, "--shadow-log", LOG).stderr


def test_the_docs_show_what_is_printed():
    page = (LOGS.parents[2] / "docs/timeline.md").read_text()
    assert run(LOG, "--job", 3).stdout.strip() in page
    assert run(LOG, "--job", "3,4,12", "--summary").stdout.strip() in page


@pytest.mark.slow
def test_it_needs_no_htcondor(without_htcondor):
    assert json.loads(without_htcondor("timeline", LOG, "--json")) == as_json(LOG)
