"""A short summary of each agent at every moment, so that the fleet's past needs no fold of every agent.

This is a cache in a file of its own, so that keeping it never makes a start wait for the log.
"""

import heapq
import json
import os
import sqlite3
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from sqlite_utils import Database

from controller.agents import flag
from controller.agents.moments import time_of
from controller.history import drift, health
from controller.history.diagnosis.problems import Problem, problems_of
from controller.history.health import WORST_FIRST, Health, Table, Word, overall, worst
from reconcilers.plan.outlook import Outlook, outlooks_of
from store.db.rows import MACHINE
from store.model.events import EVENT_TYPES, HarnessEvent, Logged, Observed, Planned, Started
from store.model.state import FOLD_VERSION, AgentState
from store.release import RELEASE
from store.store import Store
from store.text import natural
from store.tree import sha256

# Every release builds the summaries again. Raise this to do so within one, when `summarise` gives other answers.
SUMMARY_VERSION = 3

_BY_SEQ = "SELECT max(seq) FROM changes WHERE agent = name AND seq <= :until"
_BY_TIME = "SELECT seq FROM changes WHERE agent = name AND at <= :until ORDER BY at DESC, seq DESC LIMIT 1"
# Each agent's last change, by one of those.
_LATEST = "agents CROSS JOIN changes ON agent = name AND seq = ({}) CROSS JOIN summaries ON id = summary"

_BATCH = 1000  # rows
_LONGEST_REASON = 400  # characters
_AT_REST = health.UNTROUBLED | health.LACKING  # an idle start cannot change these
_IN_A_HARNESS = {kind for kind, model in EVENT_TYPES.items() if issubclass(model, HarnessEvent)}


class Summary(NamedTuple):
    state: Word  # the worst of its plugins' and its problems'
    plugins: dict[str, Word]  # each with its worst state in any harness
    drift: dict[str, int]  # by kind
    templates: list[str]
    harnesses: list[str]
    imported: bool
    project: bool
    reasons: dict[str, str]  # for each plugin's state, unless it is in sync
    problems: list[Problem]


def summarise(
    state: AgentState, enabled: bool, table: Table | None = None, outlooks: Sequence[Outlook] = ()
) -> Summary | None:
    """None for an agent that is not in the fleet."""
    if not state.settings or not state.managed:
        return None
    outlooks = outlooks or outlooks_of(state, enabled)
    table = health.health_table(state, enabled, outlooks) if table is None else table
    plugins = {name: overall(row) for name, row in table.items()}
    problems = problems_of(state, table, enabled)
    return Summary(
        state_of(plugins, problems),
        plugins,
        dict(Counter(row.kind for row in drift.drift_of(state, enabled, outlooks))),
        list(map(os.path.basename, state.templates)),
        list(state.settings.harnesses),
        state.settings.imported,
        bool(state.settings.project),
        {name: _reason(row) for name, row in table.items() if plugins[name] != "in sync"},
        problems,
    )


def states_in(plugins: Mapping[str, Word], problems: Iterable[Problem]) -> set[Word]:
    """A problem with a source may be in no plugin's cell."""
    return {*plugins.values(), *(problem.state for problem in problems if not problem.cells)}


def state_of(plugins: Mapping[str, Word], problems: Iterable[Problem]) -> Word:
    return worst(states_in(plugins, problems))


class Summaries:
    """One thread calls `catch_up`. Any may read, as far as `seq`."""

    def __init__(self, store: Store) -> None:
        self._path = store.folder / "dashboard.db"
        self._moved = threading.Condition()
        self.wanted = threading.Event()  # someone is waiting for `catch_up`
        self.seq = self._resume(store)

    def reach(self, seq: int, timeout: float) -> int:
        """Wait for the summaries up to `seq`. Gives how far they go, which is less after a timeout."""
        with self._moved:
            if self.seq < seq:
                self.wanted.set()
                self._moved.wait_for(lambda: self.seq >= seq, timeout)
            return min(self.seq, seq)

    def fleet(self, store: Store, seq: int) -> dict[str, Summary]:
        """By name, in order."""
        fleet = self._latest(_BY_SEQ, seq)
        # Summaries are kept for the ends of commits, and `seq` may be in the middle of one.
        for logged in store.log.read(after=seq - 1, until=seq):
            state = store.agent(logged.agent, seq)
            fleet[logged.agent] = summarise(state, flag.is_enabled(store, state, seq))
        return _in_order(fleet)

    def fleet_at(self, time: str) -> dict[str, Summary]:
        """After an import no one event stands for a time, since each machine has its own timeline."""
        return _in_order(self._latest(_BY_TIME, time))

    def seq_at(self, time: str) -> int:
        """The last event that changed a summary by then, on any machine."""
        query = f"SELECT seq FROM {_LATEST.format(_BY_TIME)} ORDER BY at DESC, seq DESC LIMIT 1"
        with self._connect() as db:
            return next((row["seq"] for row in db.query(query, {"until": time})), 0)

    def course(self, agent: str, seqs: Iterable[int]) -> list[Summary | None]:
        """The agent as the last whole commit up to each of these events left it."""
        query = f"SELECT body, onsets FROM {_LATEST.format(_BY_SEQ)} WHERE name = :agent"
        with self._connect() as db:
            rows = [next(db.query(query, {"agent": agent, "until": seq}), None) for seq in seqs]
        return [_decode(**row) if row else None for row in rows]

    def catch_up(self, store: Store, stopping: Callable[[], bool] = lambda: False) -> None:
        log, head = store.log, store.log.head()
        if head == self.seq:
            return
        owners = log.owners_since(self.seq) if self.seq else {""}
        flagged = any(not owner or owner.startswith(MACHINE) for owner in owners)
        agents = log.agents() if flagged else owners
        changes = (
            {"agent": agent, "seq": logged.seq, "at": logged.at} | _encode(summary)
            for agent in agents
            for logged, summary in _changes(store, agent, self.seq, head, stopping)
        )
        with self._connect() as db, db.atomic():
            db.table("agents").insert_all(({"name": name} for name in agents), ignore=True)
            while batch := list(islice(changes, _BATCH)):
                bodies = {row["summary"]: row.pop("body") for row in batch}
                db.table("summaries").insert_all([["id", "body"], *bodies.items()], ignore=True)
                db.table("changes").insert_all(batch, replace=True)
            if stopping():
                return  # what was written is true, and the next service writes it again
            db.table("progress").insert({"id": 1, "seq": head, "seal": _cache_key(store, head)}, replace=True)
        with self._moved:
            self.seq = head
            self._moved.notify_all()

    def _latest(self, choice: str, until: int | str) -> dict[str, Summary | None]:
        with self._connect() as db:
            rows = db.query(f"SELECT name, body, onsets FROM {_LATEST.format(choice)}", {"until": until})
            return {row["name"]: _decode(row["body"], row["onsets"]) for row in rows}

    def _resume(self, store: Store) -> int:
        """A file that is damaged, or is of another log or release, is rebuilt."""
        with suppress(sqlite3.DatabaseError), self._connect() as db:
            if db.execute("PRAGMA quick_check").fetchall() == [("ok",)]:
                for row in list(db.table("progress").rows):
                    if row["seal"] == _cache_key(store, row["seq"]):
                        return int(row["seq"])
        for suffix in ("", "-wal", "-shm"):
            Path(f"{self._path}{suffix}").unlink(missing_ok=True)
        with self._connect() as db:
            _create_tables(db)
        return 0

    def _connect(self) -> closing[Database]:
        db = Database(self._path, execute_plugins=False)
        db.execute("PRAGMA synchronous = OFF")  # a start should not queue behind our flushes
        return closing(db)


