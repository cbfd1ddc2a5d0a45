"""Agents whose plugins load in one folder and below: finding the agent of a folder, and setting one up."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, suppress
from itertools import count
from pathlib import PurePath

from controller.agents.environment import own_home
from controller.agents.settings import Options, configure
from controller.hints import DEFAULT_AGENT
from controller.sources.checkout import MANIFEST
from reconcilers.fs.home import Home
from reconcilers.fs.host import Host
from reconcilers.fs.paths import KEY_FILE, PROJECT_PREFIX, PROJECTS, HomePaths
from reconcilers.harnesses import NAMES, harness
from reconcilers.observe.placement import placed
from store.errors import PlugkeepError
from store.model.settings import Settings
from store.store import Store
from store.text import printable
from store.tree import sha256

_KEY = re.compile(rf"(?:{PROJECT_PREFIX}|{PROJECTS}/)([a-z0-9-]{{1,20}}-[0-9a-f]{{6}}(?:-[0-9]+)?)\b")


def agent_at(store: Store, folder: str) -> str | None:
    """The agent of the innermost project that holds `folder`, which is a real path."""
    agents = {each.project: name for name, each in _projects(store).items()}
    places = map(str, (PurePath(folder), *PurePath(folder).parents))
    return next((agents[place] for place in places if place in agents), None)


def default_agent(store: Store, host: Host) -> str:
    """For a command that takes `--agent`."""
    return agent_at(store, host.cwd) or DEFAULT_AGENT


def unsynced_manifest(store: Store, host: Host) -> str | None:
    """The nearest manifest, if it could be a project's and no agent has it."""
    folder = folder_with(host, MANIFEST)
    if not folder or PurePath(own_home(host)).is_relative_to(folder):
        return None
    path = os.path.join(folder, MANIFEST)
    return None if any(each.manifest == path for each in store.managed().values()) else path


def folder_with(host: Host, name: str) -> str | None:
    """The nearest one, from the working directory upwards."""
    for folder in map(str, (host.cwd, *PurePath(host.cwd).parents)):
        if host.watch_set:
            host.watch_set.add(folder, name)
        if os.path.lexists(os.path.join(folder, name)):
            return folder
    return None


def project_name(store: Store, folder: str, host: Host) -> str:
    """The name that its agent has, or would get."""
    folder = os.path.realpath(folder)
    _require_usable(folder, host)
    return (_known(store, folder, host) or _new(store, folder, host))[0]


def project_settings(store: Store, folder: str, harnesses: Sequence[str], host: Host) -> Settings:
    """The settings of the project in `folder`, whether or not it has an agent yet. Nothing is logged.

    Show `tracked_edits` before a start.
    """
    folder = os.path.realpath(folder)
    _require_usable(folder, host)
    name, old = _known(store, folder, host) or _new(store, folder, host)
    settings = configure(name, old.replace(project=folder), Options(harnesses=tuple(harnesses)), host)
    settings = among_projects(store, placed(settings, host))
    return settings.replace(announced=tuple(_tracked(settings).values()))


def tracked_edits(settings: Settings, host: Host) -> list[str]:
    """What to say before a start: each tracked file in which a harness needs keys, and that has none of ours yet."""
    paths = HomePaths(settings)
    return [
        f"{name} needs keys in {printable(paths.visible(file))}, which git tracks; they are for this machine, "
        "so leave them out of your commits"
        for name, file in _tracked(settings).items()
        if settings.project_key not in keys_named(settings, host, [file])
    ]


def among_projects(store: Store, settings: Settings) -> Settings:
    """With the keys of the projects whose plugins a harness may load here too."""
    assert settings.project
    folder, work_tree = PurePath(settings.project), settings.work_tree
    around = [*folder.parents]
    if work_tree and work_tree.main != work_tree.top:
        around.append(PurePath(work_tree.main))
    folders = {each.project_key: str(each.project) for each in _projects(store).values()}
    outer = {key: folders[key] for key in sorted(folders) if PurePath(folders[key]) in around}
    return settings.replace(outer=outer)


def keys_named(settings: Settings, host: Host, files: Sequence[str] = ()) -> set[str]:
    """The keys of the projects whose plugins these files of a project name. By default, any harness's file."""
    keys: set[str] = set()
    with closing(Home(settings, host)) as home:
        for file in files or _files_of_routes(home):
            with suppress(OSError):
                content = home.read(file)
                keys.update(_KEY.findall(content.data.decode(errors="replace")) if content else ())
    return keys


def _files_of_routes(home: Home) -> Iterator[str]:
    for route in filter(None, (harness(name).project for name in NAMES)):
        yield from route.files
        for folder in route.folders:
            with suppress(OSError):
                yield from (f"{folder}/{name}/{KEY_FILE}" for name in home.names(folder))


def _projects(store: Store) -> dict[str, Settings]:
    return {name: each for name, each in store.managed().items() if each.project and not each.imported}


def _known(store: Store, folder: str, host: Host) -> tuple[str, Settings] | None:
    """The agent of this folder, or else of one that is gone and whose files are now here."""
    projects = _projects(store)
    for name, settings in projects.items():
        if settings.project == folder:
            return name, settings
    for name, settings in projects.items():
        here = settings.replace(project=folder)
        if _is_gone(settings) and settings.project_key in keys_named(here, host):
            return name, settings
    return None


def _new(store: Store, folder: str, host: Host) -> tuple[str, Settings]:
    """A folder always gets the same key, and its forgotten agent's name, so that it finds its data again."""
    label, taken = _label(folder), {each.project_key for each in _projects(store).values()}
    key = _free(f"{label[:20].rstrip('-')}-{sha256(folder.encode())[:6]}", taken)
    settings = Settings(home=own_home(host), harnesses=(), own=True, project=folder, project_key=key)
    earlier = {name: store.outline(name).settings for name in store.log.agents()}
    others = (name for name, old in earlier.items() if not (old and old.shares_home_with(settings)))
    return _free(label, {DEFAULT_AGENT, *others}), settings


def _is_gone(settings: Settings) -> bool:
    """A link that was left in its place does not count."""
    return not (settings.project and os.path.isdir(settings.project) and not os.path.islink(settings.project))


def _tracked(settings: Settings) -> dict[str, str]:
    """By harness, its file in the project, if that is tracked."""
    paths = HomePaths(settings)
    routes = {name: harness(name).project for name in settings.harnesses}
    files = {name: paths.untracked(route.files) for name, route in routes.items() if route and route.files}
    return {name: file for name, file in files.items() if paths.is_tracked(file)}


def _require_usable(folder: str, host: Host) -> None:
    if printable(folder) != folder:
        raise PlugkeepError(f"{printable(folder)}: its path has a control character or is not UTF-8")
    if not os.path.isdir(folder):
        raise PlugkeepError(f"{folder} is not a folder")
    if PurePath(own_home(host)).is_relative_to(folder):
        raise PlugkeepError(
            f"{folder} cannot be a project, since it holds your home; for the whole home, use `sync --user`"
        )


def _label(folder: str) -> str:
    """Plain enough for the name of an agent, a marketplace and an extension."""
    return re.sub(r"[^a-z0-9]+", "-", os.path.basename(folder).lower())[:64].strip("-") or "project"


def _free(name: str, taken: Collection[str]) -> str:
    candidates = (f"{name}-{number}" if number > 1 else name for number in count(1))
    return next(candidate for candidate in candidates if candidate not in taken)
