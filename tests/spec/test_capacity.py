"""The collector and the Lambda follow from the limits, and a pool too large is refused."""

import pytest

from flockyard.spec.capacity import size_of
from flockyard.spec.environment import load_environment
from flockyard.spec.errors import UserError
from tests.environments import copy_of

LARGEST = {"linux": {"max": 10_000, "max_cores": 80_000}, "windows": {"max": 0}}


def dev(folder, limits, release=None, **settings):
    limits = {name: {"max_cores": None, **limit} for name, limit in limits.items()}
    return load_environment(
        copy_of("dev", folder, release=release or {}, settings={"limits": limits, **settings})
    )


@pytest.mark.parametrize(
    ("limits", "collector", "megabytes"),
    [
        ({}, "t3.micro", 1024),
        ({"linux": {"max": 1000}}, "t3.small", 1024),
        ({"linux": {"max": 3000}}, "m6i.large", 1769),
        ({"linux": {"max": 3000, "max_cores": 400}}, "t3.micro", 1024),
        (LARGEST, "m6i.xlarge", 1769),
    ],
)
def test_the_collector_and_the_lambda_follow_from_the_limits(
    tmp_path, limits, collector, megabytes
):
    found = dev(tmp_path, limits, intervals={"update": "45s"})
    size = size_of(found.release, found.settings, found.catalog)
    assert (found.release.collector.instance_type, size.lambda_megabytes) == (collector, megabytes)
    assert not found.refusals
    assert not [each for each in found.warnings if "too " in each]


def test_an_image_of_the_users_own_gets_more_memory_than_debians(tmp_path):
    found = dev(tmp_path, {}, {"collector": {"image": {"name": "alma-9"}}})
    assert found.release.collector.instance_type == "t3.small"


def test_a_named_collector_or_memory_is_kept_and_if_too_small_the_one_that_would_do_is_told(
    tmp_path,
):
    named = {"collector": {"instance_type": "t3.small"}}
    found = dev(tmp_path, {"linux": {"max": 3000}}, named, lambda_memory=512)
    assert found.release.collector.instance_type == "t3.small"
    said = "\n".join(found.warnings)
    assert "collector.instance_type: too small for the 3,032 machines" in said
    assert "m6i.large would do" in said
    assert "1769 would do" in said


@pytest.mark.parametrize(
    ("limits", "why"),
    [
        ({"linux": {"max": 6000}, "windows": {"max": 4001}}, "10,001 machines .* been measured"),
        (LARGEST, r"intervals.* no collector could take so often: raise it to \d\ds"),
    ],
)
def test_a_pool_past_what_was_measured_can_be_operated_but_not_deployed(tmp_path, limits, why):
    with pytest.raises(UserError, match=why):
        dev(tmp_path, limits).check_deployable()
