"""JSON Schemas of an environment's files, for editors."""

import json

from flockyard.spec.catalog import Catalog
from flockyard.spec.release import Release
from flockyard.spec.settings import Settings


def schema_files() -> dict[str, str]:
    return {
        f"schemas/{model.__name__.lower()}.json": json.dumps(model.model_json_schema(), indent=1)
        + "\n"
        for model in (Release, Settings, Catalog)
    }
