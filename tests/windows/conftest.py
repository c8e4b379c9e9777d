import shutil

import pytest

from tests.windows.worker import Worker


@pytest.fixture(scope="session")
def booted(tmp_path_factory):
    """A worker that has booted from a plain image. Tests only look at it."""
    worker = Worker(tmp_path_factory.mktemp("booted"), attributes={"Site": "Zürich $(HOME) 'a'"})
    done = worker.boot()
    assert done.returncode == 0, done.stdout + done.stderr
    return worker


@pytest.fixture
def running(booted, tmp_path):
    """A copy of it, to change, which has made no call yet."""
    worker = Worker(tmp_path / "copy")
    shutil.rmtree(worker.root)
    shutil.copytree(booted.root, worker.root, symlinks=True)
    worker.path(r"C:\Windows\Temp\calls.jsonl").unlink()
    return worker
