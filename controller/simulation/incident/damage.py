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
_LOOKS = 4  # one deed can hide another, as a broken registry hides its entries
_ALIKE = 5  # of a folder's files that were seen in the same state, only so many are told
_MARKERS = {"edited": '{"edited": true}', "renamed": '{"name": "theirs"}'}


class Deed(NamedTuple):
    kind: str
    plugin: str = ""
    role: str = ""  # of the plugin's folder that it is in
    path: str = ""  # in that folder; or a name, or the state of a marker


_Thing = TypeVar("_Thing", Deed, FileFacts)


def deeds(holdings: Holdings, *, abridged: bool = True) -> Iterator[Deed]:
    names = holdings.observed.names
    yield from (Deed("server", path=name) for name in (names.servers if names else ()))
    yield from (Deed("skill", path=name) for name in (names.skills if names else ()))
    for plugin, facts in holdings.observed.plugins.items():
        if facts.error:
            yield Deed("unreadable", plugin)
        if facts.namesakes:
            yield Deed("namesake", plugin)
        found = [deed for folder in facts.folders for deed in _in_folder(plugin, folder, abridged)]
        told = {(folder.role, file.path) for folder in facts.folders for file in folder.files}
        if plugin not in holdings.unfinished:  # or the findings may be a crash's doing
            seen = _findings(plugin, facts, holdings.written.get(plugin, ()))
            for deed in _few(seen, lambda deed: (deed.kind, deed.role)) if abridged else seen:
                if deed.kind != "edited" or (deed.role, deed.path) not in told:
                    yield deed
        yield from found


def _findings(plugin: str, facts: PluginFacts, written: Sequence[Installation]) -> Iterator[Deed]:
    folders = [(each.role, posixpath.join(each.path, each.inner, "")) for w in written for each in w.folders]
    for kind, path in ((each.kind, each.path) for each in facts.findings if each.kind != "stray"):
        inside = [(role, path[len(top) :]) for role, top in folders if f"{path}/".startswith(top)]
        if kind in ("disabled", "unregistered"):
            yield Deed(kind, plugin)
        elif inside:
            yield Deed(kind, plugin, *inside[0])
        else:
            yield Deed("data", plugin)


