"""Bringing the log up to date with what Scion has done to an agent."""

from contextlib import suppress

from controller.agents.settings import inside_home
from controller.scion import installer, record, record_sync
from controller.scion.flag import hub_flag
from controller.scion.lifecycle import Lifecycle, exists, opened, read_lifecycle
from reconcilers.fs.host import Host
from reconcilers.harnesses import NAMES, harness
from reconcilers.target import Target
from store.disk import locked
from store.errors import HomeBusy, PlugkeepError
from store.journal import Journal
from store.model.events import Configured, HubFlagRead, IndexSeen
from store.model.settings import Settings
from store.store import Store


def ready_to_observe(journal: Journal, host: Host) -> bool:
    """Log Scion's changes, so that they are not taken for drift. False during a start, for the same reason."""
    if not exists(settings_of(journal)):
        return False
    with suppress(record.UnreadableRecord):
        journal.state = record_sync.pull(journal.store, journal.state)
    with opened(settings_of(journal), host) as home:
        lifecycle = read_lifecycle(home)
    if not lifecycle.starting:
        backfill(journal, lifecycle, host)
    return not lifecycle.starting


def backfill(journal: Journal, lifecycle: Lifecycle, host: Host, mount: str | None = None) -> None:
    """Log what Scion has done since we last looked. It writes nothing in the home."""
    old = settings_of(journal)
    new = _followed(old, lifecycle, mount)
    for settings in (old,) if new == old else (old, new):
        if settings is not old:
            journal.record(Configured(settings=settings))
        with Target(journal, harness(settings.harnesses[0]), host) as target:
            installer.record_start(target)
    if lifecycle.staged == journal.state.withheld and (lifecycle.staged or _had_plugins(old, lifecycle)):
        journal.record(IndexSeen(withheld=not lifecycle.staged))
    if lifecycle.staged and hub_flag(journal.store) is False:
        _expire_flag(journal.store)


def _expire_flag(store: Store) -> None:
    """With no service polling the Hub, its last "off" may be out of date, so the flag becomes unknown."""
    with suppress(HomeBusy), locked(store.folder / "serve.lock", 0, HomeBusy(), shared=True):
        store.append("", [HubFlagRead(on=None)])


def _followed(settings: Settings, lifecycle: Lifecycle, mount: str | None) -> Settings:
    changes: dict[str, object] = {"mount": mount or settings.mount}
    if lifecycle.harness in NAMES:
        changes["harnesses"] = (lifecycle.harness,)
    if lifecycle.harness == "claude" and lifecycle.skills_dir:
        with suppress(PlugkeepError):
            skills_dir = inside_home(lifecycle.skills_dir, mount or settings.mount or "")
            changes["skills_dir"] = None if skills_dir == ".claude/skills" else skills_dir
    return settings.replace(**changes)


def _had_plugins(settings: Settings, lifecycle: Lifecycle) -> bool:
    """Whether the record had any for the latest start. If not, a start without an index says nothing of the flag."""
    with suppress(OSError):
        return record.index_path(settings.scion or "").stat().st_mtime_ns <= lifecycle.started_ns
    return False


def settings_of(journal: Journal) -> Settings:
    assert journal.state.settings
    return journal.state.settings
