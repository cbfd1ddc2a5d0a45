"""Moving into a home that already has plugins, and taking the name of a forgotten agent."""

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


@pytest.fixture
def forgotten(world):
    """Forgets an agent that has `notes` from a template and `extra` added."""
    world.template("notes")
    world.apply("codex")
    world.run("add", world.bundle("extra", template="loose"))
    return lambda *options: world.run("forget", *options)


def installed(world):
    (agent,) = world.json("status")["agents"]
    return agent["harnesses"]["codex"]["installed"]


@pytest.mark.parametrize("command", ["add", "apply"])
@pytest.mark.parametrize("parting", ["another home", "uninstalled"])
def test_a_forgotten_agents_plugins_do_not_follow_its_name(world, forgotten, command, parting):
    forgotten(*["--uninstall"] * (parting == "uninstalled"))
    other = world.template("lint", name="other")
    home = world.home if parting == "uninstalled" else world.user_home
    source = other if command == "apply" else other / "plugins/lint"
    world.run(command, source, "--home", home, "--harness", "codex")
    assert installed(world) == ["lint"]
    world.run("rollback")
    assert installed(world) == []


def test_nor_do_they_when_it_is_provisioned_with_the_flag_off(world, forgotten):
    forgotten()
    world.run("experiment", "off")
    other = world.template("lint", name="other")
    world.run("provision", "local", "--template", other, "--home", world.user_home, "--harness", "codex")
    world.run("experiment", "on")
    world.run("provision")
    world.run("start")
    assert installed(world) == ["lint"]


def test_managing_the_same_home_again_keeps_them(world, forgotten):
    forgotten()
    world.apply("codex")
    assert sorted(installed(world)) == ["extra", "notes"]
    forgotten()
    world.run("add", world.bundle("lint", template="loose"), "--home", world.home, "--harness", "codex")
    assert sorted(installed(world)) == ["extra", "lint", "notes"]


def test_an_imported_agents_name_is_not_free_even_if_it_was_forgotten(world, forgotten):
    forgotten()
    world.run("export", world.root / "laptop.jsonl.gz")
    shutil.rmtree(world.store)
    world.run("import", world.root / "laptop.jsonl.gz")
    assert "was imported" in world.apply("codex", code=1).stderr
