"""What a home says about where its harnesses look: profiles, editions, and skills folders that are linked together."""

from collections.abc import Iterator
from contextlib import closing, suppress

from reconcilers.config.registries import Registries
from reconcilers.fs.home import Home
from reconcilers.fs.host import Host
from reconcilers.fs.paths import HomePaths
from reconcilers.harnesses import harness
from reconcilers.observe.work_tree import work_tree_of
from store.errors import PlugkeepError
from store.model.settings import Settings


def placed(settings: Settings, host: Host) -> Settings:
    """The settings, with what the home now says of its harnesses, or a project's `work_tree`."""
    if settings.project:
        return settings.replace(work_tree=work_tree_of(settings, host))
    with closing(Home(settings, host)) as home:
        look = Registries(home, HomePaths(settings))
        settings = settings.replace(
            profiles=dict(_profiles(look)), settings_files=dict(_settings_files(look))
        )
        return settings.replace(shared_skills=_sharing_skills(settings, home))


def _settings_files(look: Registries) -> Iterator[tuple[str, tuple[str, ...]]]:
    settings = look.paths.settings
    for name in settings.harnesses:
        files = settings.settings_files.get(name)
        with suppress(OSError, PlugkeepError):
            files = tuple(harness(name).settings_files(look))
        if files:
            yield name, files


def _profiles(look: Registries) -> Iterator[tuple[str, str]]:
    settings = look.paths.settings
    for name in settings.harnesses:
        profile = settings.profiles.get(name)
        with suppress(OSError, PlugkeepError):  # unknown is not the default profile
            profile = harness(name).profile(look)
        if profile:
            yield name, profile


def _sharing_skills(settings: Settings, home: Home) -> tuple[str, ...]:
    """The first writes a plugin there. That is the one that needs whole plugins, since the others need only skills."""
    by_folder: dict[str, list[str]] = {}
    harnesses = map(harness, settings.harnesses)
    for each in sorted(harnesses, key=lambda each: (not each.ownership.among_skills, each.name)):
        if each.skills_folder:
            with suppress(OSError):
                folder = home.real_path(each.skills_folder(HomePaths(settings)))
                by_folder.setdefault(folder, []).append(each.name)
    return next((tuple(names) for names in by_folder.values() if len(names) > 1), ())
