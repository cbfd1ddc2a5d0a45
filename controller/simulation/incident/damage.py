"""What was done to a home, worked out from what was seen there, and done again in the simulated one.

The log's facts and the simulation's are read by the same code, so only the difference needs steps.
"""

import posixpath
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

from controller.agents import reconcile
from controller.simulation.incident.aliases import Aliases
from controller.simulation.incident.episodes import Holdings
from controller.simulation.incident.script import Script
from controller.simulation.sandbox import AGENT, main_folder
from reconcilers.fs.host import Host
from reconcilers.harnesses import harness
from reconcilers.plan.desired import Desired
from store.errors import PlugkeepError
from store.model.installation import Installation
from store.model.observation import FileFacts, FolderFacts, PluginFacts
from store.model.state import AgentState
from store.store import Store
from store.tree import digest

Words = tuple[str, ...]

# In the order in which to do them. A broken registry comes last, since no entry in it can be changed afterwards.
_KINDS = (
    *("missing", "replaced", "occupied", "edited", "broken", "marker", "added", "mode-changed", "data"),
    *("disabled", "unregistered", "server", "skill", "namesake", "unreadable"),
)
_LOOKS = 4  # one change can hide another, as a broken registry hides its entries
_ALIKE = 5  # of a folder's files that were seen in the same state, only so many are told
_MARKERS = {"edited": '{"edited": true}', "renamed": '{"name": "theirs"}'}


class UserChange(NamedTuple):
    kind: str
    plugin: str = ""
    role: str = ""  # of the plugin's folder that it is in
    path: str = ""  # in that folder; or a name, or the state of a marker


_Thing = TypeVar("_Thing", UserChange, FileFacts)


def user_changes(holdings: Holdings, *, abridged: bool = True) -> Iterator[UserChange]:
    names = holdings.observed.names
    yield from (UserChange("server", path=name) for name in (names.servers if names else ()))
    yield from (UserChange("skill", path=name) for name in (names.skills if names else ()))
    for plugin, facts in holdings.observed.plugins.items():
        if facts.error:
            yield UserChange("unreadable", plugin)
        if facts.namesakes:
            yield UserChange("namesake", plugin)
        found = [change for folder in facts.folders for change in _in_folder(plugin, folder, abridged)]
        told = {(folder.role, file.path) for folder in facts.folders for file in folder.files}
        if plugin not in holdings.unfinished:  # or the findings may be a crash's doing
            seen = _findings(plugin, facts, holdings.written.get(plugin, ()))
            for change in _few(seen, lambda change: (change.kind, change.role)) if abridged else seen:
                if change.kind != "edited" or (change.role, change.path) not in told:
                    yield change
        yield from found


def _findings(plugin: str, facts: PluginFacts, written: Sequence[Installation]) -> Iterator[UserChange]:
    folders = [(each.role, posixpath.join(each.path, each.inner, "")) for w in written for each in w.folders]
    for kind, path in ((each.kind, each.path) for each in facts.findings if each.kind != "stray"):
        inside = [(role, path[len(top) :]) for role, top in folders if f"{path}/".startswith(top)]
        if kind in ("disabled", "unregistered"):
            yield UserChange(kind, plugin)
        elif inside:
            yield UserChange(kind, plugin, *inside[0])
        else:
            yield UserChange("data", plugin)


def _in_folder(plugin: str, folder: FolderFacts, abridged: bool) -> Iterator[UserChange]:
    if folder.occupant == "other":
        yield UserChange("replaced", plugin, folder.role)
    elif folder.written == "no":
        yield UserChange("occupied", plugin, folder.role)
    elif folder.written == "known":  # or nothing tells the user's files from the plugin's
        if folder.marker in ("edited", "renamed"):
            yield UserChange("marker", plugin, folder.role, folder.marker)
        few = _few(folder.files, lambda file: file.replace(path=""))
        for file in few if abridged else folder.files:
            kind = "added" if not file.written else "edited" if file.loads else "broken"
            yield UserChange(kind, plugin, folder.role, file.path)
        yield from (UserChange("added", plugin, folder.role, path) for path in folder.intruders)


