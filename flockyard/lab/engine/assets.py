"""Gives Pulumi's assets and archives to Terraform as files.

A file is named by its hash, since a diff sees only that, and since a new name is what tells
Terraform that the content has changed.
"""

import os
import shutil
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flockyard.lab.engine.terraform import ProviderError

SIGNATURE = "4dabf18193072939515e22adb298388d"
_ASSET = "c44067f5952c0a294b673a41bacd8c17"
_ARCHIVE = "0def7320c3a5731c473e5ecbe6d01bc7"


def is_asset(value: Any) -> bool:
    return isinstance(value, dict) and value.get(SIGNATURE) in (_ASSET, _ARCHIVE)


def path_of(asset: dict[str, Any]) -> Path:
    return Path(os.environ["PULUMI_HOME"], "assets", asset["hash"])


def write(asset: dict[str, Any]) -> None:
    target = path_of(asset)
    target.parent.mkdir(exist_ok=True)
    # Two resources may share an asset, and one may be uploading it already.
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, "draft")
        if asset.get("path") and Path(asset["path"]).is_file():
            shutil.copyfile(asset["path"], draft)
        elif asset[SIGNATURE] == _ASSET:
            draft.write_bytes(_content(asset))
        else:
            with zipfile.ZipFile(draft, "w") as archive:
                for name, content in _members(asset, Path()):
                    archive.writestr(zipfile.ZipInfo(name.as_posix()), content)
        draft.replace(target)


def _content(asset: dict[str, Any]) -> bytes:
    if asset.get("uri"):
        raise ProviderError(f"The lab cannot fetch {asset['uri']}")
    return Path(asset["path"]).read_bytes() if asset.get("path") else asset.get("text", "").encode()


def _members(asset: dict[str, Any], name: Path) -> Iterator[tuple[Path, bytes]]:
    if asset[SIGNATURE] == _ASSET:
        yield name, _content(asset)
    elif "assets" in asset:
        for key, member in sorted(asset["assets"].items()):
            yield from _members(member, name / key)
    elif asset.get("path") and (folder := Path(asset["path"])).is_dir():
        for file in sorted(filter(Path.is_file, folder.rglob("*"))):
            yield name / file.relative_to(folder), file.read_bytes()
    else:
        raise ProviderError("The lab can put only files, text and folders in an archive")
