import pytest

from tests.real.rig import Rig
from tests.support.real import VERSIONS


@pytest.fixture(params=VERSIONS, ids="-".join)
def rig(request, world):
    """Every pinned CLI. Parametrise it indirectly to choose some."""
    return Rig(world, *request.param)
