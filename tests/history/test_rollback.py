import shlex
import shutil

from store.store import Store
from tests.history.common import drift, head, skill_file
from tests.support.world import snapshot


def release(world, *versions):
    for version in versions:
        world.bundle("notes", version=version)
        world.template("notes")
        world.apply("claude")


def version(world, home=None):
    text = ((home or world.home) / ".claude/skills/notes/skills/notes-skill/SKILL.md").read_text()
    return text.split()[-1].rstrip(".")


def paused(world):
    with Store(world.store) as store:
        return store.settings("local").paused


def test_one_further_back_each_time_with_no_template(world):
    release(world, "1.0.0", "2.0.0", "3.0.0")
    shutil.rmtree(world.root / "templates")
    for expected in ("2.0.0", "1.0.0"):
        world.run("rollback")
        assert version(world) == expected
    assert "no earlier revision" in world.run("rollback", code=1).stderr
    revisions = [(e["revision"], e["cause"], e["restores"]) for e in world.events() if "revision" in e]
    assert revisions[3:] == [(4, "rollback", 2), (5, "rollback", 1)]
    world.run("rollback", "--to", "r3")
    assert version(world) == "3.0.0"


def test_it_pauses_until_the_next_provision(world):
    release(world, "1.0.0", "2.0.0")
    world.run("rollback")
    assert paused(world)
    assert not drift(world)
    world.bundle("notes", version="2.0.1")
    assert drift(world) == {(None, "notes", "template-changed")}
    release(world, "2.0.1")
    assert not paused(world)
    world.run("rollback")
    assert version(world) == "1.0.0"


def test_dry_runs_write_nothing(world):
    release(world, "1.0.0", "2.0.0")
    skill_file(world, "claude").write_text("mine")
    before = snapshot(world.home, stamps=True), world.events()
    assert "would go back to revision 1" in world.run("rollback", "--dry-run", code=None).stdout
    assert "repaired" in world.run("repair", "--dry-run").stdout
    assert (snapshot(world.home, stamps=True), world.events()) == before


def test_freed_files_are_refused_before_any_change(world):
    release(world, "1.0.0", "2.0.0")
    world.run("gc", "--keep", 1)
    before = snapshot(world.home, stamps=True), world.events()
    assert "no longer has the files of notes" in world.run("rollback", code=1).stderr
    assert (snapshot(world.home, stamps=True), world.events()) == before


def test_a_rollout_prints_the_command_that_backs_it_out(world):
    web, other = world.template("notes"), world.template("notes", name="other")
    for name, folder in {"a": web, "b": web, "c": other}.items():
        world.run("apply", folder, "--agent", name, "--home", world.root / name, "--harness", "claude")
    world.bundle("notes", version="2.0.0")
    world.bundle("notes", version="3.0.0", template="other")
    assert "rollback" not in world.run("provision", "--using", "web", "--dry-run").stdout
    for rollout, agents, versions in [
        (["--using", "web"], "--using web", ["2.0.0", "2.0.0", "1.0.0"]),
        (["--using", "web", "--template", other], "a b", ["3.0.0", "3.0.0", "1.0.0"]),
        (["--all"], "--all", ["2.0.0", "2.0.0", "3.0.0"]),
    ]:
        command = world.run("provision", *rollout).stdout.splitlines()[-1].partition(": ")[2]
        assert command.startswith(f"plugkeep rollback {agents} --to ")
        world.run("start", "--all")
        assert [version(world, world.root / name) for name in "abc"] == versions
        world.run(*shlex.split(command)[1:])
        assert [version(world, world.root / name) for name in "abc"] == ["1.0.0"] * 3


def test_an_agent_that_came_later_is_left_as_it_is(world):
    release(world, "1.0.0")
    before = head(world)
    release(world, "2.0.0")
    world.run(
        "apply",
        world.template("notes"),
        "--agent",
        "late",
        "--home",
        world.root / "late",
        "--harness",
        "claude",
    )
    assert (
        "late had no revision then" in world.run("rollback", "local", "late", "--to", before, code=1).stderr
    )
    assert version(world) == "2.0.0"
    assert "late had no revision then" in world.run("rollback", "--using", "web", "--to", before).stderr
    assert (version(world), version(world, world.root / "late")) == ("1.0.0", "2.0.0")


def test_a_rollout_to_one_agent_prints_it_too(world):
    release(world, "1.0.0")
    world.bundle("notes", version="2.0.0")
    before = head(world)
    undo = world.json("provision", "--using", "web")["rollback"]
    assert undo == f"plugkeep rollback --using web --to {before}"
