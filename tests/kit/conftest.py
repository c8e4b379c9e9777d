from contextlib import ExitStack

import pytest

from tests.autoscaler.real_pool import RealPool
from tests.kit.home import Home


def collector(folder, pool):
    cloud = RealPool(folder)
    with (folder / "pool.conf").open("a") as config:
        config.write(f"TRUST_DOMAIN = {pool}.flockyard\n")
        config.write("ALLOW_READ = *.flockyard/*\nALLOW_DAEMON = *.flockyard/*\n")
    scopes = ("-authz", "READ", "-authz", "ADVERTISE_SCHEDD")
    identity = f"home-office@{pool}.flockyard"
    cloud.home_token = cloud.run("condor_token_create", "-identity", identity, *scopes)
    try:
        cloud.start("collector")
        yield cloud
    finally:
        cloud.stop()


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    """The collector of the pool `test`."""
    yield from collector(tmp_path_factory.mktemp("test"), "test")


@pytest.fixture(scope="module")
def other_cloud(tmp_path_factory):
    yield from collector(tmp_path_factory.mktemp("prod"), "prod")


@pytest.fixture
def new_home(tmp_path):
    with ExitStack() as homes:

        def make(local=""):
            home = Home(tmp_path / "home", local)
            homes.callback(home.stop)
            return home

        yield make
