"""The state and status files have Scion's formats, and an install that they list is taken over."""

import hashlib
import json
import re
import shutil

from tests.support.world import snapshot, write

MOUNT = ("--mount", "/home/scion")


def state(world, harness):
    return json.loads((world.home / f".scion/agent-plugins/state-{harness}.json").read_text())


def test_formats(world):
    template = world.template("notes")
    world.apply("codex,claude", *MOUNT)
    digest = world.json("validate", template)[0]["plugins"][0]["digest"]
    native_ref = {
        "key": "notes@scion-agent-plugins",
        "installed_path": "/home/scion/.codex/plugins/cache/scion-agent-plugins/notes/1.0.0",
    }
    record = {"digest": digest, "version": "1.0.0", "native_ref": native_ref}
    expected = {"harness": "codex", "schema_version": 1, "plugins": {"notes": record}}
    plugins = world.home / ".scion/agent-plugins"
    assert (plugins / "state-codex.json").read_text() == json.dumps(expected, indent=2, sort_keys=True) + "\n"
    assert (plugins / "bundles/.notes.digest").read_text() == f"{digest}\n"
    status = world.status("codex")
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", status.pop("updated_at"))
    assert status == {
        "harness": "codex",
        "cli_version": None,
        "installed": ["notes"],
        "stale": [],
        "removed": [],
        "skipped": [],
    }
    folder = world.installed("claude", "notes")
    hashes = {
        path: hashlib.sha256(content).hexdigest()
        for path, (_, content, _) in snapshot(folder).items()
        if content
    }
    assert state(world, "claude")["plugins"]["notes"]["native_ref"] == {
        "path": "/home/scion/.claude/skills/notes",
        "files": hashes,
        "dirs": [".claude-plugin", "bin", "skills", "skills/notes-skill"],
    }
    assert not any(
        str(world.root).encode() in content
        for _, content, _ in snapshot(world.home).values()
        if isinstance(content, bytes)
    )


def test_an_install_is_adopted_without_being_rewritten(world):
    world.template("notes", "old")
    world.apply("codex,copilot,claude")
    kept = [world.installed(harness, "notes") for harness in ("codex", "copilot", "claude")]
    before = [snapshot(folder, stamps=True) for folder in kept]
    shutil.rmtree(world.store)
    world.template("notes")
    world.apply("codex,copilot,claude", "--replace")
    assert [snapshot(folder, stamps=True) for folder in kept] == before
    assert world.status("claude")["removed"] == ["old"]
    assert not world.installed("codex", "old").exists() and world.saved() == []


def test_an_older_install_is_updated_with_its_output_and_none_of_its_old_files(world):
    world.bundle("notes", files={"dropped.txt": "ours"})
    world.template("notes")
    world.apply("codex")
    write(world.installed("codex", "notes") / "server.log", "output")
    shutil.rmtree(world.store)
    world.bundle("notes", version="2.0.0")
    world.apply("codex")
    folder = world.installed("codex", "notes", "2.0.0")
    assert list(folder.parent.iterdir()) == [folder]
    assert (folder / "server.log").exists() and not (folder / "dropped.txt").exists() and world.saved() == []


def test_a_corrupt_state_file_is_rebuilt_from_the_log(world):
    world.template("notes")
    world.apply("claude")
    before = state(world, "claude")
    write(world.home / ".scion/agent-plugins/state-claude.json", "{")
    assert "is corrupt" in world.run("start", "--strict").stderr
    assert state(world, "claude") == before


def test_a_stray_version_folder_is_moved_out_of_codexs_sight(world):
    world.template("notes")
    world.apply("codex")
    stray = write(world.installed("codex", "notes", "local") / "mine.txt", "mine")
    world.run("start", "--strict")
    assert not stray.parent.exists() and world.saved() == ["mine"]


def test_a_copy_that_codex_made_itself_is_not_taken_for_an_edit(world):
    world.bundle("notes", files={"skills/broken/SKILL.md": "no front matter"})
    world.template("notes")
    world.apply("codex")
    folder = world.installed("codex", "notes")
    shutil.rmtree(folder)
    shutil.copytree(world.home / ".scion/agent-plugins/bundles/notes", folder)
    assert world.run("start", "--strict").stderr == ""
    assert not (folder / "skills/broken").exists()
