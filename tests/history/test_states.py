"""Plugins that lack a part, have nothing for a harness, are not loaded, or are only for some harnesses."""

import shutil

import pytest

from tests.history.common import CONFIG, add_to_config, cells, drift, explained, follow, head
from tests.support.world import write

SSE = {"stream": {"type": "sse", "url": "https://example.com/sse"}}  # which codex does not take
NO_DESCRIPTION = {"skills/draft/SKILL.md": "---\nname: draft\n---\n"}


def row(output, plugin):
    return next(" ".join(line.split()) for line in output.splitlines() if line.split()[0] == plugin)


def only_for_claude(world):
    shutil.rmtree(world.bundle("notes", servers=SSE) / "skills")
    world.template("notes")


@pytest.mark.parametrize("options", [(), ("--dry-run",)])
def test_a_start_says_which_part_is_lacking_and_where(world, options):
    world.bundle("notes", servers=SSE)
    world.template("notes")
    shown = world.apply("codex,claude", *options)
    assert row(shown.stdout, "notes") == "notes 1.0.0 partial installed"
    assert "notes: codex skips sse server(s): stream" in shown.stderr and "1 partial" in shown.stdout
    assert options or "notes is partial in codex: server stream is skipped: " in world.run("start").stdout


def test_a_start_names_the_lacking_parts_in_json_even_if_nothing_changed(world):
    world.bundle("notes", servers=SSE)
    world.template("notes")
    world.apply("codex,claude")
    (agent,) = world.json("start")["agents"]
    (lack,) = agent["partial"]
    assert (lack["harness"], lack["plugin"], lack["skipped"][0]["name"]) == ("codex", "notes", "stream")
    assert agent["harnesses"]["codex"]["installed"] == ["notes"]


def test_an_update_of_a_partial_plugin_says_both(world):
    world.template("notes")
    world.apply("codex")
    world.bundle("notes", servers=SSE)
    assert world.apply("codex").stdout == "local: updated notes in codex; 1 partial\n"


def test_partial_is_a_state_and_no_drift(world):
    world.bundle("notes", servers=SSE)
    world.bundle("lint", files=NO_DESCRIPTION)
    world.template("notes", "lint")
    world.apply("codex,claude")
    assert cells(world) == {"notes": ["partial", "in sync"], "lint": ["partial", "partial"]}
    assert not drift(world)
    world.run("start", "--strict")
    shown = world.run("status").stdout
    assert "notes in codex: server stream is skipped" in shown
    assert "lint in codex, claude: skill draft is skipped" in shown
    cell = world.json("status")["agents"][0]["plugins"]["lint"]["claude"]
    assert [(skip["kind"], skip["name"]) for skip in cell["skipped"]] == [("skill", "draft")]
    assert "description" in cell["reason"]
    told = explained(world, "notes")
    assert (told["state"], told["fixes"]) == ("partial", [])
    assert "In codex, its server stream is skipped" in told["text"]
    assert explained(world, "lint-skill")["state"] == "in sync"
    assert "without server stream" in world.run("log").stdout


def test_a_part_that_the_harness_switches_off(world):
    world.template("notes")
    world.apply("codex")
    undo = add_to_config(world, '[[skills.config]]\nname = "notes:notes-skill"\nenabled = false')
    assert not drift(world)
    assert cells(world) == {"notes": ["partial"]}
    assert CONFIG in explained(world, "notes-skill")["text"]
    assert "does not load its skill notes-skill" in world.run("log").stdout
    undo()
    assert cells(world) == {"notes": ["in sync"]}


def test_nothing_for_one_harness(world):
    only_for_claude(world)
    assert row(world.apply("codex,claude").stdout, "notes") == "notes 1.0.0 nothing to install installed"
    world.run("start", "--strict")
    assert not drift(world)
    assert cells(world) == {"notes": ["nothing to install", "in sync"]}
    assert "notes in codex: server stream is skipped" in world.run("status").stdout
    told = explained(world, "notes")
    assert told["state"] == "partial"
    assert "In codex: found nothing to install" in told["text"]
    assert "fail" not in told["text"] + world.run("log").stdout


def test_nothing_for_any_harness(world):
    only_for_claude(world)
    world.apply("codex", code=1)
    assert "nothing to install in codex" in world.run("start", "--strict", code=1).stdout
    assert not drift(world)
    assert explained(world, "notes")["state"] == "nothing to install"


