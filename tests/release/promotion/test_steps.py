"""The workflows of a user's own repository, with real git and uv, and stand-ins for the cloud."""

import json
import shlex

import pytest

from flockyard.release.promotion.records import history
from flockyard.release.promotion.steps import report
from flockyard.spec.errors import UserError
from tests.release.promotion.workflows import pin_flockyard, request_context, run

pytestmark = pytest.mark.slow
DROPPED = "flockyard_test_linux-m5.large-spot"


def test_a_deployment_runs_the_pinned_code_with_todays_settings(repo, calls, monkeypatch):
    pin_flockyard(repo, "2.0")
    repo.edit("stacks/__main__.py", "import pulumi\n", "import pulumi  # untested\n")
    repo.change("test", settings={"budget": {"per_hour": 77}})
    repo.ran("dev")
    monkeypatch.setenv("SMOKE", '{"speed": 1}')
    assert run(repo, "deploy") == ["test"]

    files, called = calls.with_suffix(".files").read_text(), calls.read_text()
    assert "per_hour: 77" in files
    assert "untested" not in files
    assert 'secretsprovider: "awskms://alias/flockyard-test?' in files
    up, smoke = called.splitlines()[-2:]
    assert "pulumi_flockyard/policy_pack --stack test" in up
    assert "| s3://flockyard-state-111122223333-test?" in up
    assert smoke == "flockyard 1.0 smoke test "
    assert repo.git("ls-remote", "--refs", "origin").count("passed/test/1-") == 1
    assert repo.flockyard("changed") == ""

    monkeypatch.setenv("STACKS", '{"name": "test"}')
    repo.flockyard("deploy", "test")
    retire, up, smoke = calls.read_text().splitlines()[-3:]
    assert (retire, smoke) == (
        "flockyard 1.0 retire test ",
        'flockyard 1.0 smoke test {"speed": 1}',
    )


def test_a_release_is_the_same_one_whatever_types_each_environment_chooses_for_it(repo, calls):
    repo.change("dev", release={"workers": {"linux": {"instance_types": None}}})
    repo.change("prod", settings={"limits": {"linux": {"max_cores": 8000}}})
    repo.ran("dev")
    for source, target in (("dev", "test"), ("test", "prod")):
        repo.flockyard("promote", source, target)
        repo.commit()
        repo.flockyard("deploy", target)
    passed = {history(repo.folder(name))[-1].digest[:24] for name in ("dev", "test", "prod")}
    assert len(passed) == 1


@pytest.mark.parametrize("failing", ["PULUMI_EXIT", "SMOKE_EXIT"])
def test_a_failed_deployment_is_tagged_and_goes_no_further(repo, calls, monkeypatch, failing):
    monkeypatch.setenv(failing, "1")
    with pytest.raises(UserError, match="tagged failed/test/1-"):
        repo.flockyard("deploy", "test")
    assert ("smoke" in calls.read_text()) == (failing == "SMOKE_EXIT")
    assert history(repo.folder("test"))[-1].smoke
    with pytest.raises(UserError, match="failed in test"):
        repo.flockyard("promote", "test", "prod")


def test_nothing_ungated_uncommitted_or_overtaken_is_deployed(repo, calls):
    repo.change("prod", release={"commit": repo.release("test").commit})
    with pytest.raises(UserError, match="not committed"):
        repo.flockyard("deploy", "prod")
    repo.ran("test", "failed")
    with pytest.raises(UserError, match="failed in test"):
        repo.flockyard("deploy", "prod")
    repo.git("checkout", "--quiet", "HEAD~")
    with pytest.raises(UserError, match="from a later commit"):
        repo.flockyard("deploy", "test")
    assert not calls.read_text()
    assert "began" not in repo.git("tag")


