"""Runs in Nova's own virtual environment. Reads [kind, body] pairs, and prints each refusal."""

import json
import sys

from nova import exception, objects

objects.register_all()

from nova.api.openstack.compute.schemas import (  # noqa: E402
    flavors,
    flavors_extraspecs,
    server_groups,
    servers,
    volume_attachments,
)
from nova.api.validation import validators  # noqa: E402
from nova.api.validation.extra_specs import validators as extra_specs  # noqa: E402
from nova.virt import hardware  # noqa: E402

SCHEMAS = {
    "server": [servers.create, servers.create_v294],
    "flavor": [flavors.create, flavors.create_v2102],
    "extra_specs": [flavors_extraspecs.create],
    "server_group": [server_groups.create_v215],
    "attachment": [volume_attachments.create, volume_attachments.create_v279],
}


def check(kind, body):
    if kind == "topology":
        image = objects.ImageMeta.from_dict({"properties": {}})
        hardware.numa_get_constraints(objects.Flavor(**body), image)
        return
    for schema in SCHEMAS[kind]:
        validators._SchemaValidator(schema).validate(body)
    for key, value in body.get("extra_specs", {}).items():
        extra_specs.validate(key, value)


def refusal(kind, body):
    try:
        check(kind, body)
    except exception.NovaException as error:
        return str(error)[:300]
    return None


extra_specs.load_validators()
print(json.dumps([refusal(*request) for request in json.load(sys.stdin)]))
