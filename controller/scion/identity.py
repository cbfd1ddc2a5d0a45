"""Asking the Hub which template each agent was made from. The files on the host give only a name."""

import os
import re
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from controller.scion import layout, provenance, templates
from controller.scion.hub import Hub, HubAgent, HubUnknown
from controller.scion.provenance import read_provenance
from controller.scion.renaming import renamed
from store.journal import Journal
from store.model.events import Configured, RecordSynced
from store.model.settings import HubOrigin, HubTemplate, Settings
from store.store import Store

RETRY = 5.0  # seconds between attempts while the Hub does not answer
_LISTED_WITHIN = 60.0  # seconds after its files appear in which the Hub may yet list an agent
_CLOCK_LAG = 0.05  # a file's time comes from a coarser clock than ours


def belongs_to(agent: HubAgent, linked: Sequence[str], scion_folders: Sequence[str]) -> bool:
    """Whether it is of the project that has these folders. `linked` is where the Hub has its project."""
    *own, root = scion_folders
    if not own:
        return root in linked or agent.project_name.casefold() == "global"
    if not linked and len(own) == 1 and not layout.short_id_of(own[0]):  # Hub-managed, with no id on the host
        slug = re.sub(r"[^a-z0-9]+", "-", agent.project_name.lower()).strip("-")
        return own[0] == f"{root}/projects/{slug}/.scion"
    return own[0] in linked or layout.shortened(agent.project) in filter(None, map(layout.short_id_of, own))


def linked_folders(hub: Hub, project: str) -> list[str] | None:
    """The project's `.scion` folders; None if the Hub will not show that project."""
    try:
        return list(map(layout.project_folder, hub.folders(project)))
    except HubUnknown as error:
        if error.status not in (403, 404):
            raise
        return None


class _Listing:
    """The Hub's agents at one moment. Each project and template is asked about once."""

    def __init__(self, hub: Hub) -> None:
        self.began = time.time()
        self._hub = hub
        self._agents: dict[str, list[HubAgent]] = defaultdict(list)
        self._linked: dict[str, list[str]] = {}
        self._names: dict[str, tuple[str, str] | None] = {}  # each template's scope and slug
        for agent in hub.agents():
            self._agents[agent.slug].append(agent)

    def origin_of(self, settings: Settings) -> HubOrigin | None:
        """None unless exactly one of the Hub's agents is this one, and says what it was made from."""
        namesakes = self._agents.get(os.path.basename(settings.scion or ""), ())
        found = [each for each in namesakes if belongs_to(each, self._folders(each), settings.scion_folders)]
        if len(found) != 1 or found[0].applied is None:
            return None
        noted = read_provenance(settings)
        template = (
            self._template(found[0].template_id, settings, noted.template) if found[0].template_id else None
        )
        return HubOrigin(template=template, provenance=noted.stamp)

    def _folders(self, agent: HubAgent) -> list[str]:
        if agent.project not in self._linked:
            self._linked[agent.project] = linked_folders(self._hub, agent.project) or []
        return self._linked[agent.project]

    def _template(self, template_id: str, settings: Settings, name: str) -> HubTemplate:
        """One that is deleted or unreadable is still the agent's own: no other of its name may stand in for it."""
        if template_id not in self._names:
            self._names[template_id] = _name_of(self._hub, template_id)
        known = settings.hub.template if settings.hub else None
        before = (known.scope, known.name) if known and known.id == template_id else None
        scope, name = self._names[template_id] or before or ("", templates.hub_name(name))
        return HubTemplate(hub=self._hub.url, id=template_id, scope=scope, name=name)


class Identities:
    """One listing serves every agent that was created before it. Without a Hub, what one said earlier is dropped."""

    def __init__(self, hub: Hub | None) -> None:
        self._hub = hub
        self._lock = threading.Lock()
        self._listing: _Listing | None = None
        self._waiting: set[str] = set()  # for a Hub that did not answer
        self._unlisted: set[str] = set()  # new agents that it did not list
        self._templates: dict[str, HubTemplate | None] = {}  # of each agent, as last logged
        self._failed = ""

    def identify(self, store: Store, agent: str) -> None:
        """Log what the Hub says of the agent. While it does not answer, what it last said stands."""
        if self._waiting or not self._identified(store, agent, again=False):
            self._waiting.add(agent)

    def retry(self, store: Store) -> None:
        """Only this asks a Hub that has failed, so that one which hangs holds up no other work."""
        if self._unlisted:
            self._ask_again(self._unlisted.copy())
        # The one that failed goes last, in case the fault is only in its own project.
        for agent in sorted(self._waiting.copy(), key=lambda name: (name <= self._failed, name)):
            if not self._identified(store, agent, again=True):
                self._failed = agent
                return
            self._waiting.discard(agent)

    def check_names(self, store: Store) -> None:
        """Ask again about the agents of each template that the Hub has renamed."""
        assert self._hub
        templates_of = self._templates.copy()
        for template in set(templates_of.values()):
            if template and _name_of(self._hub, template.id) not in (None, (template.scope, template.name)):
                self._ask_again({agent for agent, its in templates_of.items() if its == template})
                self.retry(store)

    def _ask_again(self, agents: set[str]) -> None:
        with self._lock:
            self._listing = None
            self._waiting |= agents
            self._unlisted -= agents

    def _identified(self, store: Store, agent: str, *, again: bool) -> bool:
        if not (settings := store.settings(agent)):
            self._templates.pop(agent, None)
            return True
        with self._lock:
            if self._waiting and not again:  # it failed while we waited for the lock
                return False
            try:
                origin = self._ask(settings)
            except HubUnknown:
                self._waiting.add(agent)
                return False
            if self._hub and not origin and time.time() - _created(settings) < _LISTED_WITHIN:
                self._unlisted.add(agent)
        if origin != settings.hub:
            _log(store, agent, origin)
        self._templates[agent] = origin.template if origin else None
        return True

    def _ask(self, settings: Settings) -> HubOrigin | None:
        if not self._hub:
            return None
        if not self._listing or self._listing.began < _created(settings) + _CLOCK_LAG:
            self._listing = _Listing(self._hub)
        return self._listing.origin_of(settings)


def _name_of(hub: Hub, template_id: str) -> tuple[str, str] | None:
    """Its scope and slug; None if the Hub does not give them."""
    with suppress(HubUnknown):
        manifest = hub.template(template_id)
        return manifest.scope, manifest.slug
    return None


def _created(settings: Settings) -> float:
    for name in (provenance.FILE, layout.CONFIG):
        with suppress(OSError):
            return os.stat(f"{settings.scion}/{name}").st_ctime
    return 0


def _log(store: Store, agent: str, origin: HubOrigin | None) -> None:
    """If the log has another name for the template, a revision with the same plugins puts that right."""
    with store.log.transaction():
        journal = Journal(store, agent)
        state = journal.state
        if not (state.managed and state.settings):
            return
        settings = state.settings.replace(hub=origin)
        journal.record(Configured(settings=settings))
        chain = templates.corrected(settings, state.templates)
        if state.revision and state.record and chain != state.templates:
            number = state.revision.revision + 1
            bundles = tuple(renamed(each, chain[-1] if chain else "") for each in state.revision.bundles)
            renumbered = state.revision.replace(revision=number, cause="scion", restores=None)
            journal.record(renumbered.replace(templates=chain, bundles=bundles))
            if state.record.revision == state.revision.revision:
                journal.record(RecordSynced(revision=number, fingerprint=state.record.fingerprint))
        journal.commit()
