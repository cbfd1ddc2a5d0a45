"""Finding Scion's agents, and following what becomes of them."""

import os
import shutil

import pytest

from controller.scion.lifecycle import opened
from reconcilers.fs.host import Host
from store.model.settings import Settings
from tests.scion.workstation import BEFORE
from tests.service.serving import eventually
from tests.standins.scion import LAYOUTS, write_json
from tests.support.world import snapshot


def test_every_layout_is_found_whether_it_was_there_or_appears(station, world):
    world.template("notes")
    station.hub.page_size, station.hub.stale_cursors = 2, 1
    agents = [station.create("codex", layout=layout, project=layout) for layout in LAYOUTS]
    station.serve()
    for agent in agents:
        station.hooked(agent)
    agents += [station.create("claude", name="bo", layout=layout, project=layout) for layout in LAYOUTS]
    agents.append(station.create("codex", name="cy", layout="worktree", project="new"))

    managed = station.managed()
    assert {(each.scion, each.home) for each in managed.values()} == {
        (str(a.folder), str(a.home)) for a in agents
    }
    names = {f"{name}@{layout}".removesuffix("@global") for name in ("ada", "bo") for layout in LAYOUTS}
    assert set(managed) == names | {"cy@new"}
    assert all(list(station.state_of(agent).bundles) == ["notes"] for agent in agents)


def test_a_linked_project_stays_known_without_the_hub(station):
    station.serve()
    station.create("codex", "notes", layout="worktree")
    station.stop()
    station.hub.fault = (503, {})
    station.serve()
    station.create("codex", name="bo", layout="worktree")
    assert set(station.managed()) == {"ada@shop", "bo@shop"}


def test_a_name_or_a_home_of_another_agent_is_not_taken(station, world):
    world.template("notes")
    theirs = station.create("claude", name="bo")
    world.apply("claude", "--agent", "ada")
    world.run(
        "provision",
        "mine",
        "--template",
        world.template("notes"),
        "--home",
        theirs.home,
        "--harness",
        "claude",
    )
    station.serve()
    station.create("codex")
    assert {name: bool(each.scion) for name, each in station.managed().items()} == {
        "ada": False,
        "ada-2": True,
        "mine": False,
    }
    station.service.says("agent mine already has its home")


def test_a_deleted_agent_is_dropped_and_its_successor_found(station):
    station.serve()
    agent = station.create("codex", "notes")
    agent.set_phase("deleted")
    eventually(lambda: not station.managed())
    (agent.home / ".scion/hooks/pre-start.d" / BEFORE).unlink()
    agent.set_phase("stopped")
    station.hooked(agent)  # or the deletion would race with the placing of the hooks
    assert station.managed()
    agent.delete()
    eventually(lambda: not station.managed())
    assert not agent.folder.exists()
    assert [event["cause"] for event in station.events("forgotten", "ada")] == ["soft-deleted", "deleted"]

    successor = station.create("claude", "search")
    state = station.state_of(successor)
    assert (state.name, state.settings.harnesses, list(state.bundles)) == ("ada", ("claude",), ["search"])


def test_hooks_are_not_put_back_while_a_home_is_being_deleted_but_are_for_a_start(station):
    agent = station.create("codex", "notes")
    station.serve()
    station.hooked(agent)
    station.create("codex", name="marker-1")
    shutil.rmtree(agent.home / ".scion")
    for name in ("marker-2", "marker-3"):
        station.create("codex", name=name).set_phase("deleted")
        eventually(lambda name=name: name not in station.managed())
    assert not (agent.home / ".scion").exists()

    agent.prepare()
    eventually(lambda: BEFORE in agent.hooks())


def test_an_agent_directory_forged_in_a_workspace_leads_nowhere_else(station, world):
    station.serve()
    honest = station.create("codex", "notes", layout="worktree")
    forged, outside = honest.folder.with_name("forged"), world.root / "outside"
    for home in (forged / "home", outside):
        write_json(home / "agent-info.json", {"phase": "running"})
    (forged / "harness-inputs").mkdir()
    os.mkfifo(forged / "harness-inputs/plugins.json")
    write_json(forged / "scion-agent.json", {"harness": "claude"})
    station.service.says("plugins.json: is not a regular file")

    untouched = snapshot(outside)
    (forged / "home").rename(forged / "old")
    (forged / "home").symlink_to(outside)
    station.create("codex", name="marker")
    station.service.says("its home is a link")
    station.stop()
    assert snapshot(outside) == untouched


