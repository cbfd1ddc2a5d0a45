"""Each plugin's state in one word, with the reason and the fix. No disk access."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

from controller.agents.authority import authority_of
from controller.history import fixes
from controller.history.causes import Cause, Fault, Key, cause_of, hindrance, last_excuse
from controller.history.drift import faults_in, in_words
from controller.history.fixes import Fix, running
from controller.history.wording import lack_in_words, parts_in_words
from reconcilers.fs.paths import PROJECT
from reconcilers.plan.outlook import Outlook, outlooks_of
from reconcilers.plan.ownership import Occasion, kept_edits
from reconcilers.render.switches import BORROWED
from reconcilers.wording import OUT_OF_TIME, Wording, nothing_in
from store.model.bundle import Bundle, Scope, Skipped
from store.model.installation import Installation, Lack
from store.model.state import AgentState
from store.staged.blobs import HOW_TO_HEAL
from store.text import natural, some_of

Word = Literal[
    "failed", "drifted", "skipped", "stale", "deferred", "pending", "nothing to install", "partial",
    "flag off", "forgotten", "in sync", "disabled",
]  # fmt: skip

WORST_FIRST: tuple[Word, ...] = get_args(Word)
UNTROUBLED: frozenset[Word] = frozenset({"in sync", "disabled"})
# In these, all that is amiss is the skills and servers that it lacks.
LACKING: frozenset[Word] = frozenset({"partial", "nothing to install"})


class Health(NamedTuple):
    state: Word
    reason: str = ""
    fix: Fix | None = None
    skipped: tuple[Skipped, ...] = ()  # the skills and servers that this harness does not get
    lacks: tuple[Lack, ...] = ()  # the commands, sub-agents and hooks likewise; they never change its state
    notes: tuple[str, ...] = ()  # what the user has yet to do about those that it gets
    causes: tuple[Cause, ...] = ()  # one or more, unless it is untroubled or forgotten

    def is_told_by(self, causes: Container[Key]) -> bool:
        """Whether these are all the causes that it has."""
        return bool(self.causes) and all(cause.key in causes for cause in self.causes)

    def as_json(self) -> dict[str, Any]:
        return {
            "state": self.state,
            "reason": self.reason,
            "first": list(self.fix.first) if self.fix else [],
            "fix": self.fix.command if self.fix else None,
            "undoes": self.fix.undoes or None if self.fix else None,
            "skipped": [skip.to_dict() for skip in self.skipped],
            "lacks": [lack.to_dict() for lack in self.lacks],
            "notes": list(self.notes),
        }


Table = dict[str, dict[str, Health]]  # by plugin, then harness

IN_SYNC = Health("in sync")

_EVERYWHERE = Scope()
_CUT_SHORT = "a start has begun work on it and not finished"


def health_table(state: AgentState, enabled: bool, outlooks: Sequence[Outlook] = ()) -> Table:
    """All that is staged for each harness, was skipped at staging, or has yet to be removed."""
    table: Table = {}
    authority = authority_of(state.settings)
    ours_to_do = running(state, "start").command, running(state, "repair").command
    for outlook in outlooks or outlooks_of(state, enabled):
        harness = outlook.harness.name
        for plugin, health in _in_harness(state, outlook, enabled).items():
            if state.forgotten:
                health = Health("forgotten", "the agent is no longer managed")
            elif state.settings and state.settings.imported:
                health = health._replace(fix=None)
            elif health.fix and health.fix.command in ours_to_do and authority.owner_installs(state, harness):
                health = health._replace(reason=f"{health.reason}; restart the agent in Scion", fix=None)
            table.setdefault(plugin, {})[harness] = health
    _label_repair(state, table)
    return {plugin: table[plugin] for plugin in sorted(table, key=natural)}


def worst(words: Iterable[Word]) -> Word:
    return min(words, key=WORST_FIRST.index, default="in sync")


def overall(row: Mapping[str, Health]) -> Word:
    """One plugin over all its harnesses. With nothing for only some of them, it is partial."""
    words = {health.state for health in row.values()}
    word = worst(words)
    return "partial" if word in LACKING and words & {"in sync", "partial"} else word


def lacks_in_words(row: Mapping[str, Health]) -> Iterator[str]:
    """The commands, sub-agents and hooks that a plugin's harnesses lack. Each cause once, then any notes."""
    places: dict[Lack, list[str]] = {}
    for harness, health in row.items():
        for lack in health.lacks:
            places.setdefault(lack, []).append(harness)
    for lack, harnesses in places.items():
        verb = "lack" if len(harnesses) > 1 else "lacks"
        yield f"{', '.join(harnesses)} {verb} {parts_in_words(lack)}: {lack.reason}"
    yield from (note for health in row.values() for note in health.notes)


def flag_off(state: AgentState, *verbs: str) -> Health:
    if authority_of(state.settings).owner:
        why, fix = "Scion gives this agent no plugins; see the Hub's hub.agent_plugins", None
    else:
        why, fix = "the experiment is off", Fix(f"plugkeep experiment on && {running(state, *verbs).command}")
    return Health("flag off", why, fix, causes=(Cause("flag-off", detail=why),))


