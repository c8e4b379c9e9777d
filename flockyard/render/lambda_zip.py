"""The Lambda's zip: our autoscaler, with the wheels for Lambda's own platform."""

import hashlib
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from pathlib import Path

from platformdirs import user_cache_path

from flockyard.programs import output_of
from flockyard.render.archives import reproducible_zip

PYTHON = "3.13"
PLATFORMS = ("manylinux_2_28_x86_64", "manylinux_2_17_x86_64", "manylinux2014_x86_64")
PACKAGES = ("spec", "agent", "condor", "planner", "providers", "accounting", "autoscaler")
KINDS = ("py", "sql", "json")
NOT_NEEDED = ("reports/*", "timeline/*", "providers/*/checks/*", "providers/*/kit.py")
REQUIREMENTS = Path(__file__).with_name("lambda-requirements.txt")


def _cache() -> Path:
    folder = user_cache_path("flockyard") / "lambda"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def fetch_wheels() -> list[Path]:
    """Download the pinned wheels once, through pip, which knows the user's mirror."""
    pins = hashlib.sha256(REQUIREMENTS.read_text("utf-8").encode()).hexdigest()
    folder = _cache() / f"wheels-{pins[:16]}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=_cache()) as scratch:
            _download(Path(scratch, "wheels"))
            with suppress(OSError):  # Another process was quicker.
                Path(scratch, "wheels").rename(folder)
    return sorted(folder.iterdir())


def _download(folder: Path) -> None:
    command = [sys.executable, "-m", "pip", "download", "--no-deps", "--require-hashes"]
    command += ["--only-binary=:all:", "--implementation=cp", f"--python-version={PYTHON}"]
    command += [f"--platform={platform}" for platform in PLATFORMS]
    command += ["--requirement", str(REQUIREMENTS), "--dest", str(folder)]
    output_of(*command, called="pip download of the Lambda's wheels")


def _libraries() -> Iterator[tuple[str, bytes]]:
    for wheel in fetch_wheels():
        with zipfile.ZipFile(wheel) as archive:
            yield from ((e.filename, archive.read(e)) for e in archive.infolist() if not e.is_dir())


def _ours() -> Iterator[tuple[str, bytes]]:
    root = Path(str(files("flockyard")))
    sources = [
        root / "__init__.py",
        root / "batches.py",
        root / "store.py",
        root / "condor/bindings/bindings.conf",
        *(p for name in PACKAGES for kind in KINDS for p in root.glob(f"{name}/**/*.{kind}")),
    ]
    for path in sources:
        if not any(map(path.match, NOT_NEEDED)):
            name = path.relative_to(root).as_posix()
            # As text, so that a checkout with Windows line ends gives the same bytes.
            yield f"flockyard/{name}", path.read_text("utf-8").encode()


def lambda_zip_path() -> Path:
    """Its name is a hash of what it is made from, and so is known with nothing downloaded."""
    made_from = {**dict(_ours()), "wheels": REQUIREMENTS.read_text("utf-8").encode()}
    return _cache() / f"{hashlib.sha256(reproducible_zip(made_from)).hexdigest()[:32]}.zip"


def build_lambda_zip() -> Path:
    path = lambda_zip_path()
    if not path.exists():
        with tempfile.TemporaryDirectory(dir=_cache()) as scratch:
            members = dict([*_libraries(), *_ours()])
            Path(scratch, "zip").write_bytes(reproducible_zip(members, zipfile.ZIP_DEFLATED))
            Path(scratch, "zip").replace(path)
    return path


def clock_zip() -> bytes:
    source = files("flockyard.autoscaler") / "clock.py"
    return reproducible_zip({"clock.py": source.read_text("utf-8").encode()})