@pytest.mark.parametrize("in_use", [False, True])
def test_a_home_that_goes_in_mid_run_is_neither_made_again_nor_followed_as_a_link(world, in_use):
    folder, outside = world.root / "agent", world.root / "outside"
    (folder / "home").mkdir(parents=True)
    (outside / "home").mkdir(parents=True)
    with opened(Settings(home=str(folder / "home"), harnesses=(), scion=str(folder)), Host()) as home:
        if in_use:
            home.write("a/first", b"")
        folder.rename(world.root / "old")
        with pytest.raises(FileNotFoundError):
            home.write("a/second", b"")
        folder.symlink_to(outside)
        with pytest.raises(OSError, match="agent/home"):
            home.write("a/second", b"")
    assert not any((outside / "home").iterdir())


def test_a_forgotten_agent_is_not_found_again_until_it_is_provisioned(station, world):
    world.template("notes")
    station.serve()
    agent = station.create("codex")
    untouched = snapshot(agent.home)
    world.run("forget", "ada", "--dry-run")
    assert snapshot(agent.home) == untouched
    assert "left to Scion" in world.run("forget", "ada").stdout
    station.stop()
    station.serve()
    station.create("codex", name="bo")
    assert set(station.managed()) == {"bo"}
    assert agent.hooks() == [] and not (agent.home / ".scion/plugkeep").exists()

    world.run("provision", "ada")
    eventually(lambda: BEFORE in agent.hooks())


def test_observing_writes_nothing_outside_the_store(station, world, containers):
    agent = station.with_packaged_cli(station.create("claude", "notes"), "claude", "other", "2.1.300")
    agent.start()
    before = snapshot(station.scion.folder, stamps=True)
    station.serve("--observe")
    eventually(lambda: station.managed() and station.triggers())
    station.stop()
    assert snapshot(station.scion.folder, stamps=True) == before
    assert world.json("status")["agents"][0]["harnesses"]["claude"] == agent.status()
    assert world.json("drift") == []
    assert "Scion" in world.run("explain", "ada", "notes").stdout


def test_an_unknown_harness_is_named_and_left_alone(station, world):
    world.template("notes")
    agent = station.create("generic")
    before = snapshot(agent.home)
    station.serve()
    station.service.says("names no harness that plugkeep knows")
    assert not station.managed() and snapshot(agent.home) == before


def test_an_agent_that_was_only_created_is_not_starting(station, world):
    station.serve()
    agent = station.create("claude", "notes")
    world.run("start", "ada")
    assert agent.status()["installed"] == ["notes"]
    agent.prepare()
    assert "Scion is starting ada" in world.run("forget", "ada", code=1).stderr


def test_a_record_that_is_written_late_gives_the_first_revision(station, world):
    world.template("notes")
    station.serve()
    agent = station.scion.begin_creating("ada", "claude")
    eventually(lambda: (agent.home / ".scion/hooks/pre-start.d" / BEFORE).exists())
    assert "still creating ada" in world.run("start", "ada").stderr
    write_json(agent.home / ".scion/harness/inputs/plugins.json", {})
    agent.record.mkdir()  # the copying has begun
    assert "still creating ada" in world.run("start", "ada").stderr
    agent.finish_creating()
    station.hooked(agent)
    assert [[each["name"] for each in event["bundles"]] for event in station.events("provisioned")] == [
        ["notes"]
    ]
    assert "still creating" not in station.service.diary


def test_a_shared_workspace_with_two_ids_is_served_or_named(station, world):
    station.hub.fault = (503, {})
    agent = station.create("claude", "notes", layout="shared", two_ids=True)
    assert not agent.home.is_relative_to(agent.folder)
    station.serve()
    station.service.says(f"{agent.folder} is left alone: its home is elsewhere")
    station.hub.fault = None
    second = station.create("claude", name="bo", layout="shared", two_ids=True)
    station.hooked(agent)
    station.stop()
    station.hub.fault = (503, {})
    station.serve()
    third = station.create("claude", name="cy", layout="shared", two_ids=True)
    assert {name: each.home for name, each in station.managed().items()} == {
        f"{each.name}@shop": str(each.home) for each in (agent, second, third)
    }
