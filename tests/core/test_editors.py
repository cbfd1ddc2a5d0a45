"""What is special about editors: they are found by their folders, have editions, and cannot be asked."""

import json
import shutil

import pytest

from controller.simulation.authoring import erase
from tests.harnesses import FACTS, harnesses_with
from tests.harnesses.kiro import INDEX
from tests.harnesses.vscode import CODE_SERVER, LOCATIONS, REMOTE, SETTINGS
from tests.support.files import parse, put, setting, write
from tests.support.world import snapshot

EDITORS = harnesses_with("is_editor")
KIT = "~/.scion/agent-plugins/vscode/kit"
MACOS = "Library/Application Support/Code/User/settings.json"
INSIDERS = ".config/Code - Insiders/User/settings.json"
PROFILE = ".config/Code/User/profiles/-1a2b/settings.json"
COMMENTED = '// Mine.\n{\n    "editor.fontSize": 14, // big\n}\n'


@pytest.fixture(autouse=True)
def own_home(world):
    world.home = world.user_home


def served(world):
    files = (file for file in world.home.rglob("settings.json") if KIT in file.read_text())
    return {str(file.relative_to(world.home)) for file in files}


def harnesses(world):
    return set(world.json("status")["agents"][0]["harnesses"])


@pytest.mark.parametrize(
    ("editor", "sign"),
    [
        *(("vscode", file) for file in (SETTINGS, MACOS, INSIDERS, REMOTE, CODE_SERVER)),
        ("vscode", ".vscode-server/bin/abc/node"),
        ("vscode", ".config/Code/User/globalStorage/storage.json"),
        ("cursor", ".cursor/mcp.json"),
        ("cursor", "Library/Application Support/Cursor/User/settings.json"),
        ("kiro", ".kiro/settings/mcp.json"),
    ],
)
def test_an_editor_is_found_by_its_folders(world, editor, sign):
    write(world.home / sign, "{}")
    world.run("add", world.bundle("kit"))
    assert harnesses(world) == {editor}


def test_settings_that_do_not_parse_are_named_and_not_taken_for_no_editor(world):
    write(world.home / SETTINGS, "{ [ not done")
    assert SETTINGS in world.run("add", world.bundle("kit"), code=1).stderr


@pytest.mark.parametrize("removed", [False, True])
def test_our_own_folders_are_no_sign_of_an_editor(world, removed):
    world.run("add", world.bundle("kit"), "--harness", ",".join(EDITORS))
    if removed:
        world.run("remove", "kit")
    shutil.rmtree(world.store)
    assert "no harness was found" in world.run("add", world.bundle("kit"), code=1).stderr


def test_an_editor_that_comes_later_is_offered(world):
    world.run("apply", world.template("kit"), "--harness", "pi")
    write(world.home / ".cursor/argv.json", "{}")
    assert "--add-harness cursor" in world.run("status").stdout


def test_each_edition_and_profile_is_served_and_keeps_its_comments(world):
    files = {SETTINGS, MACOS, INSIDERS, PROFILE, REMOTE, CODE_SERVER}
    for file in files:
        write(world.home / file, COMMENTED)
    world.run("add", world.bundle("kit"))
    assert served(world) == files
    assert all("// big" in (world.home / file).read_text() for file in files)
    world.run("remove", "kit")
    assert {(world.home / file).read_text() for file in files} == {COMMENTED}


def test_with_no_edition_yet_the_usual_ones_are_served(world):
    world.run("add", world.bundle("kit"), "--harness", "vscode")
    assert served(world) - {SETTINGS, MACOS} == {REMOTE, CODE_SERVER} and len(served(world)) == 3
    write(world.home / ".vscode-server/bin/abc/node", "")
    world.run("drift")


def test_an_edition_that_comes_later_is_drift_and_so_is_one_that_was_wiped(world):
    write(world.home / SETTINGS, "{}")
    world.run("add", world.bundle("kit"))
    assert served(world) == {SETTINGS}
    for change in (lambda folder: folder.mkdir(), shutil.rmtree):
        change(world.home / ".vscode-server")
        assert [each["plugin"] for each in world.json("drift", code=1)] == ["kit"]
        world.run("start", "--strict")
        assert served(world) == {SETTINGS, REMOTE}


