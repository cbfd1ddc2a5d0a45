"""`ops/bench fleet [--scion] [AGENTS] [STARTS]`: the service with 1,000 agents of 20 plugins, 50 of them running.

The fleet is built, and served once. The service then restarts, with its dashboard, in a new process that takes the
measurements, so that the figures are that process's. With `--scion`, the agents are Scion's, made from a template of
the Hub, and each start is the two requests that the hooks make. As in `serve`, nothing of Scion's is imported
without that option.
"""

import argparse
import os
import random
import resource
import sqlite3
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing, contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple, TypeVar

from controller.agents.provision import Provision, provision
from controller.agents.reconcile import Start, start
from controller.agents.settings import Options
from controller.service import process, templates
from controller.service.queue import Priority, WorkQueue
from controller.service.service import Service
from controller.service.serving import serve
from controller.web.server import attach
from controller.wiring import wire
from ops.benchmarks.common import HARNESSES, PLUGINS, check, environment, scratch, write_template
from reconcilers.fs.host import Host
from store.model.events import Observed
from store.store import Store

RUNNING, DRIFTS = 50, 200
START_WORKERS = 32  # as many as beside Scion
AT_REST = 30.0  # seconds; no shorter than the period of any poll
NOISE = 5  # megabytes by which the allocator moves the resident size without any leak


Result = TypeVar("Result")


class Fleet(NamedTuple):
    store: Path
    env: dict[str, str]
    agents: list[str]
    running: list[str]
    scion: tuple[Path, str] | None = None  # its folder, and the Hub's address


class Usage(NamedTuple):
    megabytes: float
    threads: int
    descriptors: int


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float


class SteppedService(Service):
    """Its timers of more than `AT_REST` run only when they are fired, so that what each costs can be measured."""

    def __init__(self, fleet: Fleet) -> None:
        super().__init__(fleet.store, Host(env=fleet.env))
        self._stepped: list[tuple[float, Callable[[], object]]] = []

    def every(self, seconds: float, callback: Callable[[], object]) -> None:
        if seconds <= AT_REST:
            super().every(seconds, callback)
        else:
            self._stepped.append((seconds, callback))

    def fire(self, period: float) -> None:
        """Returns when the work of all the timers with this period is done."""
        for seconds, callback in self._stepped:
            if seconds == period:
                callback()
        drain(self)


