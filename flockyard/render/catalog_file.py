"""The text of catalog.yaml."""

import io

from ruamel.yaml import YAML

from flockyard.spec.catalog import Catalog

HEADER = """\
# yaml-language-server: $schema=../../schemas/catalog.json
# Written by `flockyard catalog`. Prices are US dollars an hour, Windows's licence included.
"""


def catalog_text(catalog: Catalog) -> str:
    stream = io.StringIO()
    YAML().dump(catalog.model_dump(mode="json", exclude_defaults=True), stream)
    return HEADER + stream.getvalue()
