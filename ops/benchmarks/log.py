"""The log: append and replay beside PyPI's `eventsourcing`, then commands on a million events and on a thousand.

The events are recorded from real runs of an agent with 10 plugins, and then repeated. Last comes the log's size.
`ops/bench log rates`, `scale` and `size` each run one part.
"""

import math
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from itertools import chain, cycle, islice
from pathlib import Path
from typing import NamedTuple

from ops.benchmarks import log_size
from ops.benchmarks.common import PLUGKEEP, check, environment, medians, scratch, timed, write_template
from reconcilers import custody
from store.db.rows import NewRow, timestamp
from store.journal import Journal
from store.model.events import Event
from store.model.state import AgentState
from store.store import Store
from store.tables import Tables

AGENT, PLUGINS, STARTS_A_ROUND = "busy", 10, 10
BYSTANDERS = 20  # who share a tenth of a log's events


class Recording(NamedTuple):
    """`round` leaves the home as it found it, so that any number of them is a true history."""

    store: Path
    opening: list[Event]
    round: list[Event]

    def events(self, number: int) -> list[Event]:
        return list(islice(chain(self.opening, cycle(self.round)), number))


def main() -> bool:
    with scratch() as folder:
        recording = cache(partial(record, folder))
        parts: dict[str, Callable[[], bool]] = {
            "rates": lambda: rates(folder, recording()),
            "scale": lambda: scale(folder, recording()),
            "size": lambda: log_size.measure(folder),
        }
        met = [parts[name]() for name in sys.argv[1:] or parts]
    return all(met)


def record(folder: Path) -> Recording:
    """A round is an update of one plugin and its return, a lost file restored, and starts with nothing to do."""
    env, template, home = environment(folder), write_template(folder / "web", PLUGINS), folder / "home"
    apply = [PLUGKEEP, "apply", template, "--agent", AGENT, "--home", home, "--harness", "codex"]
    timed(apply, env)
    with Store(folder / "store") as store:
        opened = store.log.head()
        (extra := template / "plugins/plugin-001/NOTES.md").write_text("new\n")
        timed(apply, env)
        extra.unlink()
        timed(apply, env)
        next(home.glob(".codex/plugins/cache/*/plugin-002/*/bin/server")).unlink()
        for _ in range(STARTS_A_ROUND - 2):
            timed([PLUGKEEP, "start", AGENT], env)
        opening = [logged.event for logged in store.log.read(AGENT, until=opened)]
        return Recording(
            store.folder, opening, [logged.event for logged in store.log.read(AGENT, after=opened)]
        )


class Ours:
    def __init__(self, folder: Path) -> None:
        self._store = Store(folder)
        self._journal = Journal(self._store, AGENT)

    def append(self, batch: Sequence[Event]) -> None:
        for event in batch:
            self._journal.record(event)
        self._journal.commit()

    def replay(self) -> AgentState:
        """From the first event, with no snapshot."""
        state = AgentState(AGENT)
        self._store.snapshots.fold(state)
        return state

    def close(self) -> None:
        self._store.close()


def rates(folder: Path, recording: Recording) -> bool:
    """The targets are held against the whole mix. The other rows show what batching and event size do."""
    sizes = [len(event.to_json()) for event in recording.round]
    print(f"a round is {len(sizes)} events of {sum(sizes) // len(sizes)} bytes on average")
    append, replay = _race("the whole mix", folder, recording.events(20_000), 100)
    _race("the whole mix", folder, recording.events(1_000), 2)
    _race("idle starts only", folder, recording.round[-2:] * 10_000, 100)
    return check("append", append, at_least=2) & check("replay", replay, at_least=5)


