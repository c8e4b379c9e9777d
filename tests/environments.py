"""Copies of the repository's environments, for tests to change."""

import shutil
from pathlib import Path

from ruamel.yaml import YAML

ROOT = Path(__file__).parent.parent


def copy_of(name, parent, **changes):
    """`changes` are by file, as `settings={"budget": {"per_hour": 3}}`."""
    folder = Path(shutil.copytree(ROOT / "environments" / name, parent / "environments" / name))
    change(folder, **changes)
    return folder


def change(folder, **changes):
    """Mappings are merged, and None removes a key."""
    yaml = YAML()
    for file, values in changes.items():
        path = folder / f"{file}.yaml"
        yaml.dump(_merged(yaml.load(path), values), path)


def _merged(old, new):
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    merged = {**old, **{key: _merged(old.get(key), value) for key, value in new.items()}}
    return {key: value for key, value in merged.items() if value is not None}
