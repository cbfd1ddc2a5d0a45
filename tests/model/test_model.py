import pytest

from controller.simulation.authoring import erase
from controller.simulation.sandbox import Crash
from tests.harnesses.facts import OURS
from tests.model.machine import Life, live
from tests.model.one_plan import check_one_plan


def test_the_invariants_hold():
    live(lives=8, steps=30, number=1)


@pytest.mark.parametrize("harness", ["hermes", "opencode", "pi"])
def test_a_servers_name_passes_to_another_plugin_as_the_store_is_lost(harness):
    life = Life()
    with life.scratch:
        life.begin([harness], {"oak.tree": 3})
        life.lose_store({"ash": 3, "oak.tree": 3})
        assert life.sandbox.status(harness)["installed"] == ["ash", "oak.tree"]


def test_our_skills_in_opencode_are_not_the_users_once_the_store_and_their_bundle_are_lost():
    life = Life()
    with life.scratch:
        life.begin(["claude"], {"ash": 0})
        life.harnesses = ["opencode"]
        life.provision({"elm": 0}, start=True)
        erase(life.home / OURS / "opencode/elm")
        life.lose_store({"elm": 1})
        assert 'name: "elm"' in (life.home / ".claude/skills/elm/skills/elm/SKILL.md").read_text()


@pytest.mark.parametrize("sync", range(1, 7))
def test_a_start_finishes_a_repair_that_was_killed_while_it_moved_a_file_aside(sync):
    life = Life()
    with life.scratch:
        life.begin(["claude"], {"ash": 1})
        life.replace_in_use(pick=0, edition=2, path="data/cache", crash=None)
        life.repair(crash=Crash(sync, "sync"))
        life.start(crash=None)
        assert not list(life.home.glob(".claude/skills/.*"))


def test_a_renamed_skill_goes_at_an_update_after_the_store_is_lost():
    life = Life()
    with life.scratch:
        life.begin(["codex", "vscode"], {"ash": 3, "elm": 3})
        life.lose_store({"elm": 1})
        assert [each.name for each in (life.home / OURS / "vscode/elm/skills").iterdir()] == ["elm"]


def test_cursor_does_not_have_a_plugin_whose_skills_in_claude_are_another_version():
    life = Life()
    with life.scratch:
        life.begin(["claude", "cursor"], {"ash": 1})
        life.user.leave_output(life.home / ".claude/skills/ash/data/cache")
        life.provision({"ash": 2}, start=False)
        check_one_plan(life.sandbox, {})
        life.start(crash=None)
        assert life.sandbox.status("cursor")["installed"] == []


def test_cursor_does_not_take_the_users_plugin_in_claude_for_ours():
    life = Life()
    with life.scratch:
        life.begin(["cursor", "claude"], {"elm": 1})
        life.install_own("ash", pick=1)
        life.provision({"ash": 1, "elm": 1}, start=False)
        check_one_plan(life.sandbox, {})
        life.start(crash=None)
        assert life.sandbox.status("cursor")["installed"] == ["elm"]


def test_a_dry_run_names_kept_edits_in_order_and_where_a_new_route_takes_them():
    life = Life()
    with life.scratch:
        life.begin(["copilot"], {"ash": 1, "elm": 1})
        for name in ("ash", "elm"):
            life.user.edit(life.sandbox.folder("copilot", name) / f"skills/{name}/SKILL.md")
        life.change_copilot("1.0.81")
        check_one_plan(life.sandbox, {})
        life.start(crash=None)
        erase(life.sandbox.folder("copilot", "ash") / "plugin.json")
        check_one_plan(life.sandbox, {})


def test_an_edited_manifest_that_claude_was_left_with_does_not_stay_in_a_new_install():
    life = Life()
    with life.scratch:
        life.begin(["claude"], {"ash": 3})
        life.user.edit(life.home / ".claude/skills/ash/plugin.json")
        life.user.take_stock()
        life.provision({}, start=True)
        life.provision({"ash": 3}, start=False)
        check_one_plan(life.sandbox, {})
        life.start(crash=None)
        assert life.sandbox.status("claude")["installed"] == ["ash"]


def test_what_blocked_an_update_is_no_step_before_a_removal():
    life = Life()
    with life.scratch:
        life.begin(["claude"], {"elm": 1})
        life.user.edit(life.home / ".claude/skills/elm/plugin.json")
        life.user.take_stock()
        life.start(crash=None)
        life.flag(on=False)
        assert "first:" not in life.sandbox.run("drift").stdout


def test_a_broken_registry_is_named_before_the_removal_of_a_half_installed_plugin():
    life = Life()
    with life.scratch:
        life.begin(["pi"], {"elm": 2})
        life.provision({}, start=True)
        life.provision({"elm": 2}, start=False)
        life.start(crash=Crash(5, "sync"))
        life.provision({}, start=False)
        life.touch_registry("break_or_mend", pick=0)
        assert "first: correct this" in life.sandbox.run("drift").stdout
        check_one_plan(life.sandbox, life.user.broken)


def test_a_file_that_blocked_an_update_is_no_step_once_it_is_gone():
    life = Life()
    with life.scratch:
        life.begin(["claude"], {"ash": 1})
        life.replace_in_use(pick=0, edition=2, path="data/cache", crash=None)
        assert life.sandbox.status("claude")["stale"] == ["ash"]
        erase(life.home / ".claude/skills/ash/data")
        assert "first:" not in life.sandbox.run("drift").stdout
