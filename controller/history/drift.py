"""How an agent departs from what it should have, as the plan of a start tells it. No disk access."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from controller.history.causes import Cause, Fault, cause_of, rejection
from controller.history.fixes import edited_files, rejected_source
from reconcilers.plan.outlook import Outlook, outlooks_of
from store.model.state import AgentState, HarnessState
from store.text import some_of

# Each kind, as it reads after "it is" and before its paths.
_WORDS = {
    "missing": "missing",
    "edited": "edited in",
    "mode-changed": "given other permissions on",
    "stray": "joined by the stray",
    "unregistered": "unregistered from",
    "disabled": "disabled in",
    "false-claim": "falsely claimed by",
}


# The needs that are drift by themselves. The others are told by their findings.
_KINDS: dict[str | None, str] = {"changed": "stale", "layout": "stale", "unfinished": "unfinished"}


Place = tuple[str | None, str | None, str, str | None]  # what tells one of an agent's rows from another


class Drift(NamedTuple):
    agent: str
    harness: str | None  # None for a template
    plugin: str | None  # None for a template that would be rejected
    kind: str
    path: str | None  # relative to the home, except for a template's
    cause: Cause

    @property
    def place(self) -> Place:
        return self.harness, self.plugin, self.kind, self.path

    def as_json(self) -> dict[str, Any]:
        """`cause` is there only if it lies in another file or folder than the plugin's own."""
        row = {key: value for key, value in self._asdict().items() if key != "cause"}
        shared = {"kind": self.cause.kind, "path": self.cause.path, "text": self.cause.words}
        return row | ({"cause": shared} if self.cause.path else {})


def drift_of(state: AgentState, enabled: bool, outlooks: Sequence[Outlook] = ()) -> list[Drift]:
    """As the log last saw it. Nothing is expected of an agent that is not managed."""
    if not state.settings or state.forgotten:
        return []
    rows = [
        _in_home(state, outlook, plugin, fault)
        for outlook in outlooks or outlooks_of(state, enabled)
        for plugin, faults in faults_in(outlook).items()
        for fault in faults
    ]
    if enabled and (seen := state.templates_observed):
        rows += (_edit(state, name, path, Cause("source-changed", name)) for name, path in seen.moved.items())
        if seen.invalid:
            rows.append(_edit(state, None, rejected_source(state), rejection(seen.invalid)))
    return rows


def _in_home(state: AgentState, outlook: Outlook, plugin: str, fault: Fault) -> Drift:
    (kind, path), cause = fault, cause_of(state, outlook, plugin, fault)
    at_fault = cause.path if kind == "unreadable" else None
    return Drift(state.name, outlook.harness.name, plugin, kind, at_fault or path, cause)


def _edit(state: AgentState, plugin: str | None, path: str | None, cause: Cause) -> Drift:
    if files := edited_files(state, plugin):
        return Drift(state.name, None, plugin, "manifest-changed", files.paths[0], cause)
    return Drift(state.name, None, plugin, "template-changed", path, cause)


def faults_in(outlook: Outlook) -> dict[str, list[Fault]]:
    """For each plugin that has any. A repair does all that a start does, so its plan has every need."""
    history, seen = outlook.history, outlook.history.observed
    unloaded = (name for name, facts in seen.plugins.items() if "unloaded" in facts.symptoms)
    concerned = {*outlook.repair, *outlook.start, *outlook.wanted.keys() & unloaded}
    faults = {name: list(_faults(outlook, name)) for name in outlook.wanted if name in concerned}
    for name in sorted(concerned - faults.keys()):
        faults[name] = [("pending-removal", _place(history, name))]
    for name, file in seen.false_claims:
        faults.setdefault(name, []).append(("false-claim", file))
    return {name: found for name, found in faults.items() if found}


def in_words(faults: Iterable[Fault]) -> str:
    """Such as "disabled in config.toml; missing a, b"."""
    paths = defaultdict(list)
    for kind, path in faults:
        if path and kind in _WORDS:
            paths[kind].append(path)
    return "; ".join(f"{_WORDS[kind]} {some_of(found, 3)}" for kind, found in paths.items())


def _faults(outlook: Outlook, name: str) -> Iterator[Fault]:
    history, action = outlook.history, outlook.start.get(name)
    copy, facts, place = history.present(name), history.observed.plugins.get(name), _place(history, name)
    if (
        facts and history.installed.get(name, copy) is copy
    ):  # or someone has replaced the copy that they are of
        yield from ((finding.kind, finding.path) for finding in facts.findings)
    if action and (action.cause == "unreadable" or (action.cause == "foreign" and copy)):
        yield action.cause, place
    if facts and "unloaded" in facts.symptoms and copy:
        yield "not-loaded", place
    if not copy:
        yield "missing", place
    elif action and action.need in _KINDS:
        yield _KINDS[action.need], place


def _place(history: HarnessState, plugin: str) -> str | None:
    folders = [folder for each in history.written(plugin) for folder in each.folders]
    run_from = (folder for folder in folders if folder.role != "source")
    return next((folder.path for folder in (*run_from, *folders)), None)
