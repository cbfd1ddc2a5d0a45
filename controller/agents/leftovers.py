"""What an earlier agent wrote in a new project: the project is a copy, or has outlived a home."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress

from controller.agents.projects import keys_named
from reconcilers.fs.host import Host
from reconcilers.fs.paths import KEY_FILE, PROJECT, HomePaths
from reconcilers.harnesses import harness
from reconcilers.observe.scan import read_tree
from reconcilers.plan.desired import Desired
from reconcilers.target import Target
from store.errors import PlugkeepError
from store.journal import Journal
from store.model.events import Adopted, Installed
from store.model.installation import Installation, Placed
from store.store import Store
from store.tree import digest

_MAX_KEYS = 8  # a stranger's files may name any number

_Found = Iterator[tuple[tuple[str, str], Installation]]  # by harness and plugin


def take_over_leftovers(journal: Journal, host: Host) -> None:
    """Before a project's first start, they become ours to replace or remove."""
    settings = journal.state.settings
    if not (settings and settings.project) or any(each.status for each in journal.state.harnesses.values()):
        return
    for key in sorted(keys_named(settings, host))[:_MAX_KEYS]:
        logged = dict(_logged(journal.store, key))
        if logged and key == settings.project_key:  # the first start was killed
            continue
        for (name, plugin), whole in (logged or dict(_recognised(journal, key, host))).items():
            part = _in_project(whole)
            if name in settings.harnesses and (part.folders or part.entries):
                journal.record(Adopted(harness=name, plugin=plugin, installation=part))


def _in_project(installation: Installation) -> Installation:
    folders = tuple(each for each in installation.folders if each.path.startswith(PROJECT))
    entries = tuple(each for each in installation.entries if each.file.startswith(PROJECT))
    return installation.replace(folders=folders, entries=entries, data=None, native_ref={}, adopted=True)


def _logged(store: Store, key: str) -> _Found:
    """All that a project was ever given, oldest first. It may be forgotten by now."""
    for agent in store.log.agents():
        settings = store.outline(agent).settings
        if settings and settings.project_key == key and not settings.imported:
            for logged in store.log.read(agent, types=[Installed]):
                event = logged.event
                assert isinstance(event, Installed)
                yield (event.harness, event.plugin), event.installation


def _recognised(journal: Journal, key: str, host: Host) -> _Found:
    """With no record, what the wanted plugins would be under that key, as far as the project has it."""
    assert journal.state.settings
    paths = HomePaths(journal.state.settings.replace(project_key=key))
    for name in paths.settings.harnesses:
        with Target(journal, harness(name), host) as target, suppress(OSError, PlugkeepError):
            if target.home.stat(paths.state_file(name)) and key == target.settings.project_key:
                continue  # only the store was lost, and this file says what is ours
            desired = Desired(target.harness, paths, list(journal.state.bundles_in(name).values()), None)
            for plugin in desired.wanted:
                rendered = desired.render(plugin, target.files, target.files.add_tree)
                yield (name, plugin), _present(target, _in_project(rendered.installation), paths)


def _present(target: Target, installation: Installation, paths: HomePaths) -> Installation:
    """What git tracks is the repository's, whoever wrote it."""
    folders = tuple(
        _as_found(target, each)
        for each in installation.folders
        if not paths.is_tracked(posixpath.dirname(each.path))
        if (signed := target.home.read(f"{each.path}/{KEY_FILE}", follow=False))
        if signed.data.strip() == paths.marketplace.encode()
    )
    entries = tuple(
        each
        for each in installation.entries
        if not (each.veto or paths.is_tracked(each.file) or target.registries.fault(each))
    )
    return installation.replace(folders=folders, entries=entries)


def _as_found(target: Target, placed: Placed) -> Placed:
    """One that differs may be another version, so it is saved and replaced, not kept as an edit."""
    with target.home.folder(placed.path) as folder:
        is_same = digest(read_tree(folder)) == placed.tree
    return placed if is_same else placed.replace(tree=None)
