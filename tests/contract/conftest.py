import pytest

from reconcilers.harnesses import NAMES
from tests.contract.subject import Subject


@pytest.fixture(params=NAMES)
def subject(request, world):
    """Every harness. `only` chooses some."""
    return Subject(world, request.param)
