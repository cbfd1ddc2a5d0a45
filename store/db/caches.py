"""The cache tables. Dropping them changes no answer, so a write that would have to wait is skipped."""

import json
import os
import zlib
from contextlib import suppress

from store.db.chunks import Chunks
from store.db.log import Log
from store.db.rows import EVERYTHING
from store.model.codec import serializer, validator
from store.model.events import decode
from store.model.state import FOLD_VERSION, AgentState


class Snapshots:
    """Folds an agent's events from the nearest snapshot, so that any moment costs the same to reach."""

    NEWEST_LAG = 32  # events after which the newest snapshot is moved up
    SPACING = 256  # events between the snapshots that stay

    def __init__(self, log: Log, *, writable: bool) -> None:
        self._log = log
        self._writable = writable
        self._chunks = Chunks(log.db, "snapshot_chunks", items_per_chunk=128)
        self._folded = 0  # events, of any agent

    def state(self, agent: str, until: int) -> AgentState:
        state = self._nearest(agent, until)
        base = state.seq, state.count
        while True:
            until_next = self.SPACING - state.count % self.SPACING
            folded = self.fold(state, until, until_next)
            self._folded += folded
            # Building the validator for snapshots takes as long as folding a short history, which so gets none.
            pays = base[1] or self._folded >= self.SPACING
            if folded == until_next or (folded >= self.NEWEST_LAG and pays):
                self._save(state, replacing=base[0] if base[1] % self.SPACING else None)
                base = state.seq, state.count
            if folded < until_next:
                return state

    def fold(self, state: AgentState, until: int = EVERYTHING, limit: int = -1) -> int:
        """Bring a state forward from the log alone. Returns the number of events folded in."""
        before = state.count
        for seq, _, _, kind, version, body in self._log.rows(
            state.name, after=state.seq, until=until, limit=limit
        ):
            state.apply(decode(seq, kind, version, body), seq)
        return state.count - before

    def _nearest(self, agent: str, until: int) -> AgentState:
        rows = self._log.db.execute(
            "SELECT state FROM snapshots WHERE agent = ? AND fold = ? AND seq <= ? ORDER BY seq DESC LIMIT 1",
            (agent, FOLD_VERSION, until),
        ).fetchall()
        return (self.unpack(rows[0][0]) if rows else None) or AgentState(agent)

    def unpack(self, packed: bytes) -> AgentState | None:
        with suppress(zlib.error, TypeError, ValueError):
            text = self._chunks.unpack(zlib.decompress(packed).decode())
            state: AgentState = validator(AgentState).validate_json(text)
            return state
        return None

    def _save(self, state: AgentState, replacing: int | None) -> None:
        if not self._writable or self._log.db.in_transaction:
            return
        text = serializer(AgentState).to_json(state, exclude_defaults=True).decode()
        key = (state.name, FOLD_VERSION)
        with self._log.best_effort():
            db = self._log.db
            db.execute("BEGIN IMMEDIATE")
            # The newest snapshot is soon replaced. It is stored whole, so that it leaves no chunks behind.
            stays = state.count % self.SPACING == 0
            packed = zlib.compress((self._chunks.pack(text) if stays else text).encode(), 1)
            db.execute("DELETE FROM snapshots WHERE agent = ? AND fold = ? AND seq = ?", (*key, replacing))
            db.execute(
                "REPLACE INTO snapshots VALUES (?, ?, ?, ?, ?)", (*key, state.seq, state.count, packed)
            )


# For each file of a folder, "<what stat said> <SHA-256>".
FileHashes = dict[str, str]


class Hashes:
    """Hashes of installed files by their `stat`, so that an unchanged file is not read."""

    def __init__(self, log: Log, *, writable: bool) -> None:
        self._log = log
        self._writable = writable
        self._unsaved: dict[str, FileHashes] = {}

    def get(self, folder: str) -> FileHashes:
        if folder in self._unsaved:
            return self._unsaved[folder]
        rows = self._log.db.execute("SELECT files FROM hashes WHERE folder = ?", [os.fsencode(folder)])
        for (files,) in rows.fetchall():
            with suppress(ValueError, TypeError):
                return dict(json.loads(files))
        return {}

    def put(self, folder: str, files: FileHashes) -> None:
        self._unsaved[folder] = files

    def save(self) -> None:
        unsaved, self._unsaved = self._unsaved, {}
        if not unsaved or not self._writable or self._log.db.in_transaction:
            return
        with self._log.best_effort():
            db = self._log.db
            db.execute("BEGIN IMMEDIATE")
            for folder, files in unsaved.items():
                if files:
                    db.execute("REPLACE INTO hashes VALUES (?, ?)", (os.fsencode(folder), json.dumps(files)))
                else:
                    db.execute("DELETE FROM hashes WHERE folder = ?", [os.fsencode(folder)])
