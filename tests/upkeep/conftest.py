import pytest

from tests.upkeep.site import Site


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path)
    try:
        site.start("collector", "schedd", "negotiator")
        yield site
    finally:
        site.stop()
