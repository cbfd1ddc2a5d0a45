"""An agent's settings, from what it had and what the user now gives."""

import os
import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from controller.agents.authority import authority_of
from controller.agents.environment import harnesses_found, moved_folders, own_home
from reconcilers.fs.host import Host
from reconcilers.harnesses import NAMES
from store.errors import PlugkeepError, UsageError
from store.model.bundle import Support
from store.model.settings import Settings
from store.store import Store
from store.text import printable

AGENT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@-]{0,127}")


class Options(NamedTuple):
    """An option that is not given keeps its current value."""

    home: Path | None = None
    harnesses: tuple[str, ...] = ()
    mount: str | None = None  # "" clears it
    skills_dir: str | None = None  # likewise
    harness_config: Path | None = None
    sync: Literal["start", "live"] | None = None
    defaults: bool = False  # a new agent gets the user's home, and the harnesses that are found
    for_plugin: bool = (
        False  # `harnesses` are for one plugin: they are added to the agent's, not replacing them
    )

    def named_harnesses(self) -> tuple[str, ...]:
        return self.harnesses or ((_support(self.harness_config).harness,) if self.harness_config else ())


def configure(name: str, old: Settings | None, options: Options, host: Host) -> Settings:
    if not old and not AGENT_NAME.fullmatch(name):
        raise UsageError(
            f'"{printable(name)}" cannot name an agent; use letters, digits, ".", "_", "@" and "-"'
        )
    support = _support(options.harness_config) if options.harness_config else None
    named = options.named_harnesses()
    if support and support.harness not in named:
        raise UsageError(
            f'harness-config "{support.name}" is for {support.harness}, which --harness leaves out'
        )
    harnesses, by_request = _harnesses(old, named, options)
    home = _home(name, old, options, host)
    mount = _mount(old.mount if old and options.mount is None else options.mount)
    own = old.own if old and (home, mount) == (old.home, old.mount) else not mount and home == own_home(host)
    owner = authority_of(old).owner
    if old and owner and (support or (home, mount, harnesses) != (old.home, old.mount, old.harnesses)):
        raise UsageError(f"{name} is {owner}'s agent, so {owner} chooses its home and its harness")
    if old and old.project and (home, mount) != (old.home, old.mount):
        raise UsageError(f"{name} is the project in {old.project}, so its home is your own")
    harnesses = harnesses or _default_harnesses(name, options, host)
    skills_dir = options.skills_dir
    if skills_dir is None:
        configured = support.skills_dir if support and support.harness == "claude" else None
        skills_dir = configured or (old.skills_dir if old else None)
    # The variables describe the user's own home, and say nothing about any other.
    moved = (
        moved_folders(host, harnesses) if own and home == own_home(host) else old.moved if old and own else {}
    )
    for path in (home, mount or "", skills_dir or "", *moved.values()):
        if printable(path) != path:
            raise PlugkeepError(
                f"{printable(path)}: a harness's config cannot hold this path; "
                "it has a control character or is not UTF-8"
            )
    return (old or Settings(home=home, harnesses=harnesses)).replace(
        home=home,
        harnesses=harnesses,
        by_request=by_request,
        mount=mount,
        own=own,
        moved=moved,
        skills_dir=inside_home(skills_dir, mount or home) if skills_dir else None,
        support=support or (old.support if old else None),
        sync=options.sync or (old.sync if old else "start"),
    )


def with_usual_harnesses(store: Store, name: str, options: Options, host: Host) -> Options:
    """For a command that installs into all of an agent's harnesses.

    An agent that has only ever had `add --harness` now gets those that it would have got as a new one.
    """
    settings = store.settings(name)
    if not settings or set(settings.harnesses) - set(settings.by_request) or options.named_harnesses():
        return options
    sharing = [each for each in store.managed().values() if each.shares_home_with(settings)]
    found = harnesses_found(host) if options.defaults and settings.own and len(sharing) == 1 else ()
    return options._replace(harnesses=tuple(dict.fromkeys(settings.harnesses + found)), for_plugin=False)


def require_managed(name: str, settings: Settings, harnesses: Sequence[str]) -> None:
    if others := [harness for harness in harnesses if harness not in settings.harnesses]:
        raise PlugkeepError(
            f"{name} does not manage {', '.join(others)}; it has {', '.join(settings.harnesses)}"
        )


def require_unshared(agents: Mapping[str, Settings]) -> None:
    """Two agents would undo each other's work in one harness of one home."""
    holders: dict[tuple[str, str, str], str] = {}
    for name, settings in agents.items():
        for harness in () if settings.imported else settings.harnesses:
            if (other := holders.setdefault((settings.home, settings.project_key, harness), name)) != name:
                raise PlugkeepError(
                    f"agents {other} and {name} would share {harness} in {settings.home}; "
                    "give one another home or harness, or `plugkeep forget` it"
                )


def _support(folder: Path) -> Support:
    from controller.bundles.harness_configs import load_support  # only for --harness-config

    support = load_support(folder)
    if support.harness not in NAMES:
        raise PlugkeepError(
            f'harness-config "{support.name}" is for "{printable(support.harness)}"; plugkeep knows {", ".join(NAMES)}'
        )
    return support


def _harnesses(
    old: Settings | None, named: tuple[str, ...], options: Options
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The agent's harnesses, and the subset that gets only the plugins that name it."""
    if named and not options.for_plugin:
        return named, ()
    had, by_request = (old.harnesses, old.by_request) if old else ((), ())
    gained = tuple(harness for harness in named if harness not in had)
    return had + gained, by_request + gained


def _home(name: str, old: Settings | None, options: Options, host: Host) -> str:
    if options.home:
        home = os.path.realpath(options.home.expanduser())
        if os.path.exists(home) and not os.path.isdir(home):
            raise PlugkeepError(f"--home {printable(home)} is not a folder")
        if old and options.for_plugin and home != old.home:
            raise UsageError(
                f"{name} has its home in {old.home}; for another home name another --agent, "
                f"or move {name} with `plugkeep provision {name} --home {shlex.quote(printable(home))}`"
            )
        return home
    if not old and not options.defaults:
        raise UsageError(f"{name} is a new agent: give its --home")
    return old.home if old else own_home(host)


def _default_harnesses(name: str, options: Options, host: Host) -> tuple[str, ...]:
    if not options.defaults:
        raise UsageError(f"{name} is a new agent: give its --harness")
    if found := harnesses_found(host):
        return found
    raise PlugkeepError(
        f"no harness was found on PATH or in your home; name some with --harness ({', '.join(NAMES)})"
    )


def _mount(mount: str | None) -> str | None:
    if mount and not mount.startswith("/"):
        raise UsageError("--mount is the absolute path at which the agent sees its home, such as /home/scion")
    return posixpath.normpath(mount) if mount else None


def inside_home(path: str, mount: str) -> str:
    relative = posixpath.normpath(path.removeprefix("~/").removeprefix(f"{mount}/"))
    if relative.startswith("/") or relative.split("/")[0] in (".", ".."):
        raise UsageError(f'the skills dir "{path}" must be inside the home, such as .claude/skills')
    return relative
