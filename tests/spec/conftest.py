import pytest

from tests.environments import copy_of


@pytest.fixture
def folder(tmp_path):
    return copy_of("lab", tmp_path)
