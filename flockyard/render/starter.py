"""The files of a user's own repository."""

import json
from importlib.metadata import distribution
from importlib.resources import files

from flockyard.render.templates import Files
from flockyard.spec.schemas import schema_files

ENVIRONMENTS = ("dev", "test", "prod", "lab")
PROGRAMS = ("__main__.py", "bootstrap/__main__.py", "bootstrap/Pulumi.yaml")
WORKFLOWS = ("gate.yml", "preview.yml", "deploy.yml", "drift.yml")
PROJECT = """\
name: flockyard
description: An HTCondor pool that borrows machines. Each stack deploys environments/STACK.
runtime: python
main: stacks
stackConfigDir: stacks
"""


def starter_files() -> Files:
    environments = {
        f"environments/{name}/{file}": files("flockyard.environments").joinpath(name, file)
        for name in ENVIRONMENTS
        for file in ("release.yaml", "settings.yaml", "catalog.yaml")
    }
    workflows = files("flockyard.render") / "workflows"
    shipped = {
        **{f"stacks/{path}": files("flockyard.stacks") / path for path in PROGRAMS},
        **{f".github/workflows/{name}": workflows / name for name in WORKFLOWS},
        **environments,
    }
    return {
        "Pulumi.yaml": PROJECT,
        "requirements.txt": f"{_this_flockyard()}\n",
        ".gitignore": ".venv/\n__pycache__/\n# A join kit holds a token.\nkit*/\n",
        **{path: source.read_text("utf-8") for path, source in shipped.items()},
        **schema_files(),
    }


def _this_flockyard() -> str:
    """A requirement for the very Flockyard that is running, from where it was installed."""
    installed = distribution("flockyard")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if git := origin.get("vcs_info"):
        return f"flockyard @ {git['vcs']}+{origin['url']}@{git['commit_id']}"
    return f"flockyard @ {origin['url']}" if origin else f"flockyard=={installed.version}"