def _in_folder(plugin: str, folder: FolderFacts, abridged: bool) -> Iterator[Deed]:
    if folder.occupant == "other":
        yield Deed("replaced", plugin, folder.role)
    elif folder.written == "no":
        yield Deed("occupied", plugin, folder.role)
    elif folder.written == "known":  # or nothing tells the user's files from the plugin's
        if folder.marker in ("edited", "renamed"):
            yield Deed("marker", plugin, folder.role, folder.marker)
        few = _few(folder.files, lambda file: file.replace(path=""))
        for file in few if abridged else folder.files:
            kind = "added" if not file.written else "edited" if file.loads else "broken"
            yield Deed(kind, plugin, folder.role, file.path)
        yield from (Deed("added", plugin, folder.role, path) for path in folder.intruders)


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
        self._undoing: dict[tuple[str, Deed], Words] = {}
        self._places: dict[tuple[str, str, str, str], Deed] = {}  # from the log's terms to the scenario's
        self._marks: dict[
            tuple[str, str, str, str], str
        ] = {}  # the text that each file of the user's was given

    def mark(self, name: str, plugin: str, role: str, path: str) -> str | None:
        """What a file that the log names has been given to hold, in harness `name`."""
        deed = self._places.get((name, plugin, role, path))
        return self._marks.get((name, deed.plugin, deed.role, deed.path)) if deed else None

    def catch_up(self, homes: Mapping[str, Holdings]) -> tuple[AgentState, set[tuple[str, str]]]:
        """Make these harnesses look as the log saw them. Gives the agent, and each harness and plugin touched."""
        sandbox, tried = self._script.play.sandbox, set[tuple[str, Deed]]()
        for _ in range(_LOOKS):
            written, done = len(self._script.lines), set[Words]()
            with Store(sandbox.store, "dry_run") as store:
                state = reconcile.observe(store, AGENT, Host(env=sandbox.env))
                for name, logged in homes.items():
                    for deed in self._lacking(name, logged, state):
                        if (name, deed) not in tried:
                            tried.add((name, deed))
                            self._do(
                                name, deed, _installations(store, state, name, deed.plugin), logged, done
                            )
            if len(self._script.lines) == written:
                break
        return state, {(name, deed.plugin) for name, deed in tried}

    def _lacking(self, name: str, logged: Holdings, state: AgentState) -> list[Deed]:
        """The deeds that are still to be done, once those that the user took back have been undone."""
        there = dict.fromkeys(deeds(Holdings.of(state.harness(name)), abridged=False))
        wanted = {self._aliased(deed, name, state): deed for deed in deeds(logged)}
        self._places |= {(name, real.plugin, real.role, real.path): deed for deed, real in wanted.items()}
        unseen = {deed.plugin for deed in (*wanted, *there) if deed.kind == "unreadable"}
        for deed in sorted(there, key=lambda deed: -_KINDS.index(deed.kind)):
            is_known = deed.kind == "unreadable" or deed.plugin not in unseen
            if deed not in wanted and is_known and (words := self._undoing.pop((name, deed), None)):
                self._undoing = {key: each for key, each in self._undoing.items() if each != words}
                self._script.step(*words)
                if deed.kind == "unreadable":
                    return []  # what it hid is seen at the next look
        return sorted(
            (deed for deed in wanted if deed not in there), key=lambda deed: _KINDS.index(deed.kind)
        )

    def _do(
        self, name: str, deed: Deed, copies: Sequence[Installation], logged: Holdings, done: set[Words]
    ) -> None:
        steps = list(self._steps(name, deed, copies, logged))
        if not steps:
            self._script.gap(" ".join(filter(None, (deed.plugin, deed.kind, deed.path, "in", name))))
        elif all(words in done or self._script.step(*words) for words in steps):
            done.update(steps)
            verb, *rest = steps[-1]
            is_switch = verb in ("disable", "unregister")
            self._undoing[name, deed] = ("register", *rest) if is_switch else ("undo", rest[verb == "chmod"])

    def _steps(
        self, name: str, deed: Deed, copies: Sequence[Installation], logged: Holdings
    ) -> Iterator[Words]:
        entries = [entry for copy in copies for entry in copy.entries if entry.format != "text"]
        match deed.kind:
            case "disabled" | "unregistered":
                verb = "disable" if deed.kind == "disabled" else "unregister"
                yield verb, deed.plugin, *self._script.naming(name)
            case "data":
                yield from [("delete", f"~/{copy.data}") for copy in copies if copy.data][:1]
            case "skill":
                front_matter = ("---", f"name: {deed.path}", "description: Theirs.", "---")
                yield "write", f"~/.agents/skills/{deed.path}/SKILL.md", *front_matter
            case "server":
                for entry in [each for each in entries if each.renamable][:1]:
                    yield "set", f"~/{entry.file}", *entry.path[:-1], deed.path, "command", "theirs"
            case "namesake":
                for entry in [each for each in entries if each.mark is not None and each.kind == "key"][:1]:
                    yield "set", f"~/{entry.file}", *entry.path, *(entry.mark or ()), "theirs"
            case "unreadable":
                errors = " ".join(facts.error or "" for facts in logged.observed.plugins.values())
                files = [each.file for each in entries if f"/{posixpath.basename(each.file)}" in errors]
                files.sort(key=lambda file: file not in errors)
                yield from (("write", f"~/{file}", "{ broken") for file in files[:1])
            case _:
                if top := self._top(name, deed, copies):
                    yield from self._in_folder(name, deed, top)

    def _in_folder(self, name: str, deed: Deed, top: str) -> Iterator[Words]:
        place = (top + deed.path).rstrip("/")
        key = name, deed.plugin, deed.role, deed.path
        mark = f"(edit {self._aliases.number('edit', len(self._script.lines))})"
        match deed.kind:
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
                yield "write", f"{top}{harness(name).ownership.marker}", _MARKERS[deed.path]
            case "edited" if deed.path.endswith(".json"):
                yield "edit", place, ""  # any other line would break it
            case "broken" if deed.path.endswith(".json"):
                self._marks[key] = mark
                yield "edit", place, mark
            case _:
                self._marks[key] = mark
                yield "edit" if deed.kind == "edited" else "write", place, mark

    def _top(self, name: str, deed: Deed, copies: Sequence[Installation]) -> str | None:
        """The folder that a deed is in, as a step begins a path there."""
        for copy in copies:
            for folder in (each for each in copy.folders if each.role == deed.role):
                path = posixpath.join("~", folder.path, "" if deed.kind == "occupied" else folder.inner, "")
                short = f"{deed.plugin}{f'@{name}' * bool(self._script.naming(name))}:"
                return short if folder == main_folder(copy) and self._script.is_same(short, path) else path
        return None

    def _aliased(self, deed: Deed, name: str, state: AgentState) -> Deed:
        plugin, aliases = deed.plugin and self._aliases.plugin(deed.plugin), self._aliases
        if deed.kind in ("server", "skill"):
            return deed._replace(path=aliases.part(deed.kind, deed.path))
        policy = harness(name).ownership
        if deed.kind == "marker" or deed.path in (policy.marker, policy.witness, *policy.intruders):
            return deed._replace(plugin=plugin)
        in_bundle = bundle_path(deed.role, deed.path)
        path = aliases.path(deed.plugin, in_bundle)
        if in_bundle != deed.path:
            path = path.removeprefix("skills/")
        if not aliases.is_in_a_bundle(deed.plugin, in_bundle):
            # A file that a harness's description generates has the same name in every home, but for its server's.
            generated = deed._replace(plugin=plugin, path=aliases.with_servers(deed.path))
            top = self._top(name, generated, state.harness(name).written(plugin))
            if (name, generated) in self._undoing or (top and self._script.exists(top + generated.path)):
                return generated
        return deed._replace(plugin=plugin, path=path)


def _installations(store: Store, state: AgentState, name: str, plugin: str) -> list[Installation]:
    """What the simulated harness has of a plugin, or with none named of each, and what it is to get."""
    desired = Desired.of(state, harness(name), None)
    copies = []
    for each in [plugin] if plugin else desired.bundles:
        copies += state.harness(name).written(each)
        with suppress(KeyError, PlugkeepError):
            copies.append(desired.render(each, store.files, digest).installation)
    return copies
