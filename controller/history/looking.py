"""Looking at an agent's home and templates as they are now, and logging what is new. Neither is changed."""

import os
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from controller.flag import is_enabled
from store.bundle import Bundle
from store.errors import PlugkeepError
from store.events import Provisioned, TemplatesObserved
from store.settings import Settings
from store.stage import Stage
from store.state import AgentState
from store.store import Store

if TYPE_CHECKING:
    from controller.bundles.templates import Chain

Content = Callable[[Bundle], object]  # what must be equal in two readings of a bundle

_READINGS = ("provision", "sync", "scion")  # the causes of a revision that read the templates


def is_here(settings: Settings | None) -> bool:
    """Whether an agent's paths are ours to look at. A forgotten one has no settings."""
    return settings is not None and not settings.imported


class Templates:
    """Reads each chain of templates once, however many agents use it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._chains: dict[tuple[str, ...], Chain | str] = {}

    def observe(self, state: AgentState) -> list[str]:
        """Gives warnings. A template that is gone is no drift: a start needs none."""
        if not state.revision or not state.templates or not is_enabled(self._store, state):
            return []
        gone = [template for template in state.templates if not os.path.isdir(template)]
        seen = TemplatesObserved() if gone else self._compare(state, state.revision)
        if seen != (state.templates_observed or TemplatesObserved()):
            with self._store.log.transaction():
                if self._store.agent(state.name).revision == state.revision:  # or it was revised meanwhile
                    self._store.append(state.name, [seen])
        return [
            f"template {template} is gone, so it was not compared with what is staged" for template in gone
        ]

    def _compare(self, state: AgentState, staged: Provisioned) -> TemplatesObserved:
        templates = state.templates
        content: Content = attrgetter("digest", "skills_dir_conflict")
        if state.settings and state.settings.scion:
            from controller.scion.templates import located_again, with_default

            templates = with_default(state.settings, located_again(state.settings, templates))
            content = attrgetter("digest")  # its conflicts are also with skills that no template has
        chain = self._chain(templates)
        if isinstance(chain, str):
            return TemplatesObserved(invalid=chain)
        moved = _moved(staged, chain, content)
        if moved and (rejected := self._backed_out(state)) and not _moved(rejected, chain, content):
            return TemplatesObserved()
        return TemplatesObserved(moved=moved)

    def _backed_out(self, state: AgentState) -> Provisioned | None:
        """The last reading of the templates, if the agent was rolled back from it on purpose."""
        if state.settings and state.settings.paused:
            for logged in self._store.log.read(state.name, types=[Provisioned], newest_first=True):
                if isinstance(logged.event, Provisioned) and logged.event.cause in _READINGS:
                    return logged.event
        return None

    def _chain(self, templates: tuple[str, ...]) -> "Chain | str":
        from controller.bundles.templates import load_chain

        if templates not in self._chains:
            try:
                self._chains[templates] = load_chain(list(map(Path, templates)), Stage())
            except PlugkeepError as error:
                self._chains[templates] = str(error)
        return self._chains[templates]


def _moved(revision: Provisioned, chain: "Chain", content: Content) -> dict[str, str]:
    staged, current = revision.bundles, chain.bundles
    old, new = ({b.name: content(b) for b in bundles} for bundles in (staged, current))
    return {
        bundle.name: os.path.normpath(os.path.join(bundle.origin.template or "", bundle.origin.path))
        for bundle in staged + current
        if old.get(bundle.name) != new.get(bundle.name)
    }
