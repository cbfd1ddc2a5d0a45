"""`plugkeep serve` as a real process. Its resync is ten minutes away, so only watches and events are at work."""

import fcntl
import os
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
import tomli

from reconcilers.config import formats
from reconcilers.config.formats import child_process
from reconcilers.fs.paths import HomePaths
from reconcilers.harnesses import harness
from store.model.events import Configured
from store.store import Store
from tests.service.serving import add_agent, eventually, logged_drift, skill, state, triggers
from tests.support.world import snapshot, write


def test_drift_is_logged_when_it_happens_and_repaired_at_the_next_start(world, serve):
    home = add_agent(world, "a")
    service = serve()
    original = skill(home).read_text()

    skill(home).write_text("mine")
    eventually(lambda: logged_drift(world, "a") == {"edited"})
    skill(home).write_text(original)
    eventually(lambda: not logged_drift(world, "a"))
    shutil.rmtree(home / ".claude")
    eventually(lambda: logged_drift(world, "a") == {"missing"})
    assert not (home / ".claude").exists()

    world.run("start", "a")
    skill(home).write_text("mine")  # in folders that are all new
    eventually(lambda: logged_drift(world, "a") == {"edited"})
    service.says("a: claude: drift in notes")
    assert service.stop() == 0
    assert "drift in notes" in (world.store / "logs/serve.log").read_text()


def test_an_agent_made_beside_the_service_is_watched(world, serve):
    serve()
    config = add_agent(world, "a", harness="codex") / ".codex/config.toml"
    original = config.read_text()
    config.write_text(original.replace("enabled = true", "enabled = false"))
    eventually(lambda: logged_drift(world, "a"))
    config.write_text(original)
    eventually(lambda: not logged_drift(world, "a"))


def test_a_linked_registry_is_watched_where_it_really_is(world, serve):
    home = add_agent(world, "a", "--mount", "/home/scion", harness="codex")
    link = home / ".codex/config.toml"
    config = write(home / "dotfiles/codex.toml", link.read_text())
    link.unlink()
    link.symlink_to("/home/scion/dotfiles/codex.toml")
    original = config.read_text()
    serve()
    for text, drifted in (("", True), (original, False), ("", True)):
        config.write_text(text)
        eventually(lambda drifted=drifted: bool(logged_drift(world, "a")) == drifted)


def test_live_restores_a_loss_once_and_keeps_an_edit(world, serve):
    home, clock = add_agent(world, "a", "--sync", "live"), add_agent(world, "clock", "--sync", "live")
    serve()
    skill(home).unlink()
    eventually(skill(home).exists)
    eventually(lambda: "live" in triggers(world, "a"))
    skill(home).write_text("mine")
    eventually(lambda: logged_drift(world, "a") == {"edited"})

    let_time_pass(clock)
    assert triggers(world, "a") == ["apply", "live"]
    assert skill(home).read_text() == "mine"


def let_time_pass(live_home):
    """For as long as the service takes to repair another agent twice."""
    for _ in range(2):
        skill(live_home).unlink()
        eventually(skill(live_home).exists)


def test_a_fight_backs_off_and_is_reported(world, serve):
    home = add_agent(world, "a", "--sync", "live")
    service = serve()

    def fight():
        skill(home).unlink(missing_ok=True)
        return "keeps undoing its repairs; the next waits 2 s" in service.diary

    eventually(fight)
    assert "live, contested" in triggers(world, "a")
    eventually(skill(home).exists)


def test_a_vanished_home_is_not_made_again(world, serve):
    home, clock = add_agent(world, "a", "--sync", "live"), add_agent(world, "clock", "--sync", "live")
    service = serve()
    home.rename(world.root / "elsewhere")
    service.says(f"its home {home} is gone")
    world.template("notes", "more")
    eventually(lambda: "more" in state(world, "a").bundles)
    let_time_pass(clock)
    assert not home.exists()


def test_a_home_that_is_being_deleted_is_not_restored_halfway(world, serve):
    home, clock = add_agent(world, "a", "--sync", "live"), add_agent(world, "clock", "--sync", "live")
    serve()
    shutil.rmtree(home / ".claude")  # as `rm -r` does, before it comes to some large folder
    eventually(lambda: logged_drift(world, "a"))
    let_time_pass(clock)
    assert not (home / ".claude").exists()