def _few(things: Iterable[_Thing], likeness: Callable[[_Thing], Hashable]) -> Iterator[_Thing]:
    """More of a kind would change no decision, unless one is a manifest."""
    counts = Counter[Hashable]()
    for thing in things:
        counts[likeness(thing)] += 1
        if counts[likeness(thing)] <= _ALIKE or thing.path.endswith(("plugin.json", "mcp.json")):
            yield thing


def bundle_path(role: str, path: str) -> str:
    """Where the bundle has what a copy has at `path`."""
    return f"skills/{path}" if role == "skills" and path and not path.startswith("skills/") else path


class Damage:
    """The user of the simulated home."""

    def __init__(self, script: Script, aliases: Aliases) -> None:
        self._script, self._aliases = script, aliases
        self._undoing: dict[tuple[str, UserChange], Words] = {}
        self._places: dict[
            tuple[str, str, str, str], UserChange
        ] = {}  # from the log's terms to the scenario's
        self._marks: dict[
            tuple[str, str, str, str], str
        ] = {}  # the text that each file of the user's was given

    def mark(self, name: str, plugin: str, role: str, path: str) -> str | None:
        """What a file that the log names has been given to hold, in harness `name`."""
        change = self._places.get((name, plugin, role, path))
        return self._marks.get((name, change.plugin, change.role, change.path)) if change else None

    def catch_up(self, homes: Mapping[str, Holdings]) -> tuple[AgentState, set[tuple[str, str]]]:
        """Make these harnesses look as the log saw them. Gives the agent, and each harness and plugin touched."""
        sandbox, tried = self._script.play.sandbox, set[tuple[str, UserChange]]()
        for _ in range(_LOOKS):
            written, done = len(self._script.lines), set[Words]()
            with Store(sandbox.store, "dry_run") as store:
                state = reconcile.observe(store, AGENT, Host(env=sandbox.env))
                for name, logged in homes.items():
                    for change in self._lacking(name, logged, state):
                        if (name, change) not in tried:
                            tried.add((name, change))
                            self._do(
                                name, change, _installations(store, state, name, change.plugin), logged, done
                            )
            if len(self._script.lines) == written:
                break
        return state, {(name, change.plugin) for name, change in tried}

    def _lacking(self, name: str, logged: Holdings, state: AgentState) -> list[UserChange]:
        """The changes that are still to be done, once those that the user took back have been undone."""
        there = dict.fromkeys(user_changes(Holdings.of(state.harness(name)), abridged=False))
        wanted = {self._aliased(change, name, state): change for change in user_changes(logged)}
        self._places |= {(name, real.plugin, real.role, real.path): change for change, real in wanted.items()}
        unseen = {change.plugin for change in (*wanted, *there) if change.kind == "unreadable"}
        for change in sorted(there, key=lambda change: -_KINDS.index(change.kind)):
            is_known = change.kind == "unreadable" or change.plugin not in unseen
            if change not in wanted and is_known and (words := self._undoing.pop((name, change), None)):
                self._undoing = {key: each for key, each in self._undoing.items() if each != words}
                self._script.step(*words)
                if change.kind == "unreadable":
                    return []  # what it hid is seen at the next look
        return sorted(
            (change for change in wanted if change not in there), key=lambda change: _KINDS.index(change.kind)
        )

    def _do(
        self,
        name: str,
        change: UserChange,
        copies: Sequence[Installation],
        logged: Holdings,
        done: set[Words],
    ) -> None:
        steps = list(self._steps(name, change, copies, logged))
        if not steps:
            self._script.gap(" ".join(filter(None, (change.plugin, change.kind, change.path, "in", name))))
        elif all(words in done or self._script.step(*words) for words in steps):
            done.update(steps)
            verb, *rest = steps[-1]
            is_switch = verb in ("disable", "unregister")
            self._undoing[name, change] = (
                ("register", *rest) if is_switch else ("undo", rest[verb == "chmod"])
            )

    def _steps(
        self, name: str, change: UserChange, copies: Sequence[Installation], logged: Holdings
    ) -> Iterator[Words]:
        entries = [entry for copy in copies for entry in copy.entries if entry.format != "text"]
        match change.kind:
            case "disabled" | "unregistered":
                verb = "disable" if change.kind == "disabled" else "unregister"
                yield verb, change.plugin, *self._script.naming(name)
            case "data":
                yield from [("delete", f"~/{copy.data}") for copy in copies if copy.data][:1]
            case "skill":
                front_matter = ("---", f"name: {change.path}", "description: Theirs.", "---")
                yield "write", f"~/.agents/skills/{change.path}/SKILL.md", *front_matter
            case "server":
                for entry in [each for each in entries if each.renamable][:1]:
                    yield "set", f"~/{entry.file}", *entry.path[:-1], change.path, "command", "theirs"
            case "namesake":
                for entry in [each for each in entries if each.mark is not None and each.kind == "key"][:1]:
                    yield "set", f"~/{entry.file}", *entry.path, *(entry.mark or ()), "theirs"
            case "unreadable":
                errors = " ".join(facts.error or "" for facts in logged.observed.plugins.values())
                files = [each.file for each in entries if f"/{posixpath.basename(each.file)}" in errors]
                files.sort(key=lambda file: file not in errors)
                yield from (("write", f"~/{file}", "{ broken") for file in files[:1])
            case _:
                if top := self._top(name, change, copies):
                    yield from self._in_folder(name, change, top)

    def _in_folder(self, name: str, change: UserChange, top: str) -> Iterator[Words]:
        place = (top + change.path).rstrip("/")
        key = name, change.plugin, change.role, change.path
        mark = f"(edit {self._aliases.number('edit', len(self._script.lines))})"
        match change.kind:
            case "missing":
                yield "delete", place
            case "mode-changed":
                yield "chmod", "700", place
            case "replaced":
                if self._script.exists(place):
                    yield "delete", place
                yield "write", place, "theirs"
            case "occupied":
                yield "write", f"{top}theirs", "theirs"
            case "marker":
                yield "write", f"{top}{harness(name).ownership.marker}", _MARKERS[change.path]
            case "edited" if change.path.endswith(".json"):
                yield "edit", place, ""  # any other line would break it
            case "broken" if change.path.endswith(".json"):
                self._marks[key] = mark
                yield "edit", place, mark
            case _:
                self._marks[key] = mark
                yield "edit" if change.kind == "edited" else "write", place, mark

    def _top(self, name: str, change: UserChange, copies: Sequence[Installation]) -> str | None:
        """The folder that a change is in, as a step begins a path there."""
        for copy in copies:
            for folder in (each for each in copy.folders if each.role == change.role):
                path = posixpath.join("~", folder.path, "" if change.kind == "occupied" else folder.inner, "")
                short = f"{change.plugin}{f'@{name}' * bool(self._script.naming(name))}:"
                return short if folder == main_folder(copy) and self._script.is_same(short, path) else path
        return None

    def _aliased(self, change: UserChange, name: str, state: AgentState) -> UserChange:
        plugin, aliases = change.plugin and self._aliases.plugin(change.plugin), self._aliases
        if change.kind in ("server", "skill"):
            return change._replace(path=aliases.part(change.kind, change.path))
        policy = harness(name).ownership
        if change.kind == "marker" or change.path in (policy.marker, policy.witness, *policy.intruders):
            return change._replace(plugin=plugin)
        in_bundle = bundle_path(change.role, change.path)
        path = aliases.path(change.plugin, in_bundle)
        if in_bundle != change.path:
            path = path.removeprefix("skills/")
        if not aliases.is_in_a_bundle(change.plugin, in_bundle):
            # A file that a harness's description generates has the same name in every home, but for its server's.
            generated = change._replace(plugin=plugin, path=aliases.with_servers(change.path))
            top = self._top(name, generated, state.harness(name).written(plugin))
            if (name, generated) in self._undoing or (top and self._script.exists(top + generated.path)):
                return generated
        return change._replace(plugin=plugin, path=path)


def _installations(store: Store, state: AgentState, name: str, plugin: str) -> list[Installation]:
    """What the simulated harness has of a plugin, or with none named of each, and what it is to get."""
    desired = Desired.of(state, harness(name), None)
    copies = []
    for each in [plugin] if plugin else desired.bundles:
        copies += state.harness(name).written(each)
        with suppress(KeyError, PlugkeepError):
            copies.append(desired.render(each, store.files, digest).installation)
    return copies
