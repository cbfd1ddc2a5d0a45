"""The lines of a scenario that make something happen. Each is a click command whose callback takes the `Play`."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import click

from controller.agents.revisions import revising
from controller.simulation import authoring, switches, words
from controller.simulation.clis import executables
from controller.simulation.mishaps import STAGES, Crash, Setback
from controller.simulation.muse import FAULTS, InjectedFault
from controller.simulation.play import Play
from controller.simulation.sandbox import AGENT, EFFECTS
from controller.simulation.words import Place
from reconcilers.config import entries
from reconcilers.harnesses import NAMES, harness_name
from store.errors import PlugkeepError
from store.model.bundle import Scope
from store.model.installation import Entry, Installation
from store.store import Store

steps = click.Group()

_from_option = click.option("--from", "source", type=words.relative)


@steps.command()
@click.argument("name", type=words.name)
@click.argument("plugins", nargs=-1, type=words.name)
@click.option("--optional", multiple=True, type=words.name)
@_from_option
def template(
    play: Play, name: str, plugins: tuple[str, ...], optional: tuple[str, ...], source: str | None
) -> None:
    play.template, folder = name, play.sandbox.templates / name
    listed = dict.fromkeys(plugins + optional)
    if source is not None:
        authoring.copy_folder(play.beside, source, folder)
    if source is None or listed:
        authoring.write_template(folder, listed, optional)
    for plugin in listed:
        if not (folder / "plugins" / plugin).exists():
            authoring.write_bundle(folder / "plugins" / plugin, authoring.made_up(plugin, "1.0.0"))


@steps.command()
@click.argument("name", type=words.name)
@click.argument("version", default="1.0.0")
@click.option("--skills", type=words.names)
@click.option("--servers", type=words.names)
@click.option("--invalid-skills", type=words.names, default="")
@click.option("--file", "texts", multiple=True, type=words.file_with_text)
@click.option("--large", is_flag=True)
@_from_option
def bundle(
    play: Play,
    name: str,
    version: str,
    skills: list[str] | None,
    servers: list[str] | None,
    invalid_skills: list[str],
    texts: tuple[tuple[str, str], ...],
    large: bool,
    source: str | None,
) -> None:
    if not play.template:
        raise PlugkeepError("a bundle goes in the template last named, and none has been")
    folder = play.sandbox.templates / play.template / "plugins" / name
    if source is None:
        files = authoring.made_up(name, version, skills, servers, dict(texts))
        files |= {f"skills/{skill}/SKILL.md": "It has no front matter.\n" for skill in invalid_skills}
        authoring.write_bundle(folder, files | (authoring.padding() if large else {}))
    else:
        authoring.copy_folder(play.beside, source, folder)


@steps.command()
@click.argument("templates", nargs=-1, type=words.name)
@click.option("--harness")
@click.option("--skills-dir")
@click.option("--mount")
@click.option("--replace", is_flag=True)
def provision(
    play: Play, templates: tuple[str, ...], replace: bool, failing: bool = False, **settings: str | None
) -> None:
    sandbox = play.sandbox
    if settings["harness"] is None and not sandbox.harnesses():
        settings["harness"] = play.harness
    args = [f"--template={sandbox.templates / name}" for name in templates] + ["--replace"] * replace
    args += [f"--{key.replace('_', '-')}={value}" for key, value in settings.items() if value is not None]
    play.command("provision", AGENT, f"--home={sandbox.home}", *args, failing=failing)


@steps.command()
@click.argument("plugin", type=words.name)
@click.argument("harnesses", nargs=-1, type=harness_name)
@click.option("--off", multiple=True, type=lambda word: word if word == "all" else harness_name(word))
def scope(play: Play, plugin: str, harnesses: tuple[str, ...], off: tuple[str, ...]) -> None:
    # A template's plugin cannot be confined to some harnesses, so it is disabled in the others.
    without = tuple(name for name in NAMES if name in off or name not in (harnesses or NAMES))
    chosen = Scope(enabled=False) if "all" in off else Scope(disabled_in=without)
    play.harnesses()  # there must be an agent
    with Store(play.sandbox.store) as store, revising(store) as changes:
        revision = changes.current(AGENT)
        if plugin not in revision.wanted:
            raise PlugkeepError(f"{plugin} is not provisioned")
        changes.revise(AGENT, "harnesses", scopes=revision.scopes | {plugin: chosen})


# plugkeep's commands that a scenario runs as they are, with those of their options that name no path.
COMMANDS = {
    "experiment": (),
    "start": ("--harness", "--budget", "--strict", "--dry-run"),
    "repair": ("--budget", "--dry-run"),
    "rollback": ("--to", "--budget", "--dry-run"),
    "forget": ("--uninstall", "--dry-run"),
    "gc": ("--keep", "--dry-run"),
    "status": ("--at",),
    "drift": (),
    "explain": (),
    "diff": ("--from", "--to"),
    "log": ("--plugin", "--since"),
    "replay": (),
}


def _pass_on(name: str) -> None:
    def check(word: str) -> str:
        allowed = (*COMMANDS[name], "--json")
        if word.startswith("-") and word.partition("=")[0] not in allowed:
            raise ValueError(f"in a scenario, {name} takes only {', '.join(allowed)}")
        return word

    @steps.command(name, context_settings={"ignore_unknown_options": True})
    @click.argument("args", nargs=-1, type=check)
    def command(play: Play, args: tuple[str, ...], failing: bool = False) -> None:
        agent = () if name in ("experiment", "gc") else (AGENT,)
        play.command(name, *agent, *args, failing=failing)


for _name in COMMANDS:
    _pass_on(_name)


@steps.command(context_settings={"ignore_unknown_options": True})
@click.argument("path", type=words.place)
@click.argument("lines", nargs=-1)
def write(play: Play, path: Place, lines: tuple[str, ...]) -> None:
    for file in play.changing(play.paths(path)):
        authoring.write(file, "".join(f"{line}\n" for line in lines))


@steps.command(context_settings={"ignore_unknown_options": True})
@click.argument("path", type=words.place)
@click.argument("line", default="edited")
def edit(play: Play, path: Place, line: str) -> None:
    for file in _existing(play, path):
        with file.open("a", encoding="utf-8") as text:
            text.write(f"{line}\n")


@steps.command()
@click.argument("path", type=words.place)
def delete(play: Play, path: Place) -> None:
    for file in _existing(play, path):
        authoring.erase(file)


@steps.command()
@click.argument("mode", type=words.mode)
@click.argument("path", type=words.place)
def chmod(play: Play, mode: int, path: Place) -> None:
    for file in _existing(play, path):
        file.chmod(mode)


_FORMATS: dict[str, Literal["toml", "yaml"]] = {".toml": "toml", ".yaml": "yaml"}


@steps.command("set")
@click.argument("path", type=words.place)
@click.argument("keys", nargs=-1, required=True)
@click.argument("text")
def set_(play: Play, path: Place, keys: tuple[str, ...], text: str) -> None:
    for file in play.changing(play.paths(path)):
        entry = Entry(file=file.name, format=_FORMATS.get(file.suffix, "json"), path=keys, value=text)
        switches.edit_registry(file.parent, entry, partial(entries.added, entry=entry))


@steps.command()
@click.argument("path", type=words.place)
def undo(play: Play, path: Place) -> None:
    for file in play.paths(path):
        if file not in play.earlier:
            raise PlugkeepError(f"no step has changed {file}")
        authoring.duplicate(play.earlier[file], file)


@steps.command()
@click.argument("what", nargs=-1, required=True, type=click.Choice(["store", "home"]))
def lose(play: Play, what: tuple[str, ...]) -> None:
    for each in what:
        authoring.erase(getattr(play.sandbox, each))
    play.sandbox.home.mkdir(exist_ok=True)


def _existing(play: Play, place: Place) -> list[Path]:
    paths = play.paths(place)
    for path in paths:
        if not path.exists():
            raise PlugkeepError(f"{path} does not exist")
    return play.changing(paths)


def _switch(change: Callable[[Path, Installation], bool]) -> None:
    @steps.command(change.__name__)
    @click.argument("plugin", type=words.name)
    @click.option("--harness", "chosen", type=harness_name)
    def command(play: Play, plugin: str, chosen: str | None) -> None:
        for harness in play.harnesses(chosen):
            if not change(play.sandbox.home, play.sandbox.installation(harness, plugin)):
                raise PlugkeepError(
                    f"{harness} has no registry entry with which to {change.__name__} {plugin}"
                )


_switch(switches.disable)
_switch(switches.unregister)
_switch(switches.register)


@steps.command()
@click.argument("seconds", metavar="DURATION", type=words.duration)
def advance(play: Play, seconds: float) -> None:
    play.sandbox.wait(seconds)


class _Version(NamedTuple):
    number: str
    packaged: bool


_Behaviour = InjectedFault | _Version | float | bool


def _behaviour(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> _Behaviour:
    """A fault, a version, the seconds that a call takes, or whether the CLI is there and well."""
    match given:
        case ["version", number] | ["version", number, "packaged"] if re.fullmatch(words.CLI_VERSION, number):
            return _Version(number, "packaged" in given)
        case ["slow", duration]:
            return click.types.convert_type(words.duration)(duration)  # type: ignore[no-any-return]
        case ["ok" | "missing" as state]:
            return state == "ok"
        case [kind] if kind in FAULTS:
            return InjectedFault(kind)
        case [kind, "install" | "remove" | "enable" | "approve" as command, *plugin] if (
            kind in FAULTS and len(plugin) < 2
        ):
            return InjectedFault(kind, command, *plugin)
    raise click.UsageError(
        f"after the CLI's name, say version X.Y.Z, slow DURATION, missing, ok, or one of {', '.join(FAULTS)} "
        "with perhaps a command (install, remove, enable, approve) and a plugin"
    )


@steps.command()
@click.argument("name", metavar="CLI", type=click.Choice(executables()))
@click.argument("behaviour", nargs=-1, callback=_behaviour)
def cli(play: Play, name: str, behaviour: _Behaviour) -> None:
    program = play.sandbox.clis[name]
    match behaviour:
        case True:
            program.reset()
        case False:
            program.path.unlink(missing_ok=True)
        case InjectedFault():
            program.faults.append(behaviour)
        case _Version():
            program.set_version(behaviour.number, packaged=behaviour.packaged)
        case float():
            program.seconds = behaviour


def _moment(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> Crash | None:
    match given:
        case ["anywhere"]:
            return None
        case ["at", number] if re.fullmatch("[1-9][0-9]{0,8}", number):
            return Crash(int(number))
        case ["at", operation, *text] if operation in EFFECTS and len(text) < 2:
            return Crash(1, operation, "".join(text))
        case ["after", stage, harness] if stage in STAGES:
            return Crash(after=(stage, harness_name(harness)))
    raise click.UsageError(
        "say `crash anywhere`, `crash after intent|outcome HARNESS`, `crash at NUMBER` or "
        f"`crash at EFFECT [TEXT]`; the effects are {', '.join(EFFECTS)}"
    )


@steps.command()
@click.argument("moment", nargs=-1, callback=_moment)
def crash(play: Play, moment: Crash | None) -> None:
    play.crash = moment or Crash(play.anywhere)


@steps.command()
@click.argument("plugin", type=words.name)
@click.option("--harness", type=harness_name)
def fail(play: Play, plugin: str, harness: str | None) -> None:
    play.setbacks.append(Setback(plugin, harness, fails=True))


@steps.command()
@click.argument("plugin", required=False, type=words.name)
@click.option("--harness", type=harness_name)
def overrun(play: Play, plugin: str | None, harness: str | None) -> None:
    play.setbacks.append(Setback(plugin, harness))
