"""Writes the folders that commands hand to the user."""

import os
from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path

from flockyard.spec.errors import UserError


def write_files(folder: Path, files: Mapping[str, str], secret: Collection[str] = ()) -> None:
    try:
        for name, text in files.items():
            path = folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)  # An old file would keep its mode.
            mode = 0o600 if name in secret else 0o777 if name.endswith(".sh") else 0o666
            with open(path, "xb", opener=partial(os.open, mode=mode)) as file:
                file.write(text.encode())
    except OSError as error:
        raise UserError(f"cannot write {error.filename}: {error.strerror}") from None
