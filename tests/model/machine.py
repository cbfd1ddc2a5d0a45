"""One agent's life as a state machine: plugkeep's commands, its user's doings and crashes, in any order.

After each command, what the user owns is unchanged. After each start that ran to its end, the status file is true,
nothing is left undone without a cause, and a second start does nothing. After every step, the dry run, `drift`
and the printed fix agree with what a start does. At the end, replay agrees.
"""

import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from controller.cli.main import plugkeep
from controller.simulation import authoring, switches
from controller.simulation.sandbox import AGENT, Crash, Sandbox
from reconcilers import harnesses
from reconcilers.harnesses.antigravity import WITNESS
from store.errors import PlugkeepError
from store.store import Store
from tests.harnesses import FACTS
from tests.harnesses.facts import OURS
from tests.model import editions
from tests.model.one_plan import check_one_plan
from tests.model.truth import check_status
from tests.model.user import User, files_below, has_users_file
from tests.support.files import setting

HARNESSES = [name for name in harnesses.NAMES if not harnesses.harness(name).installer]
# Here a user's file in a plugin's folder may rightly keep the plugin out.
TERRITORIAL = ("claude",)
IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None  # syncs cost nothing there

plugins = st.sampled_from(editions.PLUGINS)
revisions = st.dictionaries(plugins, st.sampled_from(editions.EDITIONS))
harness_sets = st.lists(st.sampled_from(HARNESSES), min_size=1, max_size=2, unique=True)
picks = st.integers(0, 59)
crashes = st.one_of(
    st.none(),
    st.builds(Crash, st.integers(1, 120)),
    st.builds(Crash, st.integers(1, 6), st.sampled_from(["rename", "exchange", "unlink", "rmdir", "sync"])),
    st.builds(Crash, st.integers(3, 5), st.just("sync")),  # around the swap
)
outputs = st.sampled_from(["server.log", "bin/__pycache__/server.pyc", "data", "data/cache", "SKILL.md"])


def pick_from(choices, pick):
    """A list of one, or of none."""
    return [choices[pick % len(choices)]] if choices else []