def removing(state: AgentState, harness: str, plugin: str) -> Fix:
    """The fix for a pending removal."""
    return running(state, "start").after(
        *_steps(_error(state, harness, plugin) or last_excuse(state, harness, plugin))
    )


def release(copy: Bundle | Installation) -> str:
    return release_of(copy.version, copy.digest)


def release_of(version: str, digest: str) -> str:
    """Versions need not differ when content does, so the digest goes with them."""
    return f"{version or 'unversioned'} ({digest[:19]})"


def _label_repair(state: AgentState, table: Table) -> None:
    """A repair is of the whole agent, so as one plugin's fix it also undoes the edits to the others."""
    repair = running(state, "repair").command
    cells = [
        (plugin, harness, cell.fix)
        for plugin, row in table.items()
        for harness, cell in row.items()
        if cell.fix and cell.fix.command == repair
    ]
    plugins = list(dict.fromkeys(plugin for plugin, _, _ in cells))
    for plugin, harness, fix in cells if len(plugins) > 1 else ():
        table[plugin][harness] = table[plugin][harness]._replace(fix=fixes.undoing_edits(fix, plugins))


def _in_harness(state: AgentState, outlook: Outlook, enabled: bool) -> dict[str, Health]:
    harness, history, faults = outlook.harness.name, outlook.history, faults_in(outlook)
    bundles, scopes = state.bundles, state.revision.scopes if state.revision else {}
    moved = state.templates_observed.moved if state.templates_observed and enabled else {}
    found: dict[str, Health] = {}
    for name, bundle in bundles.items():
        scope = scopes.get(name, _EVERYWHERE)
        if not scope.covers(harness):
            continue
        if not enabled:
            off = flag_off(state, "start")
            doom = "; the next start removes it" if name in history.recorded else ""
            error = _error(state, harness, name)
            found[name] = off._replace(
                reason=off.reason + doom, fix=off.fix and off.fix.after(*_steps(error))
            )
        elif scope.is_on(harness):
            found[name] = _wanted(state, outlook, bundle, faults.get(name, []), moved=name in moved)
        elif name not in faults:
            found[name] = Health(
                "disabled", "it was turned off with `plugkeep disable`", fixes.enabling(state, name, harness)
            )
    for skipped in state.revision.skipped if state.revision else ():
        if skipped.name and skipped.name not in bundles:
            why = f"it is optional and invalid: {skipped.reason}"
            cause = Cause("invalid", skipped.name, why)
            found[skipped.name] = Health("skipped", why, fixes.correcting_optional(state), causes=(cause,))
    for name in sorted(faults.keys() - (found.keys() & bundles.keys())):
        if name in history.recorded:
            invalid = f"{found[name].reason}; " if name in found else ""
            disabled = name in bundles and scopes[name].covers(harness)
            ground = "it is disabled" if disabled else f"it is no longer wanted{' here' * (name in bundles)}"
            why = last_excuse(state, harness, name) or "the next start removes it"
            found[name] = Health("stale", f"{invalid}{ground}; {why}", removing(state, harness, name))
        elif name not in found:
            found[name] = Health("drifted", f"it is {in_words(faults[name])}", running(state, "start"))
    for name in moved:
        if name not in bundles and name not in found:
            why = "its source has it, but it is not staged"
            found[name] = Health("pending", why, fixes.following(state, name))
    for name, health in found.items():
        if (name in faults or name in moved) and health.state not in ("disabled", "flag off"):
            causes = (
                *_causes(state, outlook, name, faults.get(name, []), moved=name in moved),
                *health.causes,
            )
            found[name] = health._replace(causes=tuple(dict.fromkeys(causes)))
    return found


def _causes(
    state: AgentState, outlook: Outlook, plugin: str, faults: list[Fault], *, moved: bool
) -> Iterator[Cause]:
    if faults and (hindered := hindrance(state, outlook, plugin)):
        yield hindered
    yield from (cause_of(state, outlook, plugin, fault) for fault in faults)
    if moved:
        yield Cause("source-changed", plugin)


