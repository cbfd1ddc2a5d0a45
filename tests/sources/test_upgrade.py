"""A store, a home and an added folder, as 0.1.0 left them in /tmp/release."""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from controller.agents.followed import AddedFolder
from store.store import Store


@pytest.fixture
def installed(world):
    """The plugin's folder in copilot, which refuses its skill `draft`. 0.1.0 skipped `review`, and copied `.env`."""
    with tarfile.open(Path(__file__).with_name("0.1.0-installed.tar.xz")) as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)
        tar.extractall(world.root)
    world.store.chmod(0o700)
    with closing(sqlite3.connect(world.store / "log.db")) as db, db:
        (trigger,) = db.execute("SELECT sql FROM sqlite_master WHERE name = 'events_no_update'").fetchone()
        db.execute("DROP TRIGGER events_no_update")
        db.execute("UPDATE events SET body = replace(body, '/tmp/release', ?)", [str(world.root)])
        db.execute(trigger)
        db.execute("DELETE FROM snapshots")
    return world.installed("copilot", "notes")


def test_the_next_start_fixes_a_skill_and_takes_nothing_for_an_edit(world, installed):
    skill = installed / "skills/draft/SKILL.md"
    assert "argument-hint: [file]" in skill.read_text()
    assert [row["kind"] for row in world.json("drift", code=1)] == ["stale"]
    world.run("start", "local", "--strict")
    assert 'argument-hint: "[file]"' in skill.read_text()
    assert not world.saved()


def test_an_update_brings_the_skipped_skill_and_takes_the_private_file_out(world, installed):
    world.run("start")
    assert "plugkeep update notes" in (said := world.run("status").stdout)
    assert "correct the skipped parts" not in said
    world.run("update")
    assert (installed / "skills/review/SKILL.md").exists()
    world.run("gc", "--secrets")
    files = [path for folder in (world.home, world.store) for path in folder.rglob("*") if path.is_file()]
    assert not [path for path in files if b"hunter2" in path.read_bytes()]


def test_the_next_start_closes_a_private_file_and_names_it(world, installed):
    assert "has private files (.env)" in world.run("start", "local").stderr
    assert (installed / ".env").stat().st_mode & 0o077 == 0


def test_live_sync_gives_an_older_plugin_its_commands_only_after_an_edit(world):
    folder = world.bundle("notes", files={"commands/go.md": "Go."})
    world.run("add", folder, "--home", world.home, "--harness", "claude")
    store, source = Store(world.store, "dry_run"), AddedFolder(str(folder), (), ())
    state = store.agent("local")
    as_in_0_1_0 = state.revision.added[0].replace(parts=())
    state.revision = state.revision.replace(added=(as_in_0_1_0,))

    def commands():
        with store.files.staging(readable=True) as stage:
            return source.revised(state, source.read(store, stage, None)).added[0].part_names("command")

    assert commands() == []
    (folder / "commands/go.md").write_text("Go on.")
    assert commands() == ["go"]


def test_a_purge_leaves_nothing_of_our_name(world, installed):
    """0.1.0 did not log which folders it made."""
    (home,) = (folder for folder in installed.parents if folder.parent == world.root)
    world.run("forget", "--uninstall", "--purge")
    assert [path for path in home.rglob("*") if "scion" in str(path) or path.suffix == ".json"] == []
