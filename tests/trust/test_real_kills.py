"""Real SIGKILLs, to confirm what the images of killed runs predict."""

import random
import sqlite3
import time
from contextlib import closing

from tests.support.world import snapshot, write
from tests.trust.situations import FILE_INSTALLED

PLUGINS = [f"p{number}" for number in range(4)]


class Rollout:
    """Plugins with runtime output in every harness, updated again and again."""

    def __init__(self, world, *options):
        self.world = world
        self.chance = random.Random(1)
        world.template(*PLUGINS)
        world.apply(",".join(FILE_INSTALLED), *options)
        self.outputs = len(
            [write(probe.with_name("output"), "mine") for probe in self._runnable("bin/probe")]
        )

    def publish(self, version):
        for name in PLUGINS:
            self.world.bundle(
                name, version=version, files={f"many/{number}": version for number in range(20)}
            )
        self.world.run("provision")

    def kill_at_work(self, process):
        """Kill it a moment after its first intent. Says whether that left a step unfinished."""
        seen = self._intents()
        while self._intents() == seen and process.poll() is None:
            time.sleep(0.002)
        time.sleep(self.chance.uniform(0, 0.1))
        process.kill()
        process.communicate()
        return self.world.events()[-1]["type"] == "intended"

    def require_recovery(self, version):
        self.world.run("start", "--strict")
        assert {path.read_text() for path in self.world.home.rglob("many/*")} == {version}
        assert len(self._runnable("bin/output")) == self.outputs and self.world.saved() == []
        assert not [path for path in snapshot(self.world.home) if path.endswith(("-new", "-old", "-gone"))]

    def _runnable(self, path):
        return [found for found in self.world.home.rglob(path) if "bundles" not in found.parts]

    def _intents(self):
        with closing(sqlite3.connect(self.world.store / "log.db")) as db:
            return db.execute("SELECT count(*) FROM events WHERE type = 'intended'").fetchone()


def test_the_cli_killed_in_mid_update(world):
    rollout, interrupted = Rollout(world), 0
    for round in range(30):
        rollout.publish(f"2.{round}")
        interrupted += rollout.kill_at_work(world.spawn("start"))
        rollout.require_recovery(f"2.{round}")
        if interrupted == 4:
            break
    assert interrupted


def test_the_service_killed_in_mid_update(world):
    rollout, interrupted = Rollout(world, "--sync", "live"), 0
    for round in range(30):
        rollout.publish(f"2.{round}")
        interrupted += rollout.kill_at_work(world.spawn("serve", "--port", "0"))
        rollout.require_recovery(f"2.{round}")
        if interrupted == 2:
            break
    assert interrupted
