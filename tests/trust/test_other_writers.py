"""A harness changes its own settings while we reconcile. Its changes survive, and ours converge."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import tomli

from tests.support.real import cli_env
from tests.support.world import write


def test_a_write_between_our_read_and_our_rename_survives(world):
    config = write(world.home / ".codex/config.toml", "")
    lines = ["first = 1\n", "second = 2\n"]

    def interfere(operation, path):
        if operation == "create" and path.endswith(".config.toml.plugkeep") and lines:
            config.write_text(config.read_text() + lines.pop(0))

    world.template("notes")
    world.apply("codex", before_effect=interfere)
    assert list(tomli.loads(config.read_text())) == ["first", "second", "marketplaces", "plugins"]


@pytest.mark.real_cli
@pytest.mark.parametrize("harness", ["codex", "copilot"])
def test_the_real_cli_writes_while_we_do(world, harness):
    env = cli_env(harness, world.home)
    names = [f"mine{number}" for number in range(12 if harness == "codex" else 4)]

    def add(name):
        if harness == "codex":
            args = ["mcp", "add", name, "--", "true"]
        else:
            catalogue = {"name": name, "owner": {"name": name}, "plugins": []}
            write(world.root / name / ".github/plugin/marketplace.json", json.dumps(catalogue))
            args = ["plugin", "marketplace", "add", world.root / name]
        program = shutil.which(harness, path=env["PATH"])
        subprocess.run(
            [program, *args], env=env, cwd=world.root, check=True, capture_output=True, timeout=120
        )

    world.template("notes", "maps")
    world.apply(harness)
    with ThreadPoolExecutor(1) as pool:
        adding = [pool.submit(add, name) for name in names]
        while not adding[-1].done():
            for setting in ("off", "on"):
                world.run("experiment", setting)
                world.run("start")
    assert [each.exception() for each in adding] == [None] * len(names)
    world.run("start", "--strict")
    if harness == "codex":
        theirs = tomli.loads((world.home / ".codex/config.toml").read_text())["mcp_servers"]
    else:
        theirs = json.loads((world.home / ".copilot/settings.json").read_text())["extraKnownMarketplaces"]
    assert set(names) <= set(theirs)
    assert world.json("drift") == []
