import pytest

pytest.register_assert_rewrite("tests.inputs.everywhere")

from tests.inputs.everywhere import Everywhere  # noqa: E402


@pytest.fixture
def everywhere(world):
    return Everywhere(world)