def test_a_bundle_with_no_part_at_all(world):
    shutil.rmtree(world.bundle("notes", servers={}) / "skills")
    world.template("notes")
    world.apply("codex")
    assert "notes in codex: it has no skill or server" in world.run("status").stdout
    assert "nothing to install, as it has no skill or server" in explained(world)["text"]


def test_a_plugin_that_the_harness_does_not_load_is_drift_that_no_start_mends(world):
    world.template("notes")
    world.apply("codex")
    add_to_config(world, "[features]\nplugins = false")
    world.bundle("notes", version="2.0.0")
    assert row(world.apply("codex", code=1).stdout, "notes") == "notes 2.0.0 not loaded"
    world.run("start")
    assert drift(world) == {("codex", "notes", "not-loaded")}
    assert cells(world) == {"notes": ["drifted"]}
    told = explained(world, "notes")
    assert "features.plugins" in told["first"][0]
    assert "failed" not in told["text"]
    assert "notes is not loaded: " in world.run("log").stdout


@pytest.mark.parametrize("only", [(), ("--harness", "codex")])
def test_disabled(world, only):
    world.template("notes", "lint")
    world.apply("codex,claude")
    world.run("disable", "notes", *only)
    assert cells(world) == {"notes": ["disabled", "in sync" if only else "disabled"], "lint": ["in sync"] * 2}
    assert not drift(world)
    assert explained(world)["state"] == "in sync"
    assert f"notes 1.0.0 (disabled{' in codex' * bool(only)})" in world.run("log").stdout
    assert "disabled in codex" in explained(world, "notes-skill")["summary"]
    fixes = explained(world, "notes")["fixes"]
    assert f"fix: {fixes[0]}" in world.run("status").stdout
    follow(world, fixes)
    assert cells(world)["notes"] == ["in sync"] * 2


def test_disabled_and_still_installed_is_a_pending_removal(world):
    world.template("notes")
    world.apply("codex,claude")
    before = head(world)
    world.run("disable", "notes", "--harness", "codex", "--budget", 0, code=1)
    assert drift(world) == {("codex", "notes", "pending-removal")}
    assert cells(world) == {"notes": ["stale", "in sync"]}
    follow(world, explained(world, "notes")["fixes"])
    assert cells(world) == {"notes": ["disabled", "in sync"]}
    assert cells(world, "--at", before) == {"notes": ["in sync"] * 2}


def test_a_plugin_has_no_cell_in_a_harness_that_it_is_not_for(world):
    world.template("lint")
    world.apply("codex,claude")
    folder = world.bundle("notes", template="mine")
    world.run("add", folder, "--harness", "claude")
    assert list(world.json("status")["agents"][0]["plugins"]["notes"]) == ["claude"]
    assert row(world.run("status").stdout, "notes") == "notes 1.0.0 - in sync"
    assert explained(world, "notes-skill")["summary"].endswith("is in sync in claude")
    assert "(only in claude)" in world.run("log").stdout
    write(world.root / "templates/web/plugins/lint/new.txt", "new")
    world.run("provision")
    assert drift(world) == {("codex", "lint", "stale"), ("claude", "lint", "stale")}
    world.run("remove", "notes", "--harness", "claude", "--budget", 0, code=1)
    assert ("claude", "notes", "pending-removal") in drift(world)


def test_a_plugin_for_none_of_the_agents_harnesses(world):
    world.template("lint")
    world.apply("codex,claude")
    world.run("add", world.bundle("notes", template="mine"), "--harness", "claude")
    world.run("start", "--harness", "codex")
    assert not drift(world)
    assert "only for other harnesses: notes" in world.run("status").stdout
    assert "none of this agent's harnesses" in explained(world, "notes")["summary"]


def test_status_says_how_much_is_saved_aside(world):
    world.template("notes")
    world.apply("codex")
    assert world.json("status")["agents"][0]["saved"] is None
    write(world.installed("codex", "notes") / "output.log", "12345")
    world.template()
    world.apply("codex")
    saved = world.json("status")["agents"][0]["saved"]
    assert (saved["files"], saved["bytes"]) == (1, 5)
    assert f"saved aside in {saved['path']}" in world.run("status").stdout
