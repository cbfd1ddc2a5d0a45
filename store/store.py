"""The store: one folder that holds the log, its caches and the staged files."""

import sqlite3
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Literal, Self

from store.db.caches import Hashes, Snapshots
from store.db.database import connect, in_memory
from store.db.diagnosis import why_unwritable
from store.db.log import Log
from store.db.rows import EVERYTHING
from store.errors import StoreError
from store.location import DATABASE
from store.locks import HOME_TIMEOUT, home_lock
from store.model.events import (
    Configured,
    Event,
    ExperimentSet,
    Forgotten,
    IndexSeen,
    Provisioned,
    RecordSynced,
)
from store.model.settings import Settings
from store.model.state import AgentState
from store.spare_settings import SpareSettings
from store.staged.files import Files

# create: make the store if there is none. existing: a store that is not there reads as empty.
# dry_run: as `existing`, and whatever is appended is rolled back.
# report: as `existing`, or as `dry_run` if the store cannot be written.
Access = Literal["create", "existing", "dry_run", "report"]


class Store:
    """One connection, for one thread. Any number of processes and threads may each have their own."""

    def __init__(self, folder: Path, access: Access = "create", *, memory: int = 0) -> None:
        """Staged files that fit in `memory` bytes stay in memory until it is closed, which suits one command."""
        if folder.exists() and not folder.is_dir():
            raise StoreError(f"the store {folder} is not a folder; set PLUGKEEP_HOME to one")
        self.folder = folder
        self.database = folder / DATABASE
        self.dry_run = access == "dry_run" or (access == "report" and bool(why_unwritable(folder)))
        self.on_disk = access == "create" or self.database.exists()
        create = access == "create"
        db = connect(self.database, create=create, dry_run=self.dry_run) if self.on_disk else in_memory()
        self.log = Log(db, folder, dry_run=self.dry_run)
        self.files = Files(self.log, folder, dry_run=self.dry_run, memory=memory)
        self.hashes = Hashes(self.log, writable=not self.dry_run)
        self.snapshots = Snapshots(self.log, writable=not self.dry_run)
        self._spares = SpareSettings(folder) if self.on_disk and not self.dry_run else None
        if self._spares and not self._spares.folder.exists():
            with suppress(StoreError, sqlite3.Error):  # the command that needs those events reports damage
                for agent in self.log.agents():
                    self._spares.put(agent, self.settings(agent))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.log.db.close()

    @property
    def is_read_only(self) -> bool:
        """It could be opened only for reading, and does not see later commits."""
        return bool(self.log.db.execute("PRAGMA query_only").fetchone()[0])

    def append(self, agent: str, events: Iterable[Event]) -> None:
        """Log events, together with the trees that they name."""
        events = list(events)
        with self.log.transaction():
            self.files.save_trees()
            self.log.append(agent, events)
            if (spares := self._spares) and any(type(each) in (Configured, Forgotten) for each in events):
                spares.drop(agent)
                self.log.after_commit.append(lambda: spares.put(agent, self.settings(agent)))

    def agent(self, name: str, until: int = EVERYTHING) -> AgentState:
        """The agent as it was after event `until`; empty if there was none. The caller may change it."""
        return self.snapshots.state(name, until)

    def outline(self, name: str) -> AgentState:
        """Its settings, revision and record, at a fraction of the cost. It knows nothing of any harness."""
        latest = (self.log.last(name, model) for model in (Provisioned, RecordSynced, IndexSeen))
        events = [*self.log.read(name, types=[Configured, Forgotten]), *filter(None, latest)]
        state = AgentState(name)
        for logged in sorted(events, key=lambda each: each.seq):
            state.apply(logged.event)
        return state

    def settings(self, name: str, until: int = EVERYTHING) -> Settings | None:
        """Without folding the agent. None if it is unknown or forgotten."""
        configured, forgotten = (self.log.last(name, model, until) for model in (Configured, Forgotten))
        if not configured or (forgotten and forgotten.seq > configured.seq):
            return None
        assert isinstance(configured.event, Configured)
        return configured.event.settings

    def managed(self, until: int = EVERYTHING) -> dict[str, Settings]:
        return {name: settings for name in self.log.agents() if (settings := self.settings(name, until))}

    def experiment(self, until: int = EVERYTHING, machine: str = "") -> bool | None:
        """The flag, here or on an imported machine, or None if it was never set."""
        logged = self.log.last(machine, ExperimentSet, until)
        return logged.event.on if logged and isinstance(logged.event, ExperimentSet) else None

    def home_lock(self, home: str, timeout: float = HOME_TIMEOUT) -> AbstractContextManager[None]:
        return home_lock(self.folder, home, timeout) if self.on_disk and not self.dry_run else nullcontext()