def _race(label: str, folder: Path, events: list[Event], batch: int) -> tuple[float, float]:
    """How many times as fast we append, and replay."""
    from ops.benchmarks.log_rival import Rival

    kinds = {"ours": Ours, "rival": Rival}
    logs: dict[str, Ours | Rival] = {}

    def append(name: str) -> float:
        if name in logs:
            logs[name].close()
        logs[name] = log = kinds[name](Path(tempfile.mkdtemp(dir=folder), "log"))
        began = time.perf_counter()
        for first in range(0, len(events), batch):
            log.append(events[first : first + batch])
        return time.perf_counter() - began

    def replay(name: str) -> float:
        began = time.perf_counter()
        assert logs[name].replay().count == len(events)
        return time.perf_counter() - began

    print(f"{label}, {batch} to a commit:")
    ratios = []
    for job in (append, replay):
        seconds = medians({name: partial(job, name) for name in kinds}, 3)
        ours, rival = (len(events) / seconds[name] for name in kinds)
        print(
            f"  {job.__name__} {ours:8,.0f}/s, eventsourcing {rival:7,.0f}/s: {ours / rival:.1f}x", flush=True
        )
        ratios.append(ours / rival)
    assert logs["ours"].replay().harnesses == logs["rival"].replay().harnesses
    for log in logs.values():
        log.close()
    return ratios[0], ratios[1]


def scale(folder: Path, recording: Recording) -> bool:
    sizes = {"small": 1_000, "large": 1_000_000}
    envs = {name: environment(folder / name) for name in sizes}
    middles = {name: _grow(folder / name / "store", recording, size) for name, size in sizes.items()}
    commands: dict[str, Callable[[str], list[object]]] = {
        "status --at NUMBER": lambda name: ["status", AGENT, "--at", middles[name][0]],
        "status --at TIME, of every agent": lambda name: ["status", "--at", middles[name][1]],
        "explain a plugin that changes often": lambda name: ["explain", AGENT, "plugin-001"],
        "explain one that never changed": lambda name: ["explain", AGENT, "plugin-009"],
        "start": lambda name: ["start", AGENT],
    }

    def seconds(command: Callable[[str], list[object]], name: str) -> float:
        (folder / "home" / custody.MARKER).unlink(missing_ok=True)  # the two stores take turns in one home
        return timed([PLUGKEEP, *command(name)], envs[name]).seconds

    met = True
    for label, command in commands.items():
        took = medians({name: partial(seconds, command, name) for name in sizes}, 5)
        figures = f"{took['large'] * 1000:.0f} ms against {took['small'] * 1000:.0f} ms"
        met &= check(f"{label}, {figures}", took["large"] / took["small"], at_most=1.5)
    for argv in (["export", folder / "large.jsonl.gz"], ["replay"]):
        run = timed([PLUGKEEP, *argv], envs["large"])
        met &= check(f"{argv[0]}, {run.seconds:.0f} s", run.megabytes, at_most=150, unit=" MB")
    return met


def _grow(folder: Path, recording: Recording, size: int) -> tuple[int, str]:
    """A log of about `size` events, with the snapshots that its starts would have left. Gives its middle event."""
    shutil.copytree(recording.store, folder, symlinks=True)
    with Store(folder) as store:
        store.log.append_rows(_rows(recording, size - store.log.head()))
        Tables(store).rebuild_caches()
        middle = next(store.log.read(after=store.log.head() // 2))
        print(f"{store.log.head():,} events, {store.agent(AGENT).count:,} of them one agent's", flush=True)
        return middle.seq, middle.at


def _rows(recording: Recording, size: int) -> Iterator[NewRow]:
    """Bystanders have the busy agent's history too, as far as their share goes; they are never started."""
    opening, round_ = ([(e.type, e.version, e.to_json()) for e in part] for part in recording[1:])
    bystanders = cycle([(f"other-{n}", chain(opening, cycle(round_))) for n in range(BYSTANDERS)])
    now = datetime.now(UTC)
    theirs = len(round_) // 9
    for number in range(math.ceil(size / (len(round_) + theirs))):
        at = timestamp(now + timedelta(microseconds=number))
        yield from ((at, AGENT, *row) for row in round_)
        for name, rows in islice(bystanders, theirs):
            yield at, name, *next(rows)