class Life(RuleBasedStateMachine):
    steps = 0  # over all lives
    compares_plans = True  # which takes most of the time

    def __init__(self):
        super().__init__()
        self.scratch = tempfile.TemporaryDirectory(prefix="plugkeep-model-", dir=IN_MEMORY)
        self.sandbox = Sandbox(plugkeep, Path(self.scratch.name), clock=lambda: 0, wait=lambda seconds: None)
        self.home = self.sandbox.home
        self.user = User(self.home)
        self.on = True
        self.staged = {}
        self.revisions = []  # (a moment at which it was the wanted one, its editions)
        self.collected = False
        self.claimed = set()  # (harness, plugin) that a start may have installed
        self.squatted = set()

    def check_invariants(self, *args):
        """hypothesis calls this after each step. An `invariant` would be printed between all the steps."""
        Life.steps += 1
        super().check_invariants(*args)
        if self.revisions and self.compares_plans:
            check_one_plan(self.sandbox, self.user.broken)

    def teardown(self):
        with self.scratch:
            if self.revisions and not sys.exception():
                self.replay()

    # plugkeep's commands

    @initialize(names=harness_sets, staged=revisions.filter(bool))
    def begin(self, names, staged):
        self.harnesses = names
        self.flag(on=True)
        self.provision(staged, start=True)

    @rule(staged=revisions, start=st.booleans())
    def provision(self, staged, start):
        folder = self.sandbox.templates / "web"
        authoring.write_template(folder, staged)
        for name, edition in staged.items():
            authoring.write_bundle(folder / "plugins" / name, editions.files(name, edition))
        where = [f"--template={folder}", f"--home={self.home}", f"--harness={','.join(self.harnesses)}"]
        self._succeed("provision", AGENT, *where, "--replace")
        if self.on:
            self.staged = staged
            with Store(self.sandbox.store) as store:
                self.revisions.append((store.log.head(), staged))
        if start:
            self.start(crash=None)

    @rule(pick=picks, edition=st.sampled_from([*editions.EDITIONS, None]), path=outputs, crash=crashes)
    def replace_in_use(self, pick, edition, path, crash):
        """Update or drop a plugin that has runtime output, which is when most is at stake."""
        [name] = pick_from(list(self.staged) or editions.PLUGINS, pick)
        for harness in self.harnesses:
            for folder in FACTS[harness].folders(self.home, name):
                self.user.leave_output(folder / path)
        self._done()
        staged = self.staged | {name: edition}
        self.provision({name: each for name, each in staged.items() if each is not None}, start=False)
        self.start(crash)

    @rule(on=st.sampled_from([True, True, False]))
    def flag(self, on):
        self._succeed("experiment", "on" if on else "off")
        self.on = on

    @rule(crash=crashes)
    def start(self, crash):
        self._start("start", crash=crash)

    @rule(crash=crashes)
    def repair(self, crash):
        self._start("repair", crash=crash)

    @rule(names=harness_sets)
    def switch_harness(self, names):
        self.harnesses = names
        self._start("start", f"--harness={','.join(names)}")

    @rule()
    def start_with_no_time(self):
        self._succeed("start", AGENT, "--budget=0")
        self._check_statuses()

    @rule(version=st.sampled_from(["1.0.81", "1.0.97"]))
    def change_copilot(self, version):
        """The two are installed into by different routes."""
        self.sandbox.clis["copilot"].version = version

    @rule(pick=picks)
    def rollback(self, pick):
        [(moment, staged)] = pick_from(self.revisions, pick)
        self._claim(staged)
        ran = self._run("rollback", AGENT, f"--to={moment}", "--json")
        if ran.stdout:
            self.staged = staged
            self._check_started()
        else:
            assert not ran.effects and self.collected, ran.stderr

    @rule(keep=st.sampled_from([1, 3]))
    def gc(self, keep):
        assert not self._succeed("gc", f"--keep={keep}").effects
        self.collected = True

    @rule()
    def replay(self):
        ran = self._run("replay")
        assert ran.code == 0, f"replay disagrees: {ran.stdout}{ran.stderr}"

    # The user

    @rule(deed=st.sampled_from(["edit", "delete", "chmod"]), pick=picks, start=st.booleans())
    def touch_installed_file(self, deed, pick, start):
        for file in pick_from(files_below(*self._folders()), pick):
            if deed == "edit":
                self.user.edit(file)
            elif deed == "delete" and not file.match(WITNESS):  # without it, an edit is the user's own plugin
                file.unlink()
            else:
                file.chmod(file.stat().st_mode ^ 0o111)
        self._done(start)

    @rule(path=outputs, pick=picks)
    def leave_output(self, path, pick):
        for folder in pick_from(self._folders(), pick):
            self.user.leave_output(folder / path)
        self._done()

    @rule(pick=picks)
    def delete_folder(self, pick):
        for folder in pick_from(self._folders(), pick):
            authoring.erase(folder)
        self._done()

    @rule(change=st.sampled_from([switches.disable, switches.unregister]), pick=picks, start=st.booleans())
    def switch_off(self, change, pick, start):
        for harness, name in pick_from([(h, name) for h in self.harnesses for name in self.staged], pick):
            with suppress(PlugkeepError):  # it was never installed, or its registry is broken
                change(self.home, self.sandbox.installation(harness, name))
        self._done(start)

    @rule(deed=st.sampled_from(["add_setting"] * 3 + ["break_or_mend", "delete_registry"]), pick=picks)
    def touch_registry(self, deed, pick):
        [harness] = pick_from(self.harnesses, pick)
        getattr(self.user, deed)(self.home / FACTS[harness].settings)
        self._done()

    @rule(name=plugins | st.just("mine"), pick=picks)
    def install_own(self, name, pick):
        [harness] = pick_from(self.harnesses, pick)
        self.user.keep_data(name)
        if (harness, name) not in self.claimed:
            self.user.install_own(harness, name)
            self.squatted.add((harness, name))
        self._done()

    @rule(name=plugins, pick=picks)
    def take_a_servers_name(self, name, pick):
        [harness], server = pick_from(self.harnesses, pick), name.replace(".", "-")
        config = self.home / FACTS[harness].settings
        if (
            harness == "codex"
            and config not in self.user.broken
            and not setting(config, "mcp_servers", server)
        ):
            FACTS[harness].add_own_server(self.home, server, ["mine"])
            self._done()

    @rule(text=st.sampled_from([None, "{"]), pick=picks)
    def damage_state_file(self, text, pick):
        for file in pick_from(sorted((self.home / OURS).glob("*.json")), pick):
            authoring.write(file, text) if text else file.unlink()

    @precondition(lambda self: not self.user.broken)
    @rule(staged=st.none() | revisions)
    def lose_store(self, staged):
        """Once every state file is true, they are enough to take the installs over."""
        current, used = self.harnesses, sorted({harness for harness, _ in self.claimed})
        self.switch_harness(used)
        self.replay()
        for harness in set(used).intersection(TERRITORIAL):  # only the log knew that leftovers were ours
            status = self.sandbox.status(harness)
            for name in set(editions.PLUGINS).difference(
                status.get("installed", ()), status.get("stale", ())
            ):
                if any(folder.exists() for folder in FACTS[harness].folders(self.home, name)):
                    self.squatted.add((harness, name))
        authoring.erase(self.sandbox.store)
        self.revisions = []
        self.begin(used, self.staged if staged is None else staged)
        self.switch_harness(current)

    def _folders(self):
        views = [FACTS[harness] for harness in self.harnesses]
        return [
            folder for view in views for name in editions.PLUGINS for folder in view.folders(self.home, name)
        ]

    def _done(self, start=False):
        self.user.take_stock()
        if start:
            self.start(crash=None)

    # What must hold

    @property
    def wanted(self):
        return self.staged if self.on else {}

    def _run(self, *args, crash=None):
        ran = self.sandbox.run(*args, crash=crash)
        if ran.changes:
            self.user.check()
        return ran

    def _succeed(self, *args):
        ran = self._run(*args)
        assert ran.code == 0, ran.stderr
        return ran

    def _claim(self, staged):
        self.claimed |= {(harness, name) for harness in self.harnesses for name in staged}

    def _start(self, command, *args, crash=None):
        self._claim(self.staged)
        ran = self._run(command, AGENT, *args, "--json", crash=crash)
        if ran.code is not None:
            assert ran.stdout and (ran.code == 0 or command != "start"), ran.stderr
            self._check_started()

    def _check_started(self):
        first = self._check_statuses()
        for harness, status in first.items():
            for name in [*status.get("stale", ()), *(each["name"] for each in status.get("skipped", ()))]:
                assert self._is_excused(harness, name), f"not converged: {name} in {harness}, {status}"
        changes = self._succeed("start", AGENT).changes
        assert not changes, f"a second start changed the home: {changes}"
        for harness, status in first.items():
            installed = self.sandbox.status(harness).get("installed")
            assert installed == status.get("installed"), f"a second start changed the status of {harness}"

    def _check_statuses(self):
        statuses = {harness: self.sandbox.status(harness) for harness in self.harnesses}
        for harness, status in statuses.items():
            check_status(self.home, harness, status, self.wanted)
        return statuses

    def _is_excused(self, harness, name):
        view = FACTS[harness]
        return (
            self.home / view.settings in self.user.broken
            or (harness, name) in self.squatted
            or (harness in TERRITORIAL and any(map(has_users_file, view.folders(self.home, name))))
            or (harness == "cursor" and "claude" in self.harnesses and self._is_excused("claude", name))
        )


def live(lives, steps, number, *, shrink=True):
    """Run the machine from the seed `number`. A broken invariant raises, with the steps that led to it."""
    phases = [Phase.generate, Phase.shrink] if shrink else [Phase.generate]
    chosen = settings(
        max_examples=lives,
        stateful_step_count=steps,
        phases=phases,
        database=None,
        deadline=None,
        derandomize=False,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(number)(lambda: Life()), settings=chosen)