def test_vscodes_folders_follow_xdg(world):
    world.env["XDG_CONFIG_HOME"] = str(world.home / "xdg")
    write(world.home / "xdg/Code/User/settings.json", "{}")
    world.run("add", world.bundle("kit"))
    assert served(world) == {"xdg/Code/User/settings.json"}
    world.run("verify")


@pytest.mark.parametrize(
    ("key", "value", "code"),
    [("chat.plugins.enabled", False, 1), ("chat.useAgentSkills", False, 0), ("chat.mcp.access", "none", 0)],
)
def test_a_setting_that_keeps_plugins_off_is_named_and_stays(world, key, value, code):
    put(world.home / SETTINGS, key, value=value)
    assert key in world.run("add", world.bundle("kit"), code=code).output
    assert parse(world.home / SETTINGS) == {key: value, LOCATIONS: {KIT: True}}


def test_vscode_gets_no_server_from_a_manifest(world):
    kit = world.bundle("kit")
    put(kit / "plugin.json", "extensions", "com.github.copilot", "mcpServers", value={"x": {"command": "x"}})
    world.run("add", kit, "--harness", "vscode")
    assert "mcpServers" not in (world.installed("vscode", "kit") / "plugin.json").read_text()


def shown_in_cursor(world):
    own = world.installed("cursor", "kit")
    folders = [
        world.home / ".claude/skills",
        *[own] * (setting(own / FACTS["cursor"].manifest, "skills") != []),
    ]
    return [file.relative_to(world.home).parts[0] for each in folders for file in each.rglob("SKILL.md")]


@pytest.mark.parametrize("order", ["cursor,claude", "claude,cursor"])
def test_cursor_has_each_skill_once_as_claudes_copy_comes_and_goes(world, order):
    kit = world.bundle("kit")
    world.run("add", kit, "--harness", order, "--dry-run")
    world.run("add", kit, "--harness", order)
    assert shown_in_cursor(world) == [".claude"]
    world.run("verify", "--harness", "cursor")
    for command, source in (("disable", ".cursor"), ("enable", ".claude")):
        world.run(command, "kit", "--harness", "claude")
        assert shown_in_cursor(world) == [source]
        world.run("drift")


def test_cursor_keeps_its_skills_if_claudes_folder_is_elsewhere(world):
    world.env["CLAUDE_CONFIG_DIR"] = str(world.home / "claude-work")
    world.run("add", world.bundle("kit"), "--harness", "claude,cursor")
    assert shown_in_cursor(world) == [".cursor"]


def test_cursor_does_not_claim_skills_that_claude_did_not_get(world):
    FACTS["claude"].add_own_skill(world.home, "kit")
    said = world.run("add", world.bundle("kit"), "--harness", "claude,cursor", code=1).stderr
    assert "fix it in claude" in said and world.status("cursor")["installed"] == []


@pytest.mark.parametrize("order", ["claude,cursor", "cursor,claude"])
@pytest.mark.parametrize(("lost", "installed"), [("skills", []), ("plugin.json", ["kit"])])
def test_cursor_has_a_plugin_only_while_claudes_copy_has_its_skills(world, order, lost, installed):
    world.run("add", world.bundle("kit"), "--harness", order)
    copy = world.home / ".claude/skills/kit"
    erase(copy / lost)
    drifted = {row["harness"] for row in world.json("drift", code=1)}
    assert ("cursor" not in drifted) == bool(installed)
    world.run("start", "--budget", "0")
    assert world.status("cursor")["installed"] == installed
    foreseen = world.json("start", "--dry-run")["agents"][0]["harnesses"]["cursor"]
    assert foreseen["installed"] == ["kit"]
    world.run("start")
    world.run("drift")


def test_cursor_lacks_a_skill_that_claudes_copy_leaves_out(world):
    kit = world.bundle("kit")
    matter = "name: unused\ndescription: For nobody.\nuser-invocable: false\ndisable-model-invocation: true"
    write(kit / "skills/unused/SKILL.md", f"---\n{matter}\n---\nText.\n")
    for options in (["--dry-run"], []):
        (agent,) = world.json("add", kit, "--harness", "claude,cursor", *options, code=None)["agents"]
        lacking = {(each["harness"], skip["name"]) for each in agent["partial"] for skip in each["skipped"]}
        assert lacking == {("claude", "unused"), ("cursor", "unused")}
    world.run("drift")