def test_a_promotion_is_proposed_gated_and_previewed_in_a_comment(repo, calls, monkeypatch):
    repo.change("dev", release={"workers": {"linux": {"knobs": {"MAX_SLOT_TYPES": "12"}}}})
    repo.commit()
    (repo.path / "environments/prod/draft.txt").write_text("mine")
    assert "/pull/1" in repo.flockyard("promote", "dev", "test", "--pr")
    assert repo.git("status", "--short", "--branch") == "## main\n?? environments/prod/draft.txt"
    asked = shlex.split(calls.read_text())
    branch = asked[asked.index("--head") + 1]
    assert repo.git("diff", "--name-only", f"origin/{branch}") == "environments/test/release.yaml"

    context = request_context(repo, branch)
    run(repo, "gate", context)
    repo.git("switch", "--quiet", branch)
    assert run(repo, "preview", context) == ["test"]
    *_, created, previewed, _, posted = calls.read_text().splitlines()
    assert "| file://" in created
    assert "--policy-pack" in previewed
    assert "POST repos/{owner}/{repo}/issues/1/comments" in posted
    body = json.loads(calls.with_suffix(".comment").read_text())["body"]
    assert "MAX_SLOT_TYPES" in body.replace("\\", "")
    assert "```\nsaid `` by Pulumi\n```" in body

    monkeypatch.setenv("COMMENTS", json.dumps({"id": 7, "body": body, "user": {"type": "Bot"}}))
    monkeypatch.setenv("PULUMI_EXIT", "1")
    with pytest.raises(UserError, match="preview` failed"):
        repo.flockyard("preview", "test", "--comment", 1)
    assert "PATCH repos/{owner}/{repo}/issues/comments/7" in calls.read_text()


def test_a_preview_releases_only_dropped_groups_and_only_in_a_copy(repo, calls, monkeypatch):
    groups = [DROPPED, "flockyard_test_linux-c7i.large-spot"]
    held = [{"type": "aws:autoscaling/group:Group", "id": id_, "protect": True} for id_ in groups]
    monkeypatch.setenv("STACKS", '{"name": "test"}')
    monkeypatch.setenv("RESOURCES", json.dumps(held)[1:-1])
    repo.flockyard("preview", "test")
    copied = json.loads(calls.with_suffix(".state").read_text())["deployment"]["resources"]
    assert [each["protect"] for each in copied] == [False, True]
    assert all("| file://" in line for line in calls.read_text().splitlines()[-3:])


def test_drift_looks_at_every_deployed_environment(repo, calls, monkeypatch):
    with pytest.raises(UserError, match="dev has not been deployed"):
        repo.flockyard("drift", "dev")
    monkeypatch.setenv("STACKS", '{"name": "dev"}, {"name": "test"}')
    assert run(repo, "drift") == ["dev", "test"]
    assert calls.read_text().count("preview --refresh --expect-no-changes") == 2
    monkeypatch.setenv("PULUMI_EXIT", "1")
    with pytest.raises(UserError, match="dev differs"):
        repo.flockyard("drift", "dev")


def test_on_gitlab_the_push_asks_for_the_merge_request(repo, calls):
    (repo.path / ".gitlab-ci.yml").touch()
    repo.commit()
    repo.git("-C", repo.origin, "config", "receive.advertisePushOptions", "true")
    (repo.origin / "hooks").mkdir()
    hook = repo.origin / "hooks" / "pre-receive"
    hook.write_text('#!/bin/sh\necho "$GIT_PUSH_OPTION_0 $GIT_PUSH_OPTION_1" >>"$CALLS"\n')
    hook.chmod(0o755)
    repo.flockyard("promote", "dev", "test", "--pr")
    assert calls.read_text() == "merge_request.create merge_request.target=main\n"


def test_a_long_preview_keeps_its_end_and_fits_a_comment():
    text = report("d" * 60_000, False, "x" * 100_000 + "the error")
    assert len(text) < 65_536
    assert "the error\n```" in text


def test_a_preview_leaves_out_the_resources_that_stay_as_they_are():
    kept = " -  aws:ec2:Route old delete \n    aws:ec2:Eip collector  error: refused\n"
    same = "    pulumi:pulumi:Stack flockyard-prod running \n    aws:ec2:Vpc flockyard-prod-vpc  \n"
    assert f"Previewing\n{kept}```" in report("", True, f"Previewing\n{same}{kept}")
