"""The skills folders of several harnesses, linked to one folder."""

import pytest

FOLDERS = {"claude": ".claude/skills", "opencode": ".config/opencode/skills", "hermes": ".hermes/skills"}


def link_together(home):
    shared = home / "skills"
    shared.mkdir(parents=True)
    for folder in map(home.joinpath, FOLDERS.values()):
        folder.parent.mkdir(parents=True)
        folder.symlink_to(shared)
    return shared


def copies(shared):
    return [str(path.relative_to(shared)) for path in shared.rglob("SKILL.md")]


@pytest.mark.parametrize(
    "harnesses", ["claude,opencode,hermes", "opencode,hermes,claude", "opencode,hermes", "hermes,opencode"]
)
def test_they_all_get_one_copy(world, harnesses):
    shared = link_together(world.home)
    world.template("notes")
    world.apply(harnesses)
    inner = "skills/" if "claude" in harnesses else ""
    assert copies(shared) == [f"notes/{inner}notes-skill/SKILL.md"]
    assert all(world.status(name)["installed"] == ["notes"] for name in harnesses.split(","))
    world.run("drift")
    world.run("forget", "--uninstall")
    assert not list(shared.iterdir())


@pytest.mark.parametrize("harnesses", ["claude,opencode", "opencode,claude"])
def test_the_copy_passes_between_them_in_one_start(world, harnesses):
    shared = link_together(world.home)
    world.template("notes")
    world.apply("opencode")
    assert "warning" not in world.apply(harnesses, "--verbose").stderr
    assert copies(shared) == ["notes/skills/notes-skill/SKILL.md"]
    world.run("disable", "notes", "--harness", "claude")
    assert copies(shared) == ["notes/notes-skill/SKILL.md"]


def test_the_writers_broken_settings_do_not_unload_the_skills_of_the_others(world):
    link_together(world.home)
    world.template("notes")
    world.apply("opencode,hermes")
    (world.home / ".hermes/config.yaml").write_text("a: [oops")
    world.run("start")
    assert [world.status(name)["installed"] for name in ("opencode", "hermes")] == [["notes"], []]
