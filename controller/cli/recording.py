"""Recording a `start` or `run` of one agent, so that it can be repeated if it turns out to change nothing."""

import os
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace

import click

from controller.cli import output, repeating
from controller.cli.launching import Overrides
from controller.cli.repeating import Recording
from reconcilers import custody
from reconcilers.fs import status_file
from reconcilers.fs.home import Home, HomeAccess
from reconcilers.fs.host import Host
from reconcilers.fs.paths import HomePaths
from reconcilers.fs.watch_set import WatchSet
from reconcilers.plan import desired
from store.db.fingerprints import Checkpoint, Checkpoints
from store.model.settings import Settings
from store.store import Store


class Recorder:
    """Do the command with `host`, and then call `save`."""

    def __init__(
        self, store: Store, agent: str, settings: Settings, host: Host, *, is_sole: bool = False
    ) -> None:
        self._store = store
        self._agent = agent
        self._settings = settings
        self._is_sole = is_sole
        self._heads = store.log.head(agent), store.log.head("")
        self._status_files = [status_file.path(HomePaths(settings), name) for name in settings.harnesses]
        self._watch_set = WatchSet(ignoring=(f"{settings.home}/{path}" for path in self._status_files))
        self._watch_set.add(*os.path.split(custody.link_of(store, agent)))
        self._watch_set.add(*os.path.split(desired.__file__))  # where LAYOUT_VERSION is
        self._env = _WatchedVariables(host.env, self._watch_set)
        self._output = output.transcript()
        self._plain_host = host
        self.host = replace(host, env=self._env, watch_set=self._watch_set, before_effect=self._before_effect)

    def _before_effect(self, operation: str, path: str) -> None:
        self._plain_host.before_effect(operation, path)
        if operation == "mkdir":  # every install begins so, and only a start that changes nothing is repeated
            self._watch_set.give_up()

    def save(self, overrides: Overrides | None = None) -> None:
        store, log, (head, flag_head) = self._store, self._store.log, self._heads
        name = repeating.name_of(click.get_current_context().meta.get(repeating.ARGS, []))
        # Another program has a say in a co-managed home, and another store may take one that is not claimed.
        if not name or self._settings.co_managed or not custody.link_of(store, self._agent).is_symlink():
            return
        rows, access = list(log.rows(self._agent, after=head)), HomeAccess.of(self._settings)
        events = [row[3:] for row in rows]
        is_one_start = len(events) == 2 * len(self._status_files) and log.head("") == flag_head
        if not (is_one_start and repeating.are_idle(events) and output.is_repeatable()):
            return
        with suppress(OSError, ValueError), closing(Home(access, self._plain_host)) as home:
            files = {path: repeating.read_text(home, path) for path in self._status_files}
            recording = Recording(
                self._agent, self._is_sole, rows[-1][0], access, sorted(self._env.read), events, files,
                self._output, overrides,
            )  # fmt: skip
            if all(files.values()):
                inputs = repeating.inputs(log, store.folder, recording, self._plain_host)
                checkpoint = Checkpoint(inputs, self._watch_set.fingerprint(), recording.encode())
                Checkpoints(log, repeating.KIND).put(name, checkpoint)


class _WatchedVariables(Mapping[str, str]):
    def __init__(self, env: Mapping[str, str], watch_set: WatchSet) -> None:
        self.read: set[str] = set()
        self._env = env
        self._watch_set = watch_set

    def __getitem__(self, name: str) -> str:
        self.read.add(name)
        return self._env[name]

    def __iter__(self) -> Iterator[str]:
        self._watch_set.complete = False  # now any variable may matter
        return iter(self._env)

    def __len__(self) -> int:
        return len(self._env)
