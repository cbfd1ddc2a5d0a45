"""`ops/bench burst [AGENTS] [AT_ONCE]`: 50 of Scion's 1,000 agents start at the same moment, three times over.

Each start runs both hooks and Scion's provisioner in the stand-in's container. The first burst installs 20 plugins
for each agent, the second changes nothing, and the third follows a rollout.
"""

import json
import statistics
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

from controller.scion import hook
from ops.benchmarks.common import PLUGINS, PLUGKEEP, check, scratch, timed
from ops.benchmarks.scion_fleet import COPILOT, ScionFleet, ServiceProcess, serving
from store.store import Store
from tests.standins.scion import Agent, has_containers


class Outcome(NamedTuple):
    answered: bool  # each of its hooks
    served: bool  # by plugkeep, in full
    seconds: float  # in the slower of its hooks


def main() -> bool:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    at_once = int(sys.argv[2]) if len(sys.argv) > 2 else 50
    if not has_containers():
        raise SystemExit("this benchmark needs bubblewrap")
    with scratch() as folder:
        fleet = ScionFleet(folder)
        if count > at_once:
            fleet.populate(count - at_once)
        agents, image = fleet.create(at_once), _image(folder / "image")
        for agent in agents:
            agent.env["PATH"] += f":{image}"
        with serving(fleet.scion, fleet.env) as service:
            met = [_burst(label, agents, service) for label in ("first starts", "unchanged starts")]
            fleet.edit_template()
            timed([PLUGKEEP, "provision", *_names(folder, agents)], fleet.env)
            met.append(_burst("starts straight after a rollout", agents, service))
    return all(met)


def _image(folder: Path) -> Path:
    """A copilot that has a version and nothing else. Gives the folder for PATH."""
    (folder / "bin").mkdir(parents=True)
    (folder / "package.json").write_text(json.dumps({"name": "@github/copilot", "version": COPILOT}))
    (folder / "bin/copilot").write_text(f"#!/bin/sh\necho {COPILOT}\n")
    (folder / "bin/copilot").chmod(0o755)
    return folder / "bin"


def _names(folder: Path, agents: list[Agent]) -> list[str]:
    folders = {str(agent.folder) for agent in agents}
    with Store(folder / "store") as store:
        return [name for name, settings in store.managed().items() if settings.scion in folders]


def _burst(label: str, agents: list[Agent], service: ServiceProcess) -> bool:
    began = service.cpu_seconds()
    for agent in agents:
        agent.prepare()
    with ThreadPoolExecutor(len(agents)) as pool:
        outcomes = list(pool.map(partial(_run_hooks, threading.Barrier(len(agents))), agents))
    for agent in agents:
        agent.stop()
    service.settle()
    waits = [each.seconds for each in outcomes]
    print(
        f"       {len(agents)} {label}: the slower hook of each took {statistics.median(waits):.2g} s (median), "
        f"and at most {max(waits):.2g} s; the service used {service.cpu_seconds() - began:.3g} s of processor time"
    )
    unanswered, lost = sum(not each.answered for each in outcomes), sum(not each.served for each in outcomes)
    answered = check("starts with a hook that got no answer", unanswered, at_most=0, unit="")
    return check("starts left to Scion, or unfinished", lost, at_most=0, unit="") and answered


def _run_hooks(together: threading.Barrier, agent: Agent) -> Outcome:
    """A start that is left to Scion ends there, since the image has no real CLI to install with."""
    seconds = [0.0]
    together.wait()
    for name in agent.hooks():
        before, spent = _answer(agent), agent.run_hook(name)
        if "plugkeep" in name:
            seconds.append(spent)
            if (answer := _answer(agent)) == before or not answer["done"]:
                return Outcome(answer != before, False, max(seconds))
    hooked = len(seconds) == 3
    served = hooked and not agent.calls() and len(agent.status()["installed"]) == PLUGINS
    return Outcome(hooked, served, max(seconds))


def _answer(agent: Agent) -> dict[str, object]:
    return hook.ContainerHome(str(agent.home)).load(hook.ANSWER)