def _wanted(
    state: AgentState, outlook: Outlook, bundle: Bundle, faults: list[Fault], *, moved: bool
) -> Health:
    copy, facts = outlook.history.present(bundle.name), outlook.history.observed.plugins.get(bundle.name)
    if copy and not (facts or faults or moved or _has_remarks(bundle, copy)):
        return IN_SYNC
    wording = Wording(outlook.harness.name, state.settings)
    left_out = (*copy.skipped, *wording.withheld(facts)) if copy and copy.digest == bundle.digest else ()
    skipped = (*bundle.skipped, *left_out)
    if faults:
        health = _at_fault(state, outlook, wording, bundle, faults)
    elif moved:
        why = "its source was seen to change after staging"
        health = Health("stale", why, fixes.following(state, bundle.name))
    elif facts and facts.awaits_trust and (step := wording.unloaded(facts)):
        cause = Cause("untrusted", outlook.harness.name, f"not loaded: {step}")
        health = Health("pending", f"it is {cause.detail}", causes=(cause,))
    elif skipped or (copy and copy.empty):
        why = some_of(list(map(lack_in_words, skipped)), 3) or nothing_in(bundle)
        health = Health(
            "nothing to install" if copy and copy.empty else "partial",
            why,
            fixes.correcting(state, bundle) if bundle.skipped else None,
            causes=(Cause("lacking", f"{bundle.name}: {why}", why),),
        )
    else:
        health = IN_SYNC
    if copy and copy.digest == bundle.digest:
        health = health._replace(lacks=copy.lacks, notes=copy.notes)
    return health._replace(skipped=skipped)


def _has_remarks(bundle: Bundle, copy: Installation) -> bool:
    return bool(bundle.skipped or copy.skipped or copy.empty or copy.lacks or copy.notes)


def _at_fault(
    state: AgentState, outlook: Outlook, wording: Wording, bundle: Bundle, faults: list[Fault]
) -> Health:
    history, harness, name = outlook.history, outlook.harness.name, bundle.name
    installed, facts, action = (
        history.present(name),
        history.observed.plugins.get(name),
        outlook.start.get(name),
    )
    kinds, damage = {kind for kind, _ in faults}, in_words(faults if installed else ())
    outdated = f"{release(installed)} is installed" if installed and "stale" in kinds else ""
    has_kept_edits = facts and any(kept_edits(facts, Occasion(outlook.harness.ownership)))
    fix = running(state, "repair" if has_kept_edits else "start")
    if facts and facts.error and facts.error_path == PROJECT:
        return Health("failed", facts.error, fixes.forgetting(state))
    if action and action.cause == "unreadable":
        return Health("failed", f"it cannot be looked at: {action.quote}", fix.after(*_steps(action.quote)))
    if action and action.cause == "foreign":
        return _displaced(state, outlook, wording, bundle, "drifted" if installed else "skipped")
    if action and action.cause == "blocked":
        return Health("stale" if outdated else "drifted", wording.reason(action), running(state, "repair"))
    if installed and facts and (unloaded := wording.unloaded(facts)):
        causes = (outdated, damage and f"it is {damage}", f"it is not loaded: {unloaded}")
        # For a borrowed copy, the lender has the fix.
        borrows = any((each.kind, each.setting) == ("plugin", BORROWED) for each in facts.switches)
        return Health("drifted", "; ".join(filter(None, causes)), fix if borrows else fix.after(unloaded))
    if excuse := last_excuse(state, harness, name):
        word: Word = "skipped"
        fix = fix.after(*_steps(excuse))
        if excuse.startswith(OUT_OF_TIME):
            word = "deferred"
        elif name in history.failures:
            word, tries = "failed", history.failures[name]
            excuse = f"the last {f'{tries} attempts' if tries > 1 else 'attempt'} failed: {excuse}"
        word = "stale" if outdated else "drifted" if damage else word
        return Health(word, "; ".join(filter(None, (outdated, damage and f"it is {damage}", excuse))), fix)
    if damage:
        return Health("drifted", f"it is {damage}", fix)
    if installed and outdated:
        wanted = (
            release(bundle)
            if installed.digest != bundle.digest
            else "another location, install method or name"
        )
        cut_short = f"; {_CUT_SHORT}" if name in history.interrupted else ""
        return Health("stale", f"{outdated}, and {wanted} is wanted{cut_short}", fix)
    if name in history.unfinished:
        return Health("pending", _CUT_SHORT, fix)
    return Health("pending", "it is wanted, and waits for the next start", fix)


def _displaced(state: AgentState, outlook: Outlook, wording: Wording, bundle: Bundle, word: Word) -> Health:
    conflict, facts = outlook.start[bundle.name].conflict, outlook.history.observed.plugins.get(bundle.name)
    assert conflict
    why = facts.verdict.occupant if facts and facts.verdict else wording.conflict(bundle.name, conflict)
    if conflict.kind == "skill-name":
        fix = fixes.restaging(state, bundle).after(f"rename the template's skill {bundle.name}")
        return Health(word, f"{why}; rename the template's skill", fix)
    if (repair := outlook.repair.get(bundle.name)) and repair.kind == "install":
        return Health(word, why, running(state, "repair"))
    fix = running(state, "start").after(f"move this away: {why}")
    return Health(word, f"{why}; move that away first", fix)


def _error(state: AgentState, harness: str, plugin: str) -> str | None:
    facts = state.observed(harness).plugins.get(plugin)
    return facts.error if facts else None


def _steps(obstacle: str | None) -> list[str]:
    """What stopped a start stops the next, unless it was time, or staged files: those are staged again."""
    if not obstacle or obstacle.startswith(OUT_OF_TIME) or HOW_TO_HEAL in obstacle:
        return []
    return [f"correct this: {obstacle}"]
