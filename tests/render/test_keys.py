"""How the collector's keys follow the administrator's wish."""

import runpy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.environments import ROOT

FIRST = {"generation": 1, "revoked": {}, "pool": "p", "drain": "d"}
WISHES = st.fixed_dictionaries(
    {
        "oldest": st.integers(1, 4),
        "newest": st.integers(1, 5),
        "revoked": st.dictionaries(st.sampled_from(["home-a", "site-b"]), st.integers(1, 3)),
    }
)


@pytest.fixture(scope="module")
def granted():
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(ROOT / "scripts/node/linux")
        patch.setenv("FLOCKYARD_SECRETS", "flockyard/test/")
        patch.setenv("FLOCKYARD_BUCKET", "bucket")
        yield runpy.run_path(str(ROOT / "scripts/node/linux/keys.py"))["granted"]


def test_a_rotation_ends_with_the_keys_that_the_new_kits_were_made_under(granted):
    begun = granted(FIRST, {"oldest": 1, "newest": 2}, 10)
    assert (begun["pool"], begun["next"]["since"]) == ("p", 10)
    ended = granted(begun, {"oldest": 2, "newest": 2}, 20)
    assert (ended["generation"], ended["pool"]) == (2, begun["next"]["pool"])
    assert "next" not in ended
    assert ended["drain"] not in ("d", ended["pool"])


@settings(derandomize=True, max_examples=50, deadline=None)
@given(wishes=st.lists(WISHES, min_size=1, max_size=5))
def test_a_wish_that_is_old_or_lost_changes_nothing(granted, wishes):
    keys = FIRST
    for now, wish in enumerate(wishes):
        keys = granted(keys, wish, now)
    for wish in [{}, *wishes]:
        assert granted(keys, wish, 99) == keys
