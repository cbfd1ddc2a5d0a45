"""Why a plugin, skill or server is as it is, in a few lines, from the log alone."""

import difflib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, get_args

from controller.flag import is_enabled
from controller.history import provenance
from controller.history.drift import present
from controller.history.episodes import Course
from controller.history.moments import event_at, revision_at, stamp
from controller.history.standing import Standing, Word, command, fewest, flag_off, release, standings
from store.bundle import Bundle, Skipped
from store.events import ExperimentSet, Installed, Provisioned
from store.log import EVERYTHING
from store.store import Store
from store.text import printable, some_of


@dataclass
class Explanation:
    kind: str  # plugin, skill, server or agent; "unknown" for a name that the log does not have
    name: str
    plugin: str | None
    state: str  # a standing's word, or: dropped, unmanaged, unknown
    summary: str
    lines: list[str] = field(default_factory=list)
    fixes: list[str] = field(default_factory=list)  # for a shell


def explain(store: Store, agent: str, name: str | None = None, until: int = EVERYTHING) -> dict[str, Any]:
    """With no name, everything that is wrong or keeps going wrong."""
    explainer = _Explainer(store, agent, until)
    found = explainer.name(name) if name else explainer.agent()
    settings = explainer.state.settings
    for each in found:
        each.fixes = list(dict.fromkeys(each.fixes))
        if settings and (settings.imported or explainer.state.forgotten):
            each.fixes = []
            if settings.imported:
                each.lines.append("This agent was imported, and can be mended only on its own machine.")
    return {"agent": agent, "seq": explainer.state.seq, "explanations": list(map(asdict, found))}