def _create_tables(db: Database) -> None:
    db.enable_wal()
    db.create_table("summaries", {"id": str, "body": str}, pk="id")
    columns = {"agent": str, "seq": int, "at": str, "summary": str, "onsets": str}
    db.create_table("changes", columns, pk=("agent", "seq")).create_index(["agent", "at", "seq"])
    db.create_table("agents", {"name": str}, pk="name")
    db.create_table("progress", {"id": int, "seq": int, "seal": str}, pk="id")


def _changes(
    store: Store, agent: str, after: int, until: int, stopping: Callable[[], bool]
) -> Iterator[tuple[Logged, Summary | None]]:
    if stopping():
        return
    state = store.agent(agent, after)
    streams = (
        store.log.read(owner, after=after, until=until) for owner in (agent, store.log.machine_of(agent))
    )
    last = None
    outlooks: list[Outlook] = []
    enabled = flag.is_enabled(store, state, after)
    for number, commit in enumerate(_commits(heapq.merge(*streams, key=attrgetter("seq")))):
        if stopping():
            return
        for logged in commit:
            if logged.agent == agent:
                state.apply(logged.event, logged.seq)
        if any(logged.event.type not in _IN_A_HARNESS for logged in commit):
            enabled = flag.is_enabled(store, state, commit[-1].seq)
        elif last and last.state in _AT_REST and not last.drift and all(map(_is_idle, commit)):
            continue  # most of a long history
        outlooks = outlooks_of(state, enabled, outlooks)
        if last != (last := summarise(state, enabled, outlooks=outlooks)) or not number:
            yield commit[-1], last


def _is_idle(logged: Logged) -> bool:
    event = logged.event
    return type(event) is Started or (type(event) is Planned and not event.actions)


def _commits(events: Iterable[Logged]) -> Iterator[list[Logged]]:
    """Events that were appended together: one owner, one time, and no gap.

    An observation and the end of a start also end one, since the timeline shows the state after each.
    """
    commit: list[Logged] = []
    for logged in events:
        if commit and (commit[-1].seq + 1, commit[-1].at, commit[-1].agent) != logged[:3]:
            yield commit
            commit = []
        commit.append(logged)
        if logged.event.type in (Observed.type, Started.type):
            yield commit
            commit = []
    if commit:
        yield commit


def _reason(row: Mapping[str, Health]) -> str:
    return min(row.values(), key=lambda cell: WORST_FIRST.index(cell.state)).reason[:_LONGEST_REASON]


def _in_order(fleet: Mapping[str, Summary | None]) -> dict[str, Summary]:
    return {name: summary for name in sorted(fleet, key=natural) if (summary := fleet[name])}


def _encode(summary: Summary | None) -> dict[str, Any]:
    """Agents share a body, so the events at which one's problems began are kept beside it."""
    problems = summary.problems if summary else []
    body = json.dumps(summary and summary._replace(problems=[each._replace(since=0) for each in problems]))
    onsets = " ".join(str(each.since) for each in problems)
    return {"summary": sha256(body.encode())[:20], "body": body, "onsets": onsets}


def _decode(body: str, onsets: str) -> Summary | None:
    summary = _decode_body(body)
    if not summary or not onsets:
        return summary
    pairs = zip(summary.problems, onsets.split(), strict=True)
    return summary._replace(problems=[each._replace(since=int(since)) for each, since in pairs])


@lru_cache(maxsize=2048)
def _decode_body(body: str) -> Summary | None:
    fields = json.loads(body)
    return Summary._make([*fields[:-1], list(map(Problem.load, fields[-1]))]) if fields else None


def _cache_key(store: Store, seq: int) -> str:
    """Differs for another log, and for another release's summaries."""
    return f"{RELEASE} {FOLD_VERSION} {SUMMARY_VERSION} {time_of(store, seq)}"