def test_hostile_homes_keep_no_other_agent_from_being_served(world, serve):
    homes = [add_agent(world, name, "--sync", "live", harness="codex") for name in ("fifo", "link", "deep")]
    other, outside = add_agent(world, "b", "--sync", "live"), write(world.root / "outside", "secret = 1")
    service = serve()
    fifo, link, deep = (home / ".codex/config.toml" for home in homes)
    for config in (fifo, link):
        config.unlink()
    os.mkfifo(fifo)
    link.symlink_to(outside)
    deep.write_text("a = " + "[" * 100_000)
    for home in homes:
        service.says(f"{home.name}: codex: drift")
    let_time_pass(other)
    assert outside.read_text() == "secret = 1"
    assert "secret" not in service.diary + world.run("log", "--json").stdout


def test_a_worker_parses_large_toml_in_a_child_process_and_is_charged_for_it(monkeypatch):
    large = b"".join(b"key%d = 1\n" % number for number in range(20_000))
    expected = formats.parse("toml", large)
    monkeypatch.delattr(tomli, "loads")  # here, but not in the child

    def work():
        assert formats.parse("toml", large) == expected
        with pytest.raises(formats.FormatError, match="line 20001: not valid TOML"):
            formats.parse("toml", large + b"= 1")
        assert child_process.thread_time() > time.thread_time() + 0.01

    with ThreadPoolExecutor() as pool:
        pool.submit(work).result()


def test_drift_in_a_large_toml_registry_is_logged(world, serve):
    config = add_agent(world, "a", harness="codex") / ".codex/config.toml"
    config.write_text(
        "# padding\n" * 20_000 + config.read_text().replace("enabled = true", "enabled = false")
    )
    serve().says("a: codex: drift")
    assert logged_drift(world, "a")


def test_a_lock_held_for_ever_in_a_home_keeps_no_other_agent_from_being_served(world, serve):
    home, other = add_agent(world, "a", harness="copilot"), add_agent(world, "b", "--sync", "live")
    lock, *_ = harness("copilot").locks(HomePaths(state(world, "a").settings))
    with write(home / lock, "").open() as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        serve()
        world.template("notes", "more")
        world.run("provision", "a", "--sync", "live")
        let_time_pass(other)
        eventually((other / ".claude/skills/more").exists)


def test_live_follows_valid_template_edits_until_a_rollback(world, serve):
    home, other = add_agent(world, "a", "--sync", "live"), add_agent(world, "b", "--sync", "live")
    add_agent(world, "by-hand")
    source = world.root / "templates/web/plugins/notes"
    service = serve()

    def edit(text):
        write(source / "docs/new/page.md", text)
        eventually(lambda: page(other) == text)

    def page(where):
        with suppress(FileNotFoundError):
            return (where / ".claude/skills/notes/docs/new/page.md").read_text()

    edit("one")
    eventually(lambda: page(home) == "one")
    assert state(world, "a").revision.cause == "sync"

    manifest = (source / "plugin.json").read_text()
    write(source / "plugin.json", "{")
    service.says("is not staged, and its agents keep what they have")
    eventually(lambda: getattr(state(world, "a").templates_observed, "invalid", None))
    assert state(world, "a").revision.revision == 2
    write(source / "plugin.json", manifest)

    world.run("rollback", "a")
    edit("two")
    assert page(home) is None
    assert state(world, "a").revision.cause == "rollback"

    world.run("provision", "a")
    eventually(lambda: page(home) == "two")
    edit("three")
    eventually(lambda: page(home) == "three")
    by_hand = state(world, "by-hand")
    assert (by_hand.revision.revision, list(by_hand.templates_observed.moved)) == (1, ["notes"])


def test_a_slip_in_an_optional_plugin_does_not_uninstall_it(world, serve):
    home = add_agent(world, "a", "--sync", "live")
    template = world.root / "templates/web"
    write(template / "scion-agent.yaml", "agent_plugins:\n  - {path: plugins/notes, optional: true}\n")
    write(template / "plugins/notes/plugin.json", "{")
    serve().says("is not staged")
    assert "notes" in state(world, "a").bundles

    world.template()
    eventually(lambda: not skill(home).exists())


