import os

import pytest

from tests.scion.workstation import Workstation
from tests.standins.scion import has_containers


@pytest.fixture
def station(world):
    """Scion and plugkeep on one scratch machine. The service must end cleanly, with no traceback."""
    station = Workstation(world)
    yield station
    station.close()


@pytest.fixture
def containers():
    if not has_containers():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("bubblewrap cannot make a container here")
