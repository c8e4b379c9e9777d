"""What the lab's OpenStack holds. It is kept beside Pulumi's state, and goes when that does."""

import fcntl
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from flockyard.lab.folder import LabFolder

Record = dict[str, Any]


class Records(dict[str, Record]):
    """By id, each resource's properties, with its `id` and its `kind`."""

    def of(self, kind: str, **having: object) -> list[Record]:
        wanted = {"kind": kind, **having}.items()
        return [each for each in self.values() if all(each.get(k) == v for k, v in wanted)]


@contextmanager
def records(folder: LabFolder) -> Iterator[Records]:
    """Changes are kept if the block ends well."""
    with (folder.pulumi / "openstack.json").open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        held = Records(json.loads(file.read() or "{}"))
        yield held
        file.truncate(0)
        json.dump(held, file)