class _Explainer:
    def __init__(self, store: Store, agent: str, until: int) -> None:
        self.state = store.agent(agent, until)
        self._store = store
        self._until = until
        self._enabled = is_enabled(store, self.state, until)
        self._table = standings(self.state, self._enabled)
        self._bundles = self.state.bundles
        self._harnesses = self.state.settings.harnesses if self.state.settings else ()
        self._skipped = self.state.revision.skipped if self.state.revision else ()

    def agent(self) -> list[Explanation]:
        agent = self.state.name
        if not self.state.managed:
            summary = f"{agent} {'was forgotten' if self.state.forgotten else 'did not exist yet'}"
            return [Explanation("agent", agent, None, "forgotten", summary)]
        if not self._enabled or not (self._table or self._skipped):
            summary = f"{agent} is to have no plugins"
            return [self._with_causes(Explanation("agent", agent, None, "in sync", summary))]
        found = [self._plugin(name) for name, row in self._table.items() if self._notable(name, row)]
        for bundle in self._bundles.values():
            lacking = (skip for skips in self._omissions(bundle).values() for skip in skips)
            parts = dict.fromkeys((skip.kind, skip.name) for skip in (*bundle.skipped, *lacking))
            found += (self._part(kind, part, bundle, story=False) for kind, part in parts)
        found += (self._unloadable(skip, "") for skip in self._skipped if not skip.name)
        if (seen := self.state.templates_observed) and seen.invalid:
            summary = f"the templates of {agent} have changed, and would now be rejected"
            fixes = [command(self.state, "provision", "start")]
            found.append(Explanation("agent", agent, None, "stale", summary, [seen.invalid], fixes))
        calm = f"every plugin of {agent} is in sync in {', '.join(self._harnesses)}"
        return found or [Explanation("agent", agent, None, "in sync", calm, [some_of(list(self._table), 20)])]

    def name(self, name: str) -> list[Explanation]:
        """A name may be that of several things at once."""
        found = [self._plugin(name)] if name in self._table or name in self.state.trail.staged else []
        owner, _, part = name.removeprefix("plugin:").rpartition(":")
        for bundle in self._bundles.values():
            if owner in ("", bundle.name):
                parts = self._parts(bundle, part)
                found += (self._part(kind, own, bundle, story=bundle.name != name) for kind, own in parts)
        if all(each.kind == "plugin" for each in found):
            found += self._departed(part, owner, story=not found)
        if not found:
            found += (self._unloadable(skip, name) for skip in self._skipped if f'/{name}"' in skip.reason)
        return found or [self._unmanaged(name) or self._unknown(name)]

    def _notable(self, plugin: str, row: dict[str, Standing]) -> bool:
        return any(
            standing.state != "in sync"
            or (
                len(self.state.trail.turns_of(harness, plugin)) > 3
                and Course(self._store, self.state, harness, plugin).recurrence()
            )
            for harness, standing in row.items()
        )

    def _plugin(self, name: str) -> Explanation:
        agent, row = self.state.name, self._table.get(name, {})
        seq, bundle = self.state.trail.staged.get(name), self._bundles.get(name)
        told = Explanation("plugin", name, name, _worst(row), f"plugin {name} is {_across(row)}")
        if bundle and seq:
            told.lines += provenance.arrival(self._store, agent, bundle, seq)
        elif seq:
            told.lines += provenance.departure(
                self._store, provenance.before(self._store, agent, seq)[name], seq
            )
        if not row:
            told.summary = f"plugin {name} is no longer wanted"
        if bundle and not self._enabled:
            told.lines += self._flag_change()
        reasons = defaultdict(list)
        for harness, standing in row.items():
            if standing.reason:
                reasons[standing.reason].append(harness)
        for harness in self._harnesses:
            told.lines += (f"{harness}: {line}." for line in self._course(harness, name, row.get(harness)))
        told.lines += (f"Now, in {', '.join(where)}: {reason}." for reason, where in reasons.items())
        told.fixes += fewest([standing.fix for standing in row.values() if standing.fix])
        if bundle:
            told.lines += (f"Its {_label(skip)} is skipped: {skip.reason}." for skip in bundle.skipped)
            told.lines += (
                f"{harness}: its {_label(skip)} is skipped: {skip.reason}."
                for harness, skips in self._omissions(bundle).items()
                for skip in skips
            )
        elif seq and not row:
            self._offer_return(told, seq)
        return told

    def _course(self, harness: str, plugin: str, standing: Standing | None) -> Iterator[str]:
        course = Course(self._store, self.state, harness, plugin)
        word, latest = standing.state if standing else None, course.episodes[-1] if course.episodes else None
        wanted = plugin in self._bundles and self._enabled
        if not wanted and plugin not in self.state.harness(harness).recorded:
            yield from course.removal()
            return
        if latest and (not latest.ending or (word == "in sync" and latest.ending is course.turns[-1])):
            yield from course.tell(latest)
        elif word == "in sync":
            if outcome := course.last_outcome:
                yield f"installed at {stamp(outcome)}"
        else:
            settled = course.turns[-1].seq if course.turns else 0
            since = max(self.state.trail.staged.get(plugin, 0), settled)
            if right := course.last_right(since):
                yield f"last right at {stamp(right)}"
            yield from course.deeds(since, self.state.seq)
        if recurrence := course.recurrence():
            yield recurrence

    def _omissions(self, bundle: Bundle) -> dict[str, tuple[Skipped, ...]]:
        """What each harness left out of its copy."""
        copies = {harness: present(self.state.harness(harness), bundle.name) for harness in self._harnesses}
        return {harness: copy.skipped for harness, copy in copies.items() if copy and copy.skipped}

    def _parts(self, bundle: Bundle, name: str) -> list[tuple[str, str]]:
        """The kind and the bundle's own name of each part that has this name, there or in a harness."""
        found = [part for part in _declared(bundle) if part[1] == name]
        for harness in self._harnesses:
            if copy := present(self.state.harness(harness), bundle.name):
                for kind, names in (("skill", copy.skills), ("server", copy.servers)):
                    found += ((kind, own) for own, given in names.items() if given == name != own)
        return list(dict.fromkeys(found))

    def _part(self, kind: str, name: str, bundle: Bundle, *, story: bool) -> Explanation:
        subject = (
            f"{kind} {name} of plugin {bundle.name}" if name else f"every {kind} of plugin {bundle.name}"
        )
        if invalid := next((skip for skip in bundle.skipped if (skip.kind, skip.name) == (kind, name)), None):
            lines = [
                f"It is invalid: {invalid.reason}.",
                f"Correct it in {provenance.source(bundle.origin)}.",
            ]
            fixes = [self._restaging(bundle)]
            return Explanation(kind, name, bundle.name, "skipped", f"{subject} is skipped", lines, fixes)
        row, lines = dict(self._table.get(bundle.name, {})), []
        for harness in list(row) if self._enabled else ():
            copy = present(self.state.harness(harness), bundle.name)
            if not copy:
                continue
            given = (copy.skills if kind == "skill" else copy.servers).get(name)
            if left_out := next(
                (skip for skip in copy.skipped if (skip.kind, skip.name) == (kind, name)), None
            ):
                row[harness] = Standing("skipped")
                lines.append(f"{harness}: it is left out: {left_out.reason}.")
            elif given and given != name:
                lines.append(f"{harness}: it is installed as {given}, because another plugin has its name.")
            elif not given and copy.digest != bundle.digest:
                lines.append(f"{harness}: the installed version does not have it.")
            else:
                lines += self._remarks(harness, bundle.name, name)
        told = Explanation(kind, name, bundle.name, _worst(row), f"{subject} is {_across(row)}", lines)
        if any(standing.reason for standing in row.values()):
            told.summary = f"{kind} {name} belongs to plugin {bundle.name}, which is "
            told.summary += _across(self._table[bundle.name])
        if story:
            whole = self._plugin(bundle.name)
            told.lines += (line for line in whole.lines if f"its {kind} {name} is skipped" not in line)
            told.fixes += whole.fixes
        return told

    def _remarks(self, harness: str, plugin: str, part: str) -> Iterator[str]:
        """What the harness's own CLI said of a part as it installed it."""
        outcome = Course(self._store, self.state, harness, plugin).last_outcome
        for warning in outcome.event.warnings if outcome and isinstance(outcome.event, Installed) else ():
            if f'"{part}"' in warning:
                yield f"{harness}: {warning.removeprefix(f'agent plugin {plugin}: ')}"

    def _departed(self, name: str, owner: str, *, story: bool) -> Iterator[Explanation]:
        seq = self.state.trail.departed.get(name)
        if not seq:
            return
        for old in provenance.before(self._store, self.state.name, seq).values():
            for kind, _ in (part for part in _declared(old) if part[1] == name and owner in ("", old.name)):
                summary = f"{kind} {name} of plugin {old.name} is no longer wanted"
                told = Explanation(kind, name, old.name, "dropped", summary)
                if old.name in self._bundles:
                    when = provenance.revised(event_at(self._store, seq))
                    told.lines.append(f"It was last in version {release(old)} of its plugin.")
                    told.lines.append(f"That was replaced {when}.")
                    told.lines += (
                        f"{skip.reason}." for skip in self._bundles[old.name].skipped if not skip.name
                    )
                    self._offer_return(told, seq)
                elif story:
                    whole = self._plugin(old.name)
                    told.lines += [f"Its {whole.summary}.", *whole.lines]
                    told.fixes += whole.fixes
                else:
                    continue
                yield told

    def _offer_return(self, told: Explanation, seq: int) -> None:
        if revision := revision_at(self._store, self.state.name, seq - 1):
            told.lines.append(f"If that was a mistake, revision {revision.revision} is the last that had it.")
            told.fixes.append(f"{command(self.state, 'rollback')} --to r{revision.revision}")

    def _unloadable(self, skip: Skipped, name: str) -> Explanation:
        summary = f"plugin {name} is skipped" if name else "a plugin is skipped"
        lines = [f"It is optional and invalid: {skip.reason}."]
        fixes = [command(self.state, "provision", "start")]
        return Explanation("plugin", name, name or None, "skipped", summary, lines, fixes)

    def _unmanaged(self, name: str) -> Explanation | None:
        holders = [
            harness
            for harness in self._harnesses
            if any(
                name in (each, each.partition("@")[0])
                for each in self.state.harness(harness).observed.unmanaged
            )
        ]
        summary = f"plugin {name} is in {', '.join(holders)}, but is not managed"
        lines = ["Someone else installed it, so plugkeep never touches it."]
        return Explanation("plugin", name, name, "unmanaged", summary, lines) if holders else None

    def _unknown(self, name: str) -> Explanation:
        summary = f'{self.state.name} has never had a plugin, skill or server named "{printable(name)}"'
        told = self._with_causes(Explanation("unknown", name, None, "unknown", summary))
        parts = (part for bundle in self._bundles.values() for _, part in _declared(bundle))
        if close := difflib.get_close_matches(name[:200].lower(), {*self._table, *parts}):
            told.lines.append(f"Did you mean {' or '.join(close)}?")
        return told

    def _with_causes(self, told: Explanation) -> Explanation:
        """Add what may keep a name from ever reaching the log."""
        restage = command(self.state, "provision", "start")
        if not self._enabled:
            off = flag_off(self.state, *(() if self._bundles else ("provision",)), "start")
            told.state = "flag off"
            told.lines += self._flag_change() or [f"Plugins are off: {off.reason}."]
            told.fixes += filter(None, [off.fix])
            if self._bundles:
                told.lines.append(f"These stay staged, for when it is on: {some_of(list(self._bundles))}.")
        if not self._bundles and self.state.templates and self._staged_while_off():
            told.state = "flag off"
            told.lines.append("It was provisioned while the experiment was off, so nothing was staged.")
            told.fixes += [restage] * self._enabled
        for skip in self._skipped:
            told.lines.append(f"It may be in an optional plugin that is invalid: {skip.reason}.")
            told.fixes.append(restage)
        for bundle in self._bundles.values():
            for skip in (skip for skip in bundle.skipped if not skip.name and self._enabled):
                told.lines.append(f"It may be in plugin {bundle.name}, which has {skip.reason}.")
                told.fixes.append(self._restaging(bundle))
        if self.state.templates_observed and (moved := self.state.templates_observed.moved):
            told.lines.append(f"It may be in {some_of(list(moved))}, changed in the template after staging.")
            told.fixes.append(restage)
        return told

    def _staged_while_off(self) -> bool:
        logged = self._store.log.last(self.state.name, Provisioned, self._until)
        return logged is not None and not is_enabled(self._store, self.state, logged.seq)

    def _flag_change(self) -> list[str]:
        settings = self.state.settings
        if not settings or settings.scion:
            return []
        logged = self._store.log.last(settings.machine, ExperimentSet, self._until)
        return [f"The experiment was turned off at {stamp(logged)}."] if logged else []

    def _restaging(self, bundle: Bundle) -> str:
        if self.state.revision and bundle in self.state.revision.added:
            return f"plugkeep update {bundle.name} --agent {self.state.name}"
        return command(self.state, "provision", "start")


def _declared(bundle: Bundle) -> list[tuple[str, str]]:
    return [
        *(("skill", skill.name) for skill in bundle.skills),
        *(("server", server) for server in bundle.servers),
        *((skip.kind, skip.name) for skip in bundle.skipped if skip.name),
    ]


def _label(skip: Skipped) -> str:
    return f"{skip.kind} {skip.name}" if skip.name else f"every {skip.kind}"


def _worst(row: dict[str, Standing]) -> str:
    return min((standing.state for standing in row.values()), key=get_args(Word).index, default="dropped")


def _across(row: dict[str, Standing]) -> str:
    """Such as "drifted in codex; in sync in claude, copilot"."""
    words = {"failed": "failing", "flag off": "switched off"}
    groups = {
        word: [harness for harness, cell in row.items() if cell.state == word] for word in get_args(Word)
    }
    return "; ".join(
        f"{words.get(word, word)} in {', '.join(where)}" for word, where in groups.items() if where
    )
