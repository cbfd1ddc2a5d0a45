"""A scratch machine with one agent, on which plugkeep's own commands run."""

import errno
import json
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from click import Command
from click.testing import CliRunner

from controller.simulation.clis import SimulatedCli, executables
from controller.simulation.mishaps import STAGES, Crash, Setback
from reconcilers.fs.finished import Finished
from reconcilers.fs.host import Host, User
from reconcilers.fs.paths import PLUGINS
from store.errors import PlugkeepError
from store.model.events import Event, Installed
from store.model.installation import Installation, Placed
from store.store import Store

AGENT = "agent"
_LONGER_THAN_A_BUDGET = 86400  # seconds
EFFECTS = (
    "mkdir",
    "create",
    "write",
    "touch",
    "symlink",
    "link",
    "rename",
    "exchange",
    "unlink",
    "rmdir",
    "chmod",
    "sync",
    "call",
)


class _Killed(BaseException):
    """Not an `Exception`, so that nothing in the engine can handle it."""


@dataclass
class Ran:
    """What one command did."""

    code: int | None = None  # None: it crashed
    stdout: str = ""
    stderr: str = ""
    effects: list[tuple[str, str]] = field(default_factory=list)  # (operation, path or command line)

    @property
    def warnings(self) -> list[str]:
        return [line for line in self.stderr.splitlines() if line.startswith("warning:")]

    @property
    def calls(self) -> list[str]:
        return [subject for operation, subject in self.effects if operation == "call"]

    @property
    def changes(self) -> list[str]:
        """The effects on the home, but for the status file, which every start writes."""
        return [
            f"{operation} {path}"
            for operation, path in self.effects
            if operation not in ("sync", "call")
            and not path.replace("/.status-", "/status-").startswith(_STATUS)
        ]


_STATUS = f"~/{PLUGINS}/status-"


def main_folder(installation: Installation) -> Placed | None:
    """The one that the harness reads."""
    roles = ("cache", "plugin", "skills", "source")
    return min(installation.folders, key=lambda folder: roles.index(folder.role), default=None)


class Sandbox:
    """The agent's home is not the user's own, so the engine follows no link out of it."""

    def __init__(
        self, program: Command, root: Path, clock: Callable[[], float], wait: Callable[[float], None]
    ) -> None:
        """`program` is the `plugkeep` command."""
        self._program = program
        root = root.resolve()
        self.root, self.home, self.templates = root, root / "home", root / "templates"
        self.wait = wait
        self._clock = clock
        self.store = root / "store"
        self.home.mkdir()
        self.clis = {name: SimulatedCli(root / "opt" / name / "bin" / name) for name in executables()}
        path = os.pathsep.join(str(cli.path.parent) for cli in self.clis.values())
        self.env = {"HOME": str(root / "user"), "PLUGKEEP_HOME": str(self.store), "PATH": path}
        for cli in self.clis.values():
            cli.reset()

    def run(self, *args: str, crash: Crash | None = None, setbacks: Sequence[Setback] = ()) -> Ran:
        ran = Ran()
        to_go = crash.number if crash else 1
        began = self.head() if crash and crash.after else 0
        overrun = 0
        working_on: str | None = None

        def progress(label: str, *_: int) -> None:
            nonlocal working_on
            working_on = label.partition(f"{AGENT}: ")[2]

        def clock() -> float:
            nonlocal overrun
            overrun += _LONGER_THAN_A_BUDGET * any(not each.plugin for each in setbacks)
            return self._clock() + overrun

        def before_effect(operation: str, subject: str) -> None:
            nonlocal to_go, overrun
            subject = self.shorten(subject)
            if crash and crash.operation in (None, operation) and crash.text in subject:
                to_go -= not crash.after or self._has_reached(*crash.after, since=began)
            if to_go <= 0:  # and from then on: a dead process does not clean up
                ran.stderr = ran.stderr or f"crashed before: {operation} {subject}\n"
                raise _Killed
            for setback in (each for each in setbacks if each.concerns(working_on, subject)):
                if setback.fails:
                    raise OSError(errno.EIO, os.strerror(errno.EIO), subject)
                overrun = _LONGER_THAN_A_BUDGET
            ran.effects.append((operation, subject))

        def call(argv: Sequence[str], env: Mapping[str, str], timeout: float, _: User | None) -> Finished:
            name = Path(argv[0]).name
            before_effect("call", " ".join([name, *argv[1:]]))
            return self.clis[name].run(argv[1:], env, timeout, self.wait)

        host = Host(env=self.env, clock=clock, run=call, before_effect=before_effect, progress=progress)
        try:
            verbose = (*args[:1], "--verbose", *args[1:])  # a scenario may expect any warning
            result = CliRunner().invoke(self._program, verbose, obj=host, catch_exceptions=False)
        except _Killed:
            return ran
        return Ran(result.exit_code, self.shorten(result.stdout), self.shorten(result.stderr), ran.effects)

    def shorten(self, text: str) -> str:
        """With paths as a scenario writes them, which are the same in every run."""
        return text.replace(str(self.home), "~").replace(f"{self.templates}/", "")

    def head(self) -> int:
        with Store(self.store, "existing") as store:
            return store.log.head()

    def events(self, types: Collection[type[Event]], since: int) -> list[Event]:
        with Store(self.store, "existing") as store:
            return [logged.event for logged in store.log.read(AGENT, after=since, types=types)]

    def _has_reached(self, stage: str, harness: str, since: int) -> bool:
        return any(getattr(event, "harness", None) == harness for event in self.events(STAGES[stage], since))

    def harnesses(self) -> tuple[str, ...]:
        with Store(self.store, "existing") as store:
            settings = store.settings(AGENT)
        return settings.harnesses if settings else ()

    def installation(self, harness: str, plugin: str) -> Installation:
        """The last that was made, even if it has since been removed."""
        with Store(self.store, "existing") as store:
            for logged in store.log.read(AGENT, types=[Installed], newest_first=True):
                event = logged.event
                if isinstance(event, Installed) and (event.harness, event.plugin) == (harness, plugin):
                    return event.installation
        raise PlugkeepError(f"{plugin} has never been installed for {harness}")

    def folder(self, harness: str, plugin: str) -> Path:
        """Where the harness reads the plugin's files."""
        if not (placed := main_folder(self.installation(harness, plugin))):
            raise PlugkeepError(f"{plugin} has no folder in {harness}")
        return self.home / placed.path / placed.inner

    def status(self, harness: str) -> dict[str, Any]:
        """The status file, which an agent that never had a plugin lacks."""
        file = self.home / PLUGINS / f"status-{harness}.json"
        return dict(json.loads(file.read_bytes())) if file.exists() else {}