class QueueStarter:
    """Starts agents on workers of the service."""

    def __init__(self, service: Service, agents: list[str]) -> None:
        self._host = service.host
        self._agents = agents
        self._queue: WorkQueue[str] = WorkQueue()
        self._done = threading.Semaphore(0)
        service.add_workers("start", self._queue, self._reconcile, size=START_WORKERS)

    def __call__(self, number: int) -> None:
        self._queue.add(self._agents[number // 10 % len(self._agents)], Priority.URGENT)
        self._done.acquire()

    def _reconcile(self, agent: str, store: Store) -> None:
        start(store, agent, Start("benchmark"), self._host)
        self._done.release()


def main() -> bool:
    parser = argparse.ArgumentParser(prog="ops/bench fleet")
    parser.add_argument("--scion", action="store_true")
    parser.add_argument("agents", type=int, nargs="?", default=1000)
    parser.add_argument("starts", type=int, nargs="?", help="10,000, or 1,000 with --scion")
    given = parser.parse_args()
    with scratch() as folder:
        fleet = (build_for_scion if given.scion else build)(folder, given.agents)
        first_peak = in_new_process(partial(serve_first_time, fleet))
        starts = given.starts or (1000 if given.scion else 10_000)
        return in_new_process(partial(measure, fleet, starts, first_peak))


def build(folder: Path, count: int) -> Fleet:
    env, agents = environment(folder), [f"agent-{number:04}" for number in range(count)]
    write_template(folder / "template", PLUGINS)
    Store(folder / "store").close()
    print(f"installing {PLUGINS} plugins for each of {count} agents", flush=True)
    with ProcessPoolExecutor(2, initializer=wire) as pool:
        list(pool.map(partial(install, folder, env), range(count), agents, chunksize=25))
    return Fleet(folder / "store", env, agents, agents[-RUNNING:])


def build_for_scion(folder: Path, count: int) -> Fleet:
    """The Hub stays in this process."""
    from ops.benchmarks.scion_fleet import ScionFleet

    built = ScionFleet(folder)
    built.populate(count)
    for agent in built.agents[-RUNNING:]:
        agent.set_phase("running")
    with Store(folder / "store") as store:
        agents = sorted(store.managed())
    scion = built.scion.root, built.scion.hub.url
    return Fleet(folder / "store", built.env, agents, agents[-RUNNING:], scion)


def in_new_process(work: Callable[[], Result]) -> Result:
    with ProcessPoolExecutor(1, get_context("spawn"), initializer=wire) as pool:
        return pool.submit(work).result()


def new_service(fleet: Fleet) -> SteppedService:
    process.prepare()
    service = SteppedService(fleet)
    for agent in () if fleet.scion else fleet.running:
        service.set_running(agent, True)
    return service


def serve_first_time(fleet: Fleet) -> float:
    """On a store that no service has seen. Returns the peak memory."""
    service, began = new_service(fleet), time.perf_counter()
    with serving(service, fleet):
        print(f"       the first sweep ever, which reads every agent: {time.perf_counter() - began:.3g} s")
        print(
            f"       the dashboard's first reading: {time_of(partial(await_dashboard, service)):.3g} s",
            flush=True,
        )
        settle(service)
    return peak_megabytes()


def measure(fleet: Fleet, starts: int, first_peak: float) -> bool:
    service = new_service(fleet)
    if fleet.scion:
        from ops.benchmarks.scion_fleet import start_by_hooks

        starter: Callable[[int], None] = partial(start_by_hooks, fleet.store, fleet.agents)
    else:
        starter = QueueStarter(service, fleet.running)
    with ExitStack() as serving_until:
        restart = timing(lambda: serving_until.enter_context(serving(service, fleet)))
        settle(service)
        assert service.running == set(fleet.running) and not service.held
        met = [
            measure_sweeps(service, len(fleet.agents), restart),
            measure_idling(service),
            measure_drift(service, fleet.running),
            measure_starts(service, starter, starts),
        ]
    return check("peak memory", max(first_peak, peak_megabytes()), at_most=200, unit=" MB") and all(met)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def install(folder: Path, env: dict[str, str], number: int, agent: str) -> None:
    host = Host(env=env)
    options = Options(home=folder / "homes" / agent, harnesses=(HARNESSES[number % len(HARNESSES)],))
    with Store(folder / "store") as store:
        provision(store, [agent], Provision([folder / "template"], options, switch_on=True), host)
        (report,) = start(store, agent, Start(budget=600), host)
    assert len(report.status.installed) == PLUGINS, report.warnings


@contextmanager
def serving(service: Service, fleet: Fleet) -> Iterator[None]:
    """It is entered once the first sweep is done."""
    stopping, begun = threading.Event(), threading.Event()
    parts: list[Callable[[Service], object]] = [partial(attach, port=0), lambda _: begun.set()]
    if scion := fleet.scion:
        from controller.scion import discovery

        parts.insert(0, lambda service: discovery.attach(service, *scion))
    thread = threading.Thread(target=serve, args=(service, parts, stopping.is_set))
    with open(os.devnull, "w") as nowhere:
        with redirect_stdout(nowhere), redirect_stderr(nowhere):
            thread.start()
            assert begun.wait(120), "the service did not start"
        try:
            drain(service)
            yield
        finally:
            stopping.set()
            thread.join()


def drain(service: Service) -> None:
    while not service.is_idle:
        time.sleep(0.01)


def settle(service: Service) -> None:
    """Templates are read once they have been left alone for a moment."""
    time.sleep(2 * templates.SETTLE)
    drain(service)


def await_dashboard(service: Service) -> None:
    """It reads a new store's history once, when the service first has nothing else to do."""
    with closing(sqlite3.connect(service.store_folder / "dashboard.db")) as db:
        while not db.execute("SELECT seq FROM progress").fetchall():
            time.sleep(0.1)


def time_of(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    began = clock()
    work()
    return clock() - began


def timing(work: Callable[[], object]) -> Timing:
    cpu = time.process_time()
    return Timing(time_of(work), time.process_time() - cpu)


def measure_sweeps(service: SteppedService, agents: int, restart: Timing) -> bool:
    """`restart` includes setting up the service, its dashboard and its watches."""
    with Store(service.store_folder) as store:
        head = store.log.head()
        sweeps = [timing(partial(service.fire, service.resync)) for _ in range(3)]
        assert store.log.head() == head, "an unchanged sweep logged something"
    later = Timing(*map(statistics.median, zip(*sweeps, strict=True)))
    label = (
        f"first sweep after a restart ({restart.seconds:.3g} s; {restart.cpu_seconds / later.cpu_seconds:.2g}x in "
        "processor time) against a later one"
    )
    each = f"{1000 * later.cpu_seconds / agents:.2g} ms of processor time for each agent"
    swept = check(f"unchanged sweep ({each})", later.seconds, at_most=5, unit=" s")
    return check(label, restart.seconds / later.seconds, at_most=2) and swept


def measure_idling(service: SteppedService) -> bool:
    """The polls, plus the check on watched agents and the resync, each spread over its own period."""

    def share(work: Callable[[float], None], period: float) -> float:
        return time_of(partial(work, period), time.process_time) / period

    load = {
        "at rest": share(time.sleep, AT_REST),
        "watched agents": share(service.fire, service.recheck),
        "resync": share(service.fire, service.resync),
    }
    parts = ", ".join(f"{name} {share:.2%}" for name, share in load.items())
    return check(f"idle, of one core ({parts})", 100 * sum(load.values()), at_most=1, unit="%")


def measure_drift(service: Service, running: list[str]) -> bool:
    """From the write until another connection can read the event."""
    chance, delays = random.Random(0), []
    with Store(service.store_folder) as store:
        for number in range(DRIFTS):
            agent = running[number % len(running)]
            state = store.agent(agent)
            assert state.settings
            installation = chance.choice(list(state.harness(state.settings.harnesses[0]).installed.values()))
            placed = installation.folders[0]
            file = Path(state.settings.home, placed.path, placed.inner, "bin/server")
            original = file.read_bytes()
            delays.append(time_of(partial(write_and_await, store, agent, file, b"edited")))
            write_and_await(store, agent, file, original)
    p95 = statistics.quantiles(delays, n=20)[-1]
    label = f"drift logged, 95th percentile (median {1000 * statistics.median(delays):.0f} ms)"
    return check(label, 1000 * p95, at_most=250, unit=" ms")


def write_and_await(store: Store, agent: str, file: Path, content: bytes) -> None:
    head = store.log.head(agent)
    file.write_bytes(content)
    while not list(store.log.read(agent, after=head, types=[Observed])):
        time.sleep(0.003)


def measure_starts(service: Service, start_one: Callable[[int], None], starts: int) -> bool:
    """Growth is counted from the end of the first fifth, by when the bounded caches are full."""

    def usage_after(numbers: range) -> Usage:
        for number in numbers:
            start_one(number)
        time.sleep(1)
        drain(service)
        return usage()

    before, after = usage_after(range(starts // 5)), usage_after(range(starts // 5, starts))
    print(f"       after {starts // 5} starts: {before}\n       after {starts} starts: {after}")
    met = [
        check("growth in memory", after.megabytes - before.megabytes, at_most=NOISE, unit=" MB"),
        check("growth in threads", after.threads - before.threads, at_most=0, unit=""),
        check("growth in descriptors", after.descriptors - before.descriptors, at_most=0, unit=""),
    ]
    return all(met)


def usage() -> Usage:
    kilobytes = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(os.getpid())]))
    return Usage(kilobytes / 1e3, threading.active_count(), len(os.listdir("/dev/fd")))