def test_kiros_list_is_made_whole_and_the_users_stays_as_it_was(world):
    world.run("add", world.bundle("kit"), "--harness", "kiro")
    assert parse(world.home / INDEX) == {
        "version": "1.0.0",
        "dismissedAutoInstalls": [],
        "installedPowers": [{"name": "kit", "registryId": "user-added"}],
    }
    world.run("remove", "kit")
    empty = json.dumps({"version": "1.0.0", "installedPowers": [], "dismissedAutoInstalls": []})
    write(world.home / INDEX, empty)
    world.run("add", world.bundle("kit"), "--harness", "kiro")
    world.run("remove", "kit")
    assert (world.home / INDEX).read_text() == empty


@pytest.mark.parametrize("editor", EDITORS)
def test_verify_reads_an_editors_files_and_does_not_claim_to_have_asked(world, editor):
    world.run("add", world.bundle("kit"), "--harness", editor)
    said = world.run("verify", "--servers").stdout
    assert f"only files were checked in {editor}" in said and "asked in" not in said
    (check,) = world.json("verify")["results"][0]["harnesses"]
    (kit,) = check["plugins"]
    assert (
        check["files_only"] and [part["state"] for part in kit["skills"] + kit["servers"]] == ["unknown"] * 2
    )

    (world.installed(editor, "kit") / "skills/kit-skill/SKILL.md").unlink()
    assert "not where the harness looks" in world.run("verify", code=1).output


@pytest.mark.parametrize(
    ("editor", "reference"), [("vscode", "${env:KEY}"), ("cursor", "${KEY}"), ("kiro", "${KEY}")]
)
def test_a_header_names_the_variable_as_the_editor_does(world, editor, reference):
    kit = world.bundle("kit", servers={"web": {"type": "streamable-http", "url": "https://a.test/mcp"}})
    world.run("add", kit, "--harness", editor, "--header=web:Authorization=Bearer ${KEY}")
    assert FACTS[editor].servers(world.home, "kit")["web"]["headers"] == {
        "Authorization": f"Bearer {reference}"
    }


def test_adopting_gives_cursor_a_second_copy_by_way_of_claude_only_on_request(world):
    def having():
        return [name for name in ("cursor", "claude", "pi") if "mine" in world.status(name)["installed"]]

    FACTS["cursor"].add_own_skill(world.home, "mine")
    world.run("apply", world.template("kit"), "--harness", "cursor,claude,pi")
    adopt = ("adopt", "--from", "cursor", "mine", "--yes")
    assert "cursor would list claude's copy" in world.run(*adopt).stderr
    assert having() == ["pi"]
    world.run(*adopt, "--harness", "claude")
    assert having() == ["claude", "pi"]


def test_a_purge_leaves_nothing_of_the_editors(world):
    before = snapshot(world.home)
    world.run("add", world.bundle("kit"), "--harness", ",".join(EDITORS))
    world.run("forget", "local", "--uninstall", "--purge")
    assert snapshot(world.home) == before


@pytest.mark.parametrize("editor", EDITORS)
def test_what_the_user_has_in_an_editor_is_adopted_and_ours_is_not(world, editor):
    FACTS[editor].add_own_plugin(world, world.bundle("mine", template="own"))
    file, key = {
        "vscode": (".config/Code/User/mcp.json", "servers"),
        "cursor": (".cursor/mcp.json", "mcpServers"),
        "kiro": (".kiro/settings/mcp.json", "mcpServers"),
    }[editor]
    variable = "${KEY}" if editor == "kiro" else "${env:KEY}"
    put(world.home / file, key, "web", value={"url": "https://a.test/mcp", "headers": {"X-Key": variable}})
    world.run("apply", world.template("kit"), "--harness", f"{editor},gemini-cli")
    world.run("adopt", "--from", editor, "--all", "--yes")
    assert sorted(world.status("gemini-cli")["installed"]) == ["kit", "mine", "web"]
    assert world.status(editor)["installed"] == ["kit"]
    assert FACTS["gemini-cli"].servers(world.home, "web")["web"]["headers"] == {"X-Key": "${KEY}"}
