"""One deployment: gate, retire what is dropped, `pulumi up`, smoke. Signed tags record it."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Any

import boto3
from botocore.exceptions import BotoCoreError, ClientError

from flockyard.openstack.cloud import prefix_of, unrefreshable
from flockyard.providers.kubernetes.kit import namespace_of
from flockyard.release.promotion.chain import source_of
from flockyard.release.promotion.code import commit_of, is_within, project_of, uncommitted
from flockyard.release.promotion.gate import check_release
from flockyard.release.promotion.records import (
    Record,
    digest,
    history,
    next_number,
    runs_of,
    write_record,
)
from flockyard.release.promotion.recovery import GROUP, check_sound
from flockyard.release.promotion.releases import read_release
from flockyard.release.promotion.signing import signer
from flockyard.release.promotion.workspace import Workspace, workspace
from flockyard.release.revisions import resolve
from flockyard.spec import names
from flockyard.spec.environment import Environment, load_environment
from flockyard.spec.errors import UserError
from flockyard.spec.release import Release

RETIRED = (GROUP, "kubernetes:core/v1:Namespace")
# Well within the workflow's limit, which must not strike while `pulumi up` runs.
RETIRE_SECONDS = 3600


def deploy(folder: Path) -> Record:
    name, project = folder.resolve().name, project_of(folder)
    environment, head = load_environment(folder), resolve("HEAD", project)
    records = history(folder)
    # Not the environment's, in which its catalog and limits have filled in instance types.
    written = read_release(folder)
    _check_may_deploy(folder, written, head, records)
    sign = signer(folder)
    release = digest(written, commit_of(folder, written))
    # One that was cut off or failed may have left its work half done.
    after_a_mishap = bool(records) and not records[-1].passed
    with workspace(folder, environment) as place:
        if existed := place.has_stack():
            check_sound(place)
        else:
            place.create_stack()
        began = Record(name, next_number(folder), "began", release, head)
        write_record(project, began, sign)
        if existed:
            _make_way(place, environment, after_a_mishap)
        if place.pulumi("up", "--yes", *_refresh(environment)).returncode:
            passed, smoke = False, "`pulumi up` failed.\n"
        else:
            if after_a_mishap:
                _reopen_groups(place)
            passed, smoke = _smoke(place, _baseline(records, runs_of(folder, release)))
    record = replace(began, outcome="passed" if passed else "failed", smoke=smoke)
    write_record(project, record, sign)
    return record


def _refresh(environment: Environment) -> list[str]:
    for name, cluster in environment.settings.clusters.items():
        if servers := unrefreshable(cluster.cloud, prefix_of(environment.name, name)):
            print(f"Pulumi does not refresh this time, since it would fail: {', '.join(servers)}.")
            return []
    return ["--refresh"]


def dropped_resources(state: dict[str, Any], environment: Environment) -> list[dict[str, Any]]:
    """Those that the release no longer has, and that are protected since jobs may run there."""
    pool, sites = environment.pool, environment.sites.items()
    kept = {names.auto_scaling_group(pool.name, group.name) for group in environment.groups}
    kept |= {namespace_of(pool, name, site) for name, site in sites if site.site.kubernetes}
    return [
        resource
        for resource in state["deployment"].get("resources") or ()
        if resource["type"] in RETIRED and resource.get("protect") and resource["id"] not in kept
    ]


def _check_may_deploy(folder: Path, release: Release, head: str, records: list[Record]) -> None:
    name, project = folder.resolve().name, project_of(folder)
    if files := uncommitted(folder, release):
        raise UserError(f"{files[0]} is not committed, and only a commit can be tagged as passed")
    check_release(folder, source_of(folder), release)
    last = records[-1].commit if records else head
    if last != head and is_within(head, last, project):
        raise UserError(
            f"{name} has been deployed from a later commit, {last[:12]}: "
            "`git pull`, or go back with `flockyard rollback`"
        )


def _make_way(place: Workspace, environment: Environment, after_a_mishap: bool) -> None:
    """Empty and release what the release drops, so that `pulumi up` may delete it."""
    retired = _retire(place)
    if not after_a_mishap:
        if not retired:
            raise UserError("could not retire the groups that this release drops: see above")
        return
    # `retire` asks the autoscaler, which may be what broke, or may never have heard of a group.
    for resource in dropped_resources(place.state(), environment):
        if resource["type"] != GROUP or not _close_if_empty(place, resource["id"]):
            raise UserError(
                f"this release drops {resource['id']}, where jobs may run, and the autoscaler "
                "could not retire it. Remove its machines once their jobs have ended, run "
                f"`pulumi state unprotect --stack {place.stack} '{resource['urn']}'`, and "
                "deploy again"
            )
        unprotect = ("state", "unprotect", "--yes", resource["urn"])
        place.on_stack(f"release the empty group {resource['id']}", *unprotect)


def _retire(place: Workspace) -> bool:
    try:
        done = place.flockyard("retire", place.stack, "--dropped", seconds=RETIRE_SECONDS)
    except subprocess.TimeoutExpired:
        raise UserError(
            f"after {RETIRE_SECONDS // 60} minutes, jobs still run in the groups that this release "
            "drops. Nothing else was changed, and the groups go on draining: deploy again when "
            f"`flockyard status {place.stack}` shows them empty"
        ) from None
    return done.returncode == 0


def _close_if_empty(place: Workspace, group: str) -> bool:
    """Closed, it stays empty even if the autoscaler comes back before it is deleted."""

    def listed() -> list[Any]:
        found = scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[group])
        return found["AutoScalingGroups"]

    def is_empty() -> bool:
        return not any(each["Instances"] or each["DesiredCapacity"] for each in listed())

    try:
        scaling = boto3.Session(region_name=place.region).client("autoscaling")
        if listed() and is_empty():
            scaling.update_auto_scaling_group(AutoScalingGroupName=group, MinSize=0, MaxSize=0)
        return is_empty()
    except (BotoCoreError, ClientError) as error:
        raise UserError(f"could not see whether the group {group} is empty: {error}") from None


def _reopen_groups(place: Workspace) -> None:
    """Those that a release which never arrived began to retire, and that this one keeps."""
    done = place.flockyard("status", place.stack, "--json", capture=True)
    status = json.loads(done.stdout) if done.returncode == 0 else {}
    if any(group["retiring"] for group in status.get("groups", ())) and not status["paused"]:
        place.flockyard("resume", place.stack)


def _baseline(records: list[Record], own: list[Record]) -> str:
    """A release that comes back is held to its own speed, not to that of its successor."""
    measured = [each for each in own if each.passed] or [each for each in records if each.passed]
    return measured[-1].smoke if measured else ""


def _smoke(place: Workspace, baseline: str) -> tuple[bool, str]:
    options = []
    if baseline.strip():
        (place.scratch / "baseline.json").write_text(baseline, "utf-8")
        options = ["--baseline", str(place.scratch / "baseline.json")]
    smoke = place.flockyard("smoke", place.stack, "--json", *options, capture=True)
    print(smoke.stdout)
    return smoke.returncode == 0, smoke.stdout
