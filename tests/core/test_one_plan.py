"""A dry run, `drift`, `explain` and `replay` all read the plan that a start carries out."""

import pytest

from reconcilers.harnesses import codex
from reconcilers.plan import conflicts, desired, ownership
from tests.harnesses import FACTS
from tests.support.world import snapshot, write

SKILL = "skills/notes-skill/SKILL.md"


def edit(file, text="Mine.\n"):
    file.write_text(file.read_text() + text)


@pytest.fixture
def installed(world):
    world.template("notes")
    world.apply("codex")
    return world.installed("codex", "notes")


def test_a_dry_run_gives_the_fate_of_an_edit_that_the_run_gives(world, installed):
    edit(installed / SKILL)
    write(installed / "server.log", "output")
    edit(world.root / "templates/web/plugins/notes" / SKILL, "Theirs.\n")
    before = snapshot(world.home, stamps=True)
    dry = world.json("apply", world.root / "templates/web", "--dry-run")["agents"][0]
    assert snapshot(world.home, stamps=True) == before
    real = world.json("apply", world.root / "templates/web")["agents"][0]

    assert dry["changes"] == real["changes"]
    assert {file["path"]: file["fate"] for file in dry["changes"][0]["files"]} == {
        SKILL: "saved",
        "server.log": "kept",
    }
    assert [text.split(" to ")[0] for text in dry["warnings"]] == [f"agent plugin notes: would move {SKILL}"]
    assert [text.split(" to ")[0] for text in real["warnings"]] == [f"agent plugin notes: moved {SKILL}"]


@pytest.mark.parametrize("command", [("start",), ("forget", "--uninstall")])
def test_a_dry_run_names_a_link_that_has_taken_the_place_of_a_version(world, installed, command):
    installed.symlink_to(installed.rename(world.home / "checkout"))
    assert "would move 1.0.0 to" in world.run(*command, "--dry-run").stderr
    assert "moved 1.0.0 to" in world.run(*command).stderr
    assert (world.home / "checkout" / SKILL).exists()


def test_a_dry_run_foresees_a_registry_that_cannot_be_written(world, installed):
    (world.home / ".codex/config.toml").chmod(0o444)
    template = world.template("notes", "lint")
    assert "is read-only" in world.run("apply", template, "--dry-run", code=1).stderr


def test_a_name_that_the_user_takes_is_drift_until_a_start_gives_way(world, installed):
    FACTS["codex"].add_own_server(world.home, "notes-server", ["mine"])
    assert [row["kind"] for row in world.json("drift", code=1)] == ["stale"]
    world.run("start", "--strict")
    world.run("drift")
    told = world.run("explain", "local", "notes-server", code=None).stdout
    assert "named notes-notes-server, because you have a server of that name" in told


def test_explain_gives_the_true_cause_of_each_new_name(world):
    server = {"type": "stdio", "command": "./bin/probe"}
    world.bundle("first", servers={"search": server})
    world.bundle("notes", servers={"notes.db": server, "search": server})
    world.template("first", "notes")
    world.apply("codex")
    assert "named notes-db, because codex cannot take" in world.run("explain", "local", "notes.db").stdout
    assert "because the server of plugin first has" in world.run("explain", "local", "search").stdout


def test_a_standalone_user_is_told_nothing_of_scion(world):
    write(world.installed("claude", "notes") / "SKILL.md", "mine")
    world.template("notes")
    told = world.apply("claude", code=1).output
    assert "was not installed by plugkeep" in told
    assert "Scion" not in told


def edits_are_kept_through_an_update(patch):
    patch(ownership, "is_kept", lambda file, keeping: bool(keeping))


def any_folder_may_be_taken_over(patch):
    patch(conflicts, "_may_take_over", lambda folder: True)


def the_users_names_are_ignored(patch):
    first_keeps = desired.first_keeps
    patch(desired, "first_keeps", lambda wishes, taken, *rest, **more: first_keeps(wishes, (), *rest, **more))


def a_new_name_is_no_reason_to_install(patch):
    patch(desired.Desired, "_layout_hash", lambda self, bundle: bundle.digest)


def the_layout_loses_its_entries(patch):
    patch(
        codex,
        "HARNESS",
        codex.HARNESS._replace(lay_out=lambda builder: codex.lay_out(builder)._replace(entries=[])),
    )


@pytest.mark.parametrize(
    ("plant", "told"),
    [
        (edits_are_kept_through_an_update, f"keeps {SKILL}"),
        (any_folder_may_be_taken_over, "today: install lint"),
        (the_users_names_are_ignored, "notes would get other names"),
        (
            a_new_name_is_no_reason_to_install,
            "today: install notes (its location, install method or names changed)",
        ),
        (the_layout_loses_its_entries, "notes would get other files or entries"),
    ],
)
def test_replay_finds_a_bug_in_the_rules(world, installed, plant, told, monkeypatch):
    FACTS["codex"].add_own_server(world.home, "notes-server", ["mine"])
    edit(installed / SKILL)
    world.bundle("notes", version="2.0.0")
    world.apply("codex")
    write(world.installed("codex", "lint") / "plugin.json", "mine")
    world.template("notes", "lint")
    world.apply("codex", code=1)
    world.run("replay")
    plant(monkeypatch.setattr)
    assert told in world.run("replay", code=1).stdout
