from contextlib import closing

import pytest

from tests.autoscaler.real_pool import RealPool


@pytest.fixture
def pool(tmp_path):
    pool = RealPool(tmp_path)
    try:
        pool.start("collector")
        yield pool
    finally:
        pool.stop()


@pytest.fixture
def condor(pool):
    with closing(pool.client()) as client:
        yield client
