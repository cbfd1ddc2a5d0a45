"""As under Docker: the hooks and the provisioner are root, and plugkeep is the user who owns the home."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from tests.scion.workstation import AFTER, BEFORE, PROVISIONER
from tests.support import world as support
from tests.support.world import write

USER = 54321

pytestmark = [
    pytest.mark.usefixtures("containers"),
    pytest.mark.skipif(
        os.geteuid() != 0 or not shutil.which("setpriv"), reason="only root can play two users"
    ),
]


def as_user(needed):
    """A command's prefix. In its own view of the files, the user can reach `needed` but nothing else near it."""
    needed = sorted({Path(path).resolve() for path in needed})
    closed = {above for path in needed for above in path.parents if not above.stat().st_mode & 0o001}
    view = [shutil.which("setsid"), shutil.which("bwrap"), "--dev-bind", "/", "/"]
    for folder in sorted(folder for folder in closed if closed.isdisjoint(folder.parents)):
        view += ["--tmpfs", folder]
    for path in (path for path in needed if closed.intersection(path.parents)):
        view += [
            *(part for above in reversed(path.parents[:-1]) for part in ("--dir", above)),
            "--bind",
            path,
            path,
        ]
    identity = [
        shutil.which("setpriv"),
        f"--reuid={USER}",
        f"--regid={USER}",
        "--clear-groups",
    ]
    return list(map(str, [*view, *identity]))


@pytest.fixture
def station(station, world, monkeypatch):
    station.scion.owner = USER
    world.template("notes")
    station.scion.give(world.root)
    prefix = as_user([sys.base_prefix, sys.prefix, support.ROOT, world.root])
    monkeypatch.setattr(support, "PLUGKEEP", [*prefix, *support.PLUGKEEP])
    yield station
    if service := station.service:
        os.killpg(service.popen.pid, signal.SIGKILL)  # bubblewrap passes no signal on
        station.kill()
        assert "Traceback" not in service.diary and "Permission denied" not in service.diary


def owners(folder):
    return {path.lstat().st_uid for path in folder.rglob("*") if not path.is_symlink()}


def test_a_config_that_root_rewrites_is_handed_back_before_we_need_it(station):
    station.serve()
    agent = station.create("opencode")
    agent.configs = {".config/opencode/config.json": {"theme": "dark"}}
    agent.start()
    assert agent.status()["installed"] == ["notes"] and station.triggers() == ["hook", "hook-after"]
    assert "notes-server" in (agent.home / ".config/opencode/config.json").read_text()


def test_what_root_installed_before_a_kill_is_taken_over_and_nothing_else_is_given_away(station, world):
    agent = station.with_packaged_cli(station.create("claude"), "claude", "other", "2.1.300")
    agent.prepare()
    agent.run_hook(PROVISIONER)
    skills, outside = agent.home / ".claude/skills", world.root / "outside"
    assert owners(skills) == {0}
    write(outside / "file", "root's")
    (skills / "linked").symlink_to(outside)
    (skills / "second-name").hardlink_to(outside / "file")
    world.bundle("notes", version="2.0.0")
    agent.stage()

    station.serve()
    station.hooked(agent)
    agent.prepare()
    for name in (BEFORE, PROVISIONER, AFTER):
        agent.run_hook(name)
    assert agent.calls() == [] and "2.0.0" in (skills / "notes/plugin.json").read_text()
    assert owners(skills / "notes") == {USER}
    assert {outside.stat().st_uid, *owners(outside)} == {0}
