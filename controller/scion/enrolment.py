"""Which of Scion's agents the log knows, under which names."""

import json
import os
import re
from collections.abc import Container, Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple

from controller.bundles.problems import Invalid
from controller.bundles.walking.folder import read_config
from controller.scion.layout import CONFIG, AgentFolder, is_real_folder
from controller.scion.lifecycle import exists
from reconcilers.harnesses import NAMES
from store.model.events import Configured, Forgotten
from store.model.settings import Settings
from store.store import Store

MOUNT = "/home/scion"  # until a hook says otherwise


class Enrolled(NamedTuple):
    name: str
    settings: Settings
    forgotten: str | None  # its cause


def known(store: Store, name: str) -> Enrolled | None:
    configured, forgotten = (store.log.last(name, model) for model in (Configured, Forgotten))
    if not configured or not isinstance(configured.event, Configured):
        return None
    ending = forgotten.event if forgotten and forgotten.seq > configured.seq else None
    return Enrolled(name, configured.event.settings, ending.cause if isinstance(ending, Forgotten) else None)


def roster(store: Store) -> list[Enrolled]:
    """Every agent of this machine, past and present."""
    agents = (known(store, name) for name in store.log.agents())
    return [agent for agent in agents if agent and not agent.settings.imported]


def enrol(
    store: Store, root: str, places: Iterable[AgentFolder], agents: list[Enrolled]
) -> tuple[list[Enrolled], list[str]]:
    """Log the agents that have come and gone. Gives those that Scion now has, and why any was passed over.

    An agent that the user had us forget stays forgotten until Scion deletes it.
    """
    present, refusals = {}, []
    names = {agent.settings.scion: agent.name for agent in agents if agent.settings.scion}
    taken = set(store.log.agents())
    homes = {agent.settings.home: agent.name for agent in agents if not agent.forgotten}
    for agent in agents:
        if agent.settings.scion_folders[-1:] != (root,) or agent.forgotten == "deleted":
            continue
        if exists(agent.settings):
            present[agent.settings.scion] = agent
        else:
            store.append(agent.name, [Forgotten(cause="deleted")])
            homes.pop(agent.settings.home, None)
    for place in places:
        if place.folder in present:
            _note_project(store, present[place.folder], place)
        elif why := refusal(place):
            refusals.append(f"{place.folder} is left alone: {why}")
        elif place.home in homes:
            refusals.append(f"{place.folder} is left alone: agent {homes[place.home]} already has its home")
        elif (harness := _harness(place)) in NAMES:
            name = names.get(place.folder) or _free_name(place, taken)
            settings = Settings(
                home=place.home,
                harnesses=(harness,),
                mount=MOUNT,
                scion=place.folder,
                scion_folders=place.scion_folders,
            )
            store.append(name, [Configured(settings=settings)])
            present[place.folder] = Enrolled(name, settings, None)
            taken.add(name)
    return list(present.values()), refusals


def refusal(place: AgentFolder) -> str:
    """Why no store can serve this agent; empty if one can."""
    if not is_real_folder(place.home):
        return "its home is a link"
    return "" if _harness(place) in NAMES else f"its {CONFIG} names no harness that plugkeep knows"


def _note_project(store: Store, agent: Enrolled, place: AgentFolder) -> None:
    """An agent may be found before the Hub has said where its project, and so its templates, are."""
    if len(place.scion_folders) > len(agent.settings.scion_folders):
        with store.log.transaction():
            if settings := store.settings(agent.name):
                wider = settings.replace(scion_folders=place.scion_folders)
                store.append(agent.name, [Configured(settings=wider)])


def _harness(place: AgentFolder) -> str:
    with suppress(Invalid, ValueError, RecursionError, AttributeError):
        return str(json.loads(read_config(Path(place.folder, CONFIG))).get("harness"))
    return ""


def _free_name(place: AgentFolder, taken: Container[str]) -> str:
    """`agent@project`, or the agent's name alone in the global project."""
    parts = (
        re.sub(r"[^A-Za-z0-9._-]", "-", part)[:60] for part in (os.path.basename(place.folder), place.project)
    )
    name = "@".join(filter(None, parts)).lstrip("._-@") or "agent"
    candidates = (f"{name}-{number}" if number > 1 else name for number in count(1))
    return next(candidate for candidate in candidates if candidate not in taken)
