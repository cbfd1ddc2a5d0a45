"""The dashboard on 1,000 agents and a million events: how soon it answers, and what an open page costs a start.

Each agent repeats the recorded history of one real agent with 10 plugins, up to a point of its own, and has that
agent's home to be compared with.
"""

import random
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from datetime import UTC, datetime, timedelta
from io import StringIO
from itertools import chain, cycle
from pathlib import Path

import httpx
from loguru import logger

from controller.agents.moments import time_of
from controller.agents.reconcile import Start, start
from controller.service.service import Service
from controller.web import server
from ops.benchmarks.common import PLUGKEEP, check, environment, medians, scratch
from ops.benchmarks.log import AGENT, Recording, record
from reconcilers.fs.host import Host
from store.db.rows import NewRow, timestamp
from store.model.events import Event, Provisioned, Started
from store.store import Store
from store.tables import Tables

AGENTS = [f"agent-{number:04}" for number in range(1, 1000)]  # and the recorded one
EVENTS = 1_000_000
REQUESTS = 40  # of each kind
SPELL = 3.0  # seconds of starts, with pages open or with none


def main() -> bool:
    with scratch() as folder:
        recording = record(folder)
        with Store(recording.store) as store:
            store.log.append_rows(_rows(recording, EVENTS - store.log.head()))
            print(f"{len(store.log.agents()):,} agents, {store.log.head():,} events", flush=True)
            Tables(store).rebuild_caches()
            met = answers(folder, store)
        return open_pages(folder) & met


def _rows(recording: Recording, size: int) -> Iterator[NewRow]:
    opening, round_ = list(_commits(recording.opening)), list(_commits(recording.round))
    histories = {name: chain(opening, cycle(round_)) for name in AGENTS}
    chance, now = random.Random(0), datetime.now(UTC)
    while size > 0:
        name, now = chance.choice(AGENTS), now + timedelta(microseconds=1)
        at, commit = timestamp(now), next(histories[name])
        yield from ((at, name, *row) for row in commit)
        size -= len(commit)


def _commits(events: list[Event]) -> Iterator[list[tuple[str, int, str]]]:
    commit = []
    for event in events:
        commit.append((event.type, event.version, event.to_json()))
        if isinstance(event, Provisioned | Started):
            yield commit
            commit = []


def answers(folder: Path, store: Store) -> bool:
    chance = random.Random(0)
    paths = [
        "/",
        "/?at={seq}",
        "/?at={time}",
        "/?q=agent-00+plugin-001&state=stale&at={seq}",
        "/agents/{agent}",
        "/agents/{agent}?at={seq}&name=plugin-001",
        "/agents/{agent}/diff?from={earlier}&at={seq}",
        "/api/fleet?at={seq}",
        "/api/status",
        "/api/status?at={seq}",
        "/api/status?at={time}",
        "/api/drift?at={seq}",
        "/api/log?after={seq}",
        "/api/log?agent={agent}&plugin=plugin-001",
        "/api/log?since={time}",
        "/api/agents/{agent}/explain?name=plugin-001&at={seq}",
        "/api/agents/{agent}/diff?from={earlier}&to={seq}",
        "/metrics",
    ]

    def milliseconds(client: httpx.Client, path: str) -> float:
        earlier, seq = sorted(chance.sample(range(1, EVENTS), 2))
        url = path.format(agent=chance.choice(AGENTS), earlier=earlier, seq=seq, time=time_of(store, seq))
        began = time.perf_counter()
        client.get(url).raise_for_status()
        return (time.perf_counter() - began) * 1000

    met = True
    with _serve(folder) as (client, pid):
        began = time.perf_counter()
        while client.get("/api/fleet").status_code == 503:
            pass
        print(f"the first reading of the whole history took {time.perf_counter() - began:.0f} s", flush=True)
        while "plugkeep_queue_depth 0.0" not in client.get("/metrics").text:  # its first look at every home
            time.sleep(0.5)
        for path in paths:
            times = [milliseconds(client, path) for _ in range(REQUESTS)]
            label = f"{path}, median {statistics.median(times):.0f} ms, 95th percentile"
            met &= check(
                label, statistics.quantiles(times, n=20, method="inclusive")[-1], at_most=200, unit=" ms"
            )
        resident = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) / 1000
        return check("the service's memory", resident, at_most=200, unit=" MB") & met


@contextmanager
def _serve(folder: Path) -> Iterator[tuple[httpx.Client, int]]:
    argv = [PLUGKEEP, "serve", "--port", "0"]
    with subprocess.Popen(
        argv, env=environment(folder), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    ) as process:
        try:
            assert process.stdout
            with _client(process.stdout.readline()) as client:
                yield client, process.pid
        finally:
            process.terminate()


def _client(announcement: str) -> httpx.Client:
    address, token = announcement.split()[-1].split("/sign-in?token=")
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.Client(base_url=address, headers=headers, timeout=60, follow_redirects=True, trust_env=False)


def open_pages(folder: Path) -> bool:
    """Starts run back to back in the service, while a page is redrawn as often as its script ever asks."""
    logger.disable("controller")
    with Service(folder / "store", Host(env=environment(folder))) as service:
        with redirect_stdout(StringIO()) as announcement:
            server.attach(service, 0)
        service.start()
        with _client(announcement.getvalue()) as client:

            def redraw(path: str) -> Callable[[], object]:
                return lambda: client.get(path).raise_for_status()

            pages = {
                "no": lambda: None,
                "the fleet's": redraw("/"),
                "the agent's": redraw(f"/agents/{AGENT}"),
            }
            took = medians(
                {name: lambda page=page: _a_start(service, page) for name, page in pages.items()}, 5
            )
    alone = took.pop("no")
    met = [
        check(
            f"a start with {name} page open, against {alone * 1000:.1f} ms with none",
            each / alone,
            at_most=1.1,
        )
        for name, each in took.items()
    ]
    return all(met)


def _a_start(service: Service, redraw: Callable[[], object]) -> float:
    """Mean seconds."""
    done, ends = threading.Event(), [time.perf_counter()]

    def starts() -> None:
        with Store(service.store_folder) as store:
            while ends[-1] - ends[0] < SPELL:
                start(store, AGENT, Start(), service.host)
                ends.append(time.perf_counter())
        done.set()

    threading.Thread(target=starts).start()
    while not done.wait(1):
        redraw()
    return (ends[-1] - ends[0]) / (len(ends) - 1)
