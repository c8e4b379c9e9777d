"""Moves an environment to the release of the one before it, or back to an earlier one."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from flockyard.condor.versions import HTCondor
from flockyard.release.promotion.chain import source_of
from flockyard.release.promotion.code import commit_of, project_of, uncommitted
from flockyard.release.promotion.copying import Copy, copy_release
from flockyard.release.promotion.gate import check_release
from flockyard.release.promotion.records import SHORT, Record, digest, history, runs_of
from flockyard.release.promotion.releases import read_release
from flockyard.release.revisions import folder_at, git, repository_of, resolve
from flockyard.spec.environment import load_environment
from flockyard.spec.errors import UserError

A_FOLDER = rb"(?m)^flockyard @ file:(?!.*\.whl)"


@dataclass(frozen=True)
class Move:
    target: Path
    title: str
    commit: str
    digest: str
    copy: Copy


def promote(source: Path, target: Path) -> Move:
    origin, name = source.resolve().name, target.resolve().name
    repository_of(source)
    if source.resolve().parent != target.resolve().parent:
        raise UserError(f"{source} and {target} must lie side by side, as under environments/")
    before = source_of(target)
    if before is None:
        raise UserError(
            f"{name} is promoted from no environment: edit its release, or set `promoted_from` "
            f"in {target / 'settings.yaml'}"
        )
    if before != origin:
        raise UserError(
            f"{name} takes only what has run in {before}, and nothing from {origin}: "
            f"run `flockyard promote {before} {name}`"
        )
    load_environment(source).check_deployable()
    release = read_release(source)
    commit = commit_of(source, release)
    check_release(target, origin, release.model_copy(update={"commit": commit}))
    copy = copy_release(source, target, commit)
    if not release.commit and (files := uncommitted(source, release)):
        copy.notes.append(f"{files[0]} is not committed, so {origin} has not run it")
    requirements = project_of(source) / "requirements.txt"
    if requirements.is_file() and re.search(A_FOLDER, requirements.read_bytes()):
        copy.notes.append(
            "requirements.txt takes Flockyard from a folder, which no commit pins and CI lacks: "
            "write `flockyard @ git+URL@COMMIT`"
        )
    return Move(
        target, f"Promote {origin} to {name}", commit, digest(release, commit)[:SHORT], copy
    )


def roll_back(target: Path, revision: str | None) -> Move:
    """To the release that the environment had at the revision. By default, the last good one."""
    name, project = target.resolve().name, project_of(target)
    repository_of(target)
    then = resolve(revision or _last_good(target).commit, project)
    with folder_at(target, then) as source:
        if source is None:
            raise UserError(f"there was no environment {name} at {revision}")
        release = read_release(source)
        commit = commit_of(target, release, then)
        before = source_of(target)
        check_release(target, before, release.model_copy(update={"commit": commit}))
        copy = copy_release(source, target, commit)
    if refusal := HTCondor(release.htcondor).refusal:
        copy.notes.append(f"`flockyard validate` refuses this release, since {refusal}")
    if not before:
        copy.notes.append(f"{name} follows the branch again once you remove its release's `commit`")
    date = git("show", "--no-patch", "--format=%cs", then, cwd=project)
    title = f"Take {name} back to its release of {date} ({then[:12]})"
    return Move(target, title, commit, digest(release, commit)[:SHORT], copy)


def _last_good(folder: Path) -> Record:
    """Among those that came before today's, so that going back twice goes further back."""
    name, current, earlier = folder.resolve().name, [], []
    with suppress(UserError):  # A release that cannot be read has never run.
        release = read_release(folder)
        current = runs_of(folder, digest(release, commit_of(folder, release)))
    for record in history(folder):
        if record in current:
            break
        if record.passed:
            earlier.append(record)
    if not earlier:
        raise UserError(
            f"no earlier release has passed in {name}: `git fetch --tags`, or name a revision "
            "with --to"
        )
    return earlier[-1]
