"""Moving into a home that has plugins which this agent did not install."""

import shutil

import pytest

from tests.support.world import snapshot


@pytest.mark.parametrize("loss", ["store", "forget"])
def test_they_are_dropped_only_with_replace(world, loss):
    world.template("notes")
    world.apply("codex")
    if loss == "store":
        shutil.rmtree(world.store)
    else:
        world.run("forget")
    other, before = world.template("lint", name="other"), snapshot(world.home)
    place = ("--home", world.home, "--harness", "codex")
    for command in (
        ("apply", other),
        ("provision", "local", "--template", other),
        ("add", other / "plugins/lint", "--agent", "new"),
    ):
        assert "already has notes" in world.run(*command, *place, code=1).stderr
    assert snapshot(world.home) == before
    assert not world.json("status")["agents"]
    world.run("add", other / "plugins/lint", "--agent", "new", *place, "--replace")
    assert world.status("codex")["removed"] == ["notes"]
