"""Many agents of one Hub template on the Scion stand-in, and `plugkeep serve` beside them."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from controller.scion import enrolment, hook, hook_files, layout, starts
from controller.scion.hub import Hub
from controller.scion.identity import Identities
from controller.scion.lifecycle import opened
from controller.scion.mailbox import HookRequest
from controller.scion.record import index_path
from controller.wiring import wire
from ops.benchmarks.common import HARNESSES, PLUGINS, PLUGKEEP, environment, write_template
from reconcilers.fs.host import Host
from store.model.events import HubFlagRead
from store.model.settings import Settings
from store.store import Store
from tests.standins.scion import MOUNT, Agent, Scion, write_json

PROJECTS = 20
COPILOT = "1.0.102"  # without a version, its starts are left to Scion


class ScionFleet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = environment(folder)
        self.scion = Scion(folder / "workstation")
        self.agents: list[Agent] = []
        self._template = self.scion.hub.upload(write_template(folder / "template", PLUGINS))
        self._edits = 0
        with Store(folder / "store") as store:
            store.append("", [HubFlagRead(on=True)])

    def create(self, count: int) -> list[Agent]:
        """As Scion creates them."""
        agents = self._begin_creating(count)
        for agent in agents:
            agent.finish_creating()
        return agents

    def populate(self, count: int) -> None:
        """Agents that have been served through one start, and stopped. It takes no service and no container."""
        print(f"installing {PLUGINS} plugins for each of {count} Scion agents", flush=True)
        agents = self._begin_creating(count)
        agents[0].stage()
        for agent in agents:
            agent.set_phase("stopped")
        root = str(self.scion.root)
        linked = {layout.project_folder(path): project for project, path in self.scion.hub.linked.items()}
        with Store(self.folder / "store") as store, Hub(self.scion.hub.url, self.scion.root, {}) as hub:
            enrolled, _ = enrolment.enrol(
                store, root, layout.find(root, linked).places, enrolment.roster(store)
            )
            by_folder = {each.settings.scion: each.name for each in enrolled}
            names, identities = [by_folder[str(agent.folder)] for agent in agents], Identities(hub)
            for name in names:
                identities.identify(store, name)
        with ProcessPoolExecutor(2, get_context("spawn"), initializer=wire) as pool:
            list(pool.map(partial(_install, self.folder, self.env, agents[0].record), names, chunksize=10))

    def edit_template(self) -> str:
        """Changes one plugin's skill in the Hub. Gives the line that was added."""
        self._edits += 1
        line = f"Edit {self._edits}.\n"
        with (self.folder / "template/plugins/plugin-000/skills/plugin-000-skill/SKILL.md").open(
            "a"
        ) as skill:
            skill.write(line)
        self.scion.hub.upload(self.folder / "template")
        return line

    def _begin_creating(self, count: int) -> list[Agent]:
        agents = [
            self.scion.begin_creating(
                f"agent-{number:04}",
                HARNESSES[number % len(HARNESSES)],
                layout="worktree",
                project=f"project-{number % PROJECTS}",
                from_hub=self._template,
            )
            for number in range(len(self.agents), len(self.agents) + count)
        ]
        self.agents += agents
        return agents


def _install(folder: Path, env: dict[str, str], model_record: Path, agent: str) -> None:
    host = Host(env=env)
    with Store(folder / "store") as store:
        settings = store.settings(agent)
        assert settings
        if not (record := Path(settings.scion or "", layout.RECORD)).exists():
            shutil.copytree(model_record, record, copy_function=_copy)
        stage_start(settings)
        with opened(settings, host) as home:
            hook_files.place(home, settings)
        answer = starts.answer(store, agent, first_request(settings.harnesses[0]), host, host.clock())
        status = hook.ContainerHome(settings.home).load(
            f".scion/agent-plugins/status-{settings.harnesses[0]}.json"
        )
        assert answer.done and len(status["installed"]) == PLUGINS, answer
        write_json(Path(settings.home, hook.PROGRESS), {"ended": True})


def _copy(source: str, target: str) -> None:
    """A bundle's files are never changed in place, so records can share them."""
    (os.link if "/plugins/" in source else shutil.copy)(source, target)


def stage_start(settings: Settings) -> None:
    """Of all that Scion stages in a home for a start, the service reads only the manifest and the index."""
    home, harness = Path(settings.home), settings.harnesses[0]
    write_json(home / hook.INDEX, json.loads(index_path(settings.scion or "").read_bytes()))
    inputs = {"agent_plugins": f"$HOME/{hook.INDEX}"}
    manifest = {"schema_version": 1, "harness_config": {"harness": harness}, "inputs": inputs}
    write_json(home / hook.MANIFEST, manifest)
    write_json(home / hook.PROGRESS, {})


def first_request(harness: str) -> HookRequest:
    version = COPILOT if harness == "copilot" else None
    return HookRequest(
        nonce=os.urandom(16).hex(), stage="before", mount=MOUNT, staged=True, cli_version=version
    )


class ServiceProcess:
    def __init__(self, popen: subprocess.Popen[bytes]) -> None:
        self._popen = popen

    def cpu_seconds(self) -> float:
        if self._popen.poll() is not None:
            raise SystemExit(f"plugkeep serve exited {self._popen.returncode}")
        fields = Path(f"/proc/{self._popen.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def settle(self) -> None:
        """Returns after two seconds in which it has done next to nothing."""
        while True:
            before = self.cpu_seconds()
            time.sleep(2)
            if self.cpu_seconds() - before < 0.05:
                return


@contextmanager
def serving(scion: Scion, env: dict[str, str]) -> Iterator[ServiceProcess]:
    """It is entered once the service has caught up."""
    command = [PLUGKEEP, "serve", "--port", "0", "--scion", str(scion.root), "--hub", scion.hub.url]
    # In a session of its own, as under systemd: Linux shares the processor out by session.
    with subprocess.Popen(
        command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    ) as popen:
        try:
            service = ServiceProcess(popen)
            service.settle()
            yield service
        finally:
            popen.terminate()


def start_by_hooks(store_folder: Path, agents: list[str], number: int) -> None:
    """Ten starts for one agent, and then the next: a home's requests are limited."""
    with Store(store_folder) as store:
        settings = store.settings(agents[-1 - number // 10 % len(agents)])
    assert settings
    home, harness = Path(settings.home), settings.harnesses[0]
    stage_start(settings)
    for stage in ({}, {"stage": "after", "done": True}):
        request = first_request(harness).model_dump() | stage
        write_json(home / hook.REQUEST, request)
        deadline, mailbox = time.monotonic() + hook.BUDGET, hook.ContainerHome(settings.home)
        while (answer := mailbox.load(hook.ANSWER)).get("nonce") != request["nonce"]:
            assert time.monotonic() < deadline, f"no answer in {home}"
            time.sleep(0.002)
        assert answer["done"], answer
    write_json(home / hook.PROGRESS, {"ended": True})
