from tests.model.machine import HARNESSES, live
from tests.model.views import VIEWS


def test_every_file_installed_harness_has_a_view():
    assert set(VIEWS) == set(HARNESSES)


def test_the_invariants_hold():
    live(lives=20, steps=30, number=1)
