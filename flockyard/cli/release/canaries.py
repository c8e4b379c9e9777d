"""The ways by which `flockyard smoke` gets its canaries into an environment."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from functools import partial
from importlib.resources import files
from pathlib import Path

from pydantic import TypeAdapter

from flockyard.cli.remote import Deployment, connect, locate, reach
from flockyard.programs import output_of
from flockyard.release.smoke.cluster import try_partition
from flockyard.release.smoke.pool import CanaryReport, try_pool
from flockyard.release.smoke.result import Judge, Verdict
from flockyard.release.smoke.schedd import Canary, Schedd, ToolError
from flockyard.render.manifest import managed_groups
from flockyard.spec.environment import Environment, load_environment, load_settings
from flockyard.spec.errors import UserError

Tell = Callable[[str], None]
_REPORT = TypeAdapter(CanaryReport)


def try_environment(
    env: str, judge: Judge, timeout: int | None, tell: Tell
) -> tuple[str, list[Verdict]]:
    """The pool's name, and a verdict for each kind of worker and pilot, and each partition."""
    folder = locate(env)
    settings = load_settings(folder)
    deployment = connect(env) if settings.aws and not settings.own_collector else None
    environment = load_environment(deployment.folder if deployment else folder)
    found: list[Verdict] = []
    if deployment:
        manifest, exchange = deployment.manifest(), partial(_through_the_autoscaler, deployment)
        found += try_pool(manifest.pool, manifest.groups, exchange, judge, timeout, tell)
    if settings.own_collector:
        found += _from_this_schedd(environment, judge, timeout, tell)
    for cluster, subject in _partitions(environment):
        deployment = deployment or reach(env)
        tell(f"{subject.name}: it is submitted with sbatch")
        found.append(try_partition(subject, _login_address(deployment, cluster), judge, timeout))
    if not found:
        tell("There is nothing to try: no workers, no pilots, and no cluster with nodes.")
    return environment.name, found


def _through_the_autoscaler(
    deployment: Deployment, name: str, canaries: list[Canary]
) -> CanaryReport:
    order = {"run": name, "canaries": [asdict(each) for each in canaries]}
    return _REPORT.validate_python(
        {"jobs": None} | deployment.ask({"command": "smoke", "smoke": order})
    )


def _from_this_schedd(
    environment: Environment, judge: Judge, timeout: int | None, tell: Tell
) -> list[Verdict]:
    """A submit machine may have neither AWS's credentials nor the service: the files will do."""
    if not shutil.which("condor_submit"):
        raise UserError("this pool has your own collector: run this on one of its submit machines")
    deployment = Deployment(environment.name, environment.settings, Path(), Path(), "")
    with tempfile.TemporaryDirectory(prefix="flockyard-smoke-") as scratch:
        schedd = Schedd(Path(str(files("flockyard.node"))) / "smoke", Path(scratch))

        def exchange(name: str, canaries: list[Canary]) -> CanaryReport:
            try:
                jobs = schedd.keep(canaries)
            except ToolError as error:
                raise UserError(str(error)) from None
            try:
                return replace(_through_the_autoscaler(deployment, name, canaries), jobs=jobs)
            except UserError:
                return CanaryReport(jobs, "`flockyard status` says why, where the autoscaler runs")

        groups = managed_groups(environment)
        return try_pool(environment.pool, groups, exchange, judge, timeout, tell)


def _partitions(environment: Environment) -> Iterator[tuple[str, Verdict]]:
    """A cluster that runs pilots is tried by theirs."""
    sites = [each.site.slurm for each in environment.sites.values() if each.pilots]
    for name, cluster in environment.release.clusters.items():
        if not any(slurm and slurm.cluster == name for slurm in sites):
            for partition, spec in cluster.partitions.items():
                if environment.settings.clusters[name].nodes.get(partition):
                    path, flavor = f"{name}/{partition}", spec.flavor.name
                    yield name, Verdict(name=path, kind="partition", instance_type=flavor)


def _login_address(deployment: Deployment, cluster: str) -> str:
    output = "stack", "output", f"login_address_{cluster}", "--non-interactive"
    try:
        printed = output_of("pulumi", *output, "--stack", deployment.stack, cwd=deployment.project)
    except UserError as error:
        raise UserError(f"the address of the cluster {cluster} is unknown: {error}") from None
    return printed.decode().strip()
