"""Keeping the log and Scion's record in step.

The log says which revision the record last held. If the record has changed since, Scion changed it, and it is pulled
in as a revision. If the log has a later revision, that is published, also after a crash. If both changed, Scion wins.
"""

import time
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack, suppress

from controller.scion import record, templates
from controller.scion.layout import RECORD
from controller.scion.lifecycle import awaits_record, exists, opened
from controller.scion.mending import mended
from controller.scion.record import Listed, UnreadableRecord, fingerprint
from controller.scion.renaming import with_source_kept
from reconcilers import custody
from reconcilers.fs.home import describe
from reconcilers.fs.host import Host
from store.errors import HomeBusy, PlugkeepError
from store.journal import Journal
from store.model.bundle import Bundle, Origin
from store.model.events import Provisioned, RecordSynced
from store.model.settings import Settings
from store.model.state import AgentState
from store.staged.stage import Stage
from store.store import Store
from store.text import some_of

# Scion empties the record while it replaces it, so an empty one counts only after this many seconds.
SETTLING = 2.0


def sync(store: Store, agent: str) -> None:
    """Raises `UnreadableRecord` if what the agent should have is unknown."""
    state = store.agent(agent)
    try:
        state = pull(store, state)
    except UnreadableRecord:
        if not is_ahead(state):
            raise
    if is_ahead(state) and not store.dry_run:
        publish(store, agent)


def sync_or_warn(store: Store, agent: str) -> str | None:
    """Gives a warning if what the agent should have is unknown."""
    try:
        sync(store, agent)
    except (OSError, PlugkeepError) as error:
        return f"agent plugins: Scion's record cannot be used ({describe(error)})"
    return None


def pull(store: Store, state: AgentState) -> AgentState:
    """Make a revision of what Scion has changed in the record."""
    assert state.settings and state.settings.scion
    listed = record.read_index(state.settings.scion)
    mark = fingerprint(listed)
    if state.record and mark == state.record.fingerprint:
        return state
    if not listed and not is_ahead(state) and awaits_record(state.settings):
        raise UnreadableRecord(f"Scion is still creating {state.name}")
    if state.record and not listed and mark != fingerprint(published(state)):
        _require_settled(state.settings.scion)
    with store.files.staging() as stage:
        revision = _revision(state, listed, stage)
        store.files.keep(stage)
        if revision is not state.revision:
            bundles = tuple(mended(each, store.files, in_record=True) for each in revision.bundles)
            revision = revision.replace(bundles=bundles)
        # If the lock is busy, we are writing the record ourselves, and that run will log it.
        with store.log.transaction(), suppress(HomeBusy), _record_lock(store, state.settings, timeout=0):
            journal = Journal(store, state.name)
            if (journal.state.revision, journal.state.record) == (state.revision, state.record):
                if revision is not state.revision:
                    journal.record(revision)
                journal.record(RecordSynced(revision=revision.revision, fingerprint=mark))
                journal.commit()
            return journal.state
    return state


def pull_if_readable(store: Store, state: AgentState, locks: ExitStack) -> AgentState:
    """For use within a transaction. `locks` outlasts it, and stops `gc` from freeing what is staged here."""
    assert state.settings and state.settings.scion
    with suppress(UnreadableRecord):  # the revision to come will replace it
        if not state.record or state.record.fingerprint != fingerprint(
            record.read_index(state.settings.scion)
        ):
            if not store.dry_run:
                locks.enter_context(store.files.lock(shared=True))
            return pull(store, state)
    return state


def publish_all(store: Store, agents: Iterable[str]) -> None:
    failures = {}
    for agent in agents:
        try:
            publish(store, agent)
        except (OSError, PlugkeepError) as error:
            failures[agent] = describe(error)
    if failures:
        raise PlugkeepError(
            f"the change is logged, but Scion's record of {some_of(list(failures))} could not be rewritten "
            f"({next(iter(failures.values()))}); that is tried again at the next start"
        )


def publish(store: Store, agent: str) -> None:
    """Rewrite the record from the newest revision, unless it holds that already."""
    settings = store.settings(agent)
    if not (settings and settings.scion and exists(settings)):
        return
    with opened(settings, Host()) as home:
        custody.require_ours(home, settings, store)
    with _record_lock(store, settings, timeout=60):
        state = store.agent(agent)
        assert state.revision
        bundles = published(state)
        synced = RecordSynced(revision=state.revision.revision, fingerprint=fingerprint(bundles))
        if not _holds(settings.scion, synced.fingerprint):
            record.write(settings.scion, bundles, store.files)
        if synced != state.record:
            store.append(agent, [synced])


def published(state: AgentState) -> list[Bundle]:
    """What the record should hold. Scion's installer would put back a plugin that is switched off."""
    assert state.settings
    return list(state.bundles_in(state.settings.harnesses[0]).values())


def is_ahead(state: AgentState) -> bool:
    if not (state.record and state.revision):
        return False
    # Within one revision, Scion may stage a plugin that is off, or switch to a harness in which it is on.
    rescoped = bool(state.revision.scopes) and state.record.fingerprint != fingerprint(published(state))
    return rescoped or state.revision.revision != state.record.revision


def _record_lock(store: Store, settings: Settings, timeout: float) -> AbstractContextManager[None]:
    return store.home_lock(f"{settings.scion}/{RECORD}", timeout)


def _holds(agent_dir: str, mark: str) -> bool:
    with suppress(UnreadableRecord):
        listed = record.read_index(agent_dir)
        if fingerprint(listed) == mark:
            for each in listed:
                record.read_bundle(agent_dir, each, Origin(path=""), Stage())
            return True
    return False


def _require_settled(agent_dir: str) -> None:
    folder = record.index_path(agent_dir).parent
    if not folder.is_dir() or abs(time.time() - folder.stat().st_mtime) < SETTLING:
        raise UnreadableRecord(f"{folder} is being replaced")


def _revision(state: AgentState, listed: list[Listed], stage: Stage) -> Provisioned:
    before, chain = state.revision, templates.recorded_chain(state, listed)
    same_templates = state.record is not None or chain == state.templates
    ours = fingerprint(published(state)), fingerprint(state.bundles.values())
    if before and same_templates and fingerprint(listed) in ours:
        return before
    added, scopes = (before.added, before.scopes) if before else ((), {})
    bundles = [_bundle(state, each, chain, stage) for each in listed]
    # A plugin that is switched off is absent because we left it out.
    accounted = {each.name for each in listed} | {bundle.name for bundle in published(state)}
    bundles += (bundle for name, bundle in state.bundles.items() if name not in accounted)
    return Provisioned(
        revision=before.revision + 1 if before else 1,
        cause="scion",
        templates=chain,
        bundles=tuple(bundle for bundle in bundles if bundle not in added),
        added=tuple(bundle for bundle in bundles if bundle in added),
        scopes={bundle.name: scopes[bundle.name] for bundle in bundles if bundle.name in scopes},
    )


def _bundle(state: AgentState, listed: Listed, chain: tuple[str, ...], stage: Stage) -> Bundle:
    """A bundle that the log already has keeps what the record lacks, such as its repository."""
    assert state.settings and state.settings.scion
    known = state.bundles.get(listed.name)
    if state.record and known and fingerprint([known]) == fingerprint([listed]):
        return known
    template = templates.source_of(state.settings, chain, listed.source.template)
    origin = Origin(path=listed.source.path, template=template)
    return with_source_kept(record.read_bundle(state.settings.scion, listed, origin, stage), state)
