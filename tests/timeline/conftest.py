import time

import pytest


@pytest.fixture(autouse=True)
def zone():
    """Sets the time zone. The logs in `logs/` were written in UTC."""
    with pytest.MonkeyPatch.context() as patch:

        def change(name):
            patch.setenv("TZ", name)
            time.tzset()

        change("UTC0")
        yield change
    time.tzset()