def test_the_flag_reaches_live_agents_at_once(world, serve):
    home = add_agent(world, "a", "--sync", "live")
    serve()
    world.run("experiment", "off")
    eventually(lambda: not skill(home).exists())
    world.run("experiment", "on")
    eventually(skill(home).exists)


def test_observing_cleans_the_store_and_writes_nothing_outside_it(world, serve):
    home = add_agent(world, "a", "--sync", "live")
    skill(home).unlink()
    leave_old_revisions(world, "a")
    before = snapshot(home, stamps=True)
    service = serve("--observe", "--resync", 2)

    eventually(lambda: logged_drift(world, "a") == {"missing"})
    service.says("freed")  # the clean-up, which comes long after a live install would have
    assert service.stop() == 0
    assert snapshot(home, stamps=True) == before
    assert triggers(world, "a") == ["apply"]
    assert not list(world.user_home.iterdir())


def test_imported_and_forgotten_agents_are_left_alone(world, serve):
    homes = {name: add_agent(world, name, "--sync", "live") for name in ("imported", "forgotten", "clock")}
    with Store(world.store) as store:
        settings = store.settings("imported").replace(imported=True)
        store.append("imported", [Configured(settings=settings)])
    serve()
    world.run("forget", "forgotten")
    for name in ("imported", "forgotten"):
        skill(homes[name]).unlink()
    let_time_pass(homes["clock"])
    for name in ("imported", "forgotten"):
        assert not skill(homes[name]).exists()
        assert not logged_drift(world, name)


def test_a_busy_home_delays_neither_another_agent_nor_the_shutdown(world, serve):
    home, other = add_agent(world, "a", "--sync", "live"), add_agent(world, "b", "--sync", "live")
    with Store(world.store) as store, store.home_lock(str(home)):
        skill(home).unlink()
        service = serve()
        let_time_pass(other)
        assert service.stop() == 0
        assert not skill(home).exists()
        serve()
    eventually(skill(home).exists)


def test_an_agent_with_a_damaged_log_is_reported_and_stops_no_other(world, serve):
    add_agent(world, "broken")
    other = add_agent(world, "b", "--sync", "live")
    with Store(world.store) as store:
        store.log.db.execute(
            "INSERT INTO events (at, agent, type, version, body) VALUES ('', 'broken', 'configured', 1, '{')"
        )
    service = serve()
    service.says("broken: reconcile failed, and is tried again in 2 s")
    let_time_pass(other)


def test_a_second_service_refuses_until_the_first_is_gone(world, serve):
    first = serve()
    second = world.spawn("serve", "--port", 0)
    assert "already running" in second.communicate()[1]
    assert second.returncode == 1

    first.popen.kill()
    first.popen.wait()
    serve()


def test_the_sign_in_link_is_printed_and_never_logged(world, serve):
    service = serve()
    link = service.popen.stdout.readline().split()[-1]
    assert httpx.get(link, follow_redirects=True, trust_env=False).status_code == 200
    assert link.partition("token=")[2] not in service.diary + (world.store / "logs/serve.log").read_text()


def test_a_port_that_is_taken_is_named(world):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        service = world.spawn("serve", "--port", taken.getsockname()[1])
        assert "choose another with --port" in service.communicate()[1]
    assert service.returncode == 1


def test_the_hub_needs_scion(world):
    assert "--hub needs --scion" in world.run("serve", "--hub", "http://127.0.0.1:1", code=2).stderr


def test_sigterm_finishes_the_step_in_hand(world, serve):
    entered, gate = world.root / "entered", world.root / "gate"
    home = add_agent(world, "a", "--sync", "live")
    # The start asks the CLI for its version, and this one answers only when the test lets it.
    script = f'#!/bin/sh\n: > "{entered}"\nuntil [ -e "{gate}" ]; do /bin/sleep 0.05; done\necho 9.0.0\n'
    write(world.bin / "claude", script).chmod(0o755)
    service = serve()
    skill(home).unlink()
    eventually(entered.exists)

    service.popen.terminate()
    service.says("stopping")
    gate.touch()
    assert service.popen.wait() == 0
    assert skill(home).exists()
    assert triggers(world, "a") == ["apply", "live"]


def leave_old_revisions(world, agent):
    for number in range(12):
        world.bundle("notes", files={"n": str(number)})
        world.run("provision", agent)
