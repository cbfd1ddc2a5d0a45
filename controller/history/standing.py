"""Each plugin's state in one word, with the reason and the command that mends it. No disk access."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from controller.history.drift import Fault, faults_in, in_words, present
from reconcilers import harnesses
from reconcilers.planner import OUT_OF_TIME
from store.bundle import Bundle
from store.installation import Installation
from store.observation import Sighting
from store.state import AgentState

# Worst first.
Word = Literal[
    "failed", "drifted", "skipped", "stale", "deferred", "pending", "flag off", "forgotten", "in sync"
]


class Standing(NamedTuple):
    state: Word
    reason: str = ""
    fix: str | None = None  # for a shell

    def as_json(self) -> dict[str, Any]:
        return self._asdict()


IN_SYNC = Standing("in sync")

_NOTHING_SEEN = Sighting()
_CUT_SHORT = "a start has begun work on it and not finished"


def standings(state: AgentState, enabled: bool) -> dict[str, dict[str, Standing]]:
    """By plugin, then harness: all that is staged, was skipped at staging, or has yet to be removed."""
    table: dict[str, dict[str, Standing]] = {}
    ours_to_do = command(state, "start"), command(state, "repair")
    for harness in state.settings.harnesses if state.settings else ():
        for plugin, standing in _in_harness(state, harness, enabled).items():
            if state.forgotten:
                standing = Standing("forgotten", "the agent is no longer managed")
            elif state.settings and state.settings.imported:
                standing = standing._replace(fix=None)
            elif standing.fix in ours_to_do and _is_left_to_scion(state, harness):
                standing = Standing(standing.state, f"{standing.reason}; restart the agent in Scion")
            table.setdefault(plugin, {})[harness] = standing
    return table


def command(state: AgentState, *verbs: str) -> str:
    """An agent's name needs no quoting."""
    return " && ".join(f"plugkeep {verb} {state.name}" for verb in verbs)


def flag_off(state: AgentState, *verbs: str) -> Standing:
    if state.settings and state.settings.scion:
        return Standing("flag off", "Scion gives this agent no plugins; see the Hub's hub.agent_plugins")
    return Standing(
        "flag off", "the experiment is off", f"plugkeep experiment on && {command(state, *verbs)}"
    )


def fewest(fixes: Iterable[str]) -> list[str]:
    """One agent's commands, less a plain start where another of them starts it anyway."""
    unique = list(dict.fromkeys(fixes))
    return [fix for fix in unique if not fix.startswith("plugkeep start")] or unique


def release(copy: Bundle | Installation) -> str:
    return release_of(copy.version, copy.digest)


def release_of(version: str, digest: str) -> str:
    """Versions need not differ when content does, so the digest goes with them."""
    return f"{version or 'unversioned'} ({digest[:19]})"


def _in_harness(state: AgentState, harness: str, enabled: bool) -> dict[str, Standing]:
    history, bundles, faults = state.harness(harness), state.bundles, faults_in(state, harness, enabled)
    moved = state.templates_observed.moved if state.templates_observed and enabled else {}
    restage = command(state, "provision", "start")
    found: dict[str, Standing] = {}
    for name, bundle in bundles.items():
        if not enabled:
            off = flag_off(state, "start")
            doom = "; the next start removes it" if name in history.recorded else ""
            found[name] = off._replace(reason=off.reason + doom)
        elif name in faults or name in history.observed.plugins:
            found[name] = _wanted(state, harness, bundle, faults.get(name, []))
        elif name in moved:
            found[name] = Standing("stale", "its template was seen to change after staging", restage)
        else:
            found[name] = IN_SYNC
    for skipped in state.revision.skipped if state.revision else ():
        if skipped.name and skipped.name not in found:
            found[skipped.name] = Standing(
                "skipped", f"it is optional and invalid: {skipped.reason}", restage
            )
    for name in sorted(faults.keys() - bundles.keys()):
        if name in history.recorded:
            why = _last_excuse(state, harness, name) or "the next start removes it"
            invalid = f"{found[name].reason}; " if name in found else ""
            found[name] = Standing(
                "stale", f"{invalid}it is no longer wanted; {why}", command(state, "start")
            )
        elif name not in found:
            found[name] = Standing("drifted", f"it is {in_words(faults[name])}", command(state, "start"))
    for name in moved:
        found.setdefault(name, Standing("pending", "its template lists it, but it is not staged", restage))
    return found


def _wanted(state: AgentState, harness: str, bundle: Bundle, faults: list[Fault]) -> Standing:
    history, name, start = state.harness(harness), bundle.name, command(state, "start")
    seen, installed = history.observed.plugins.get(name, _NOTHING_SEEN), present(history, name)
    kinds, damage = {kind for kind, _ in faults}, in_words(faults if installed else ())
    outdated = f"{release(installed)} is installed" if installed and "stale" in kinds else ""
    if seen.error:
        return Standing("failed", f"it cannot be looked at: {seen.error}", start)
    if seen.foreign:
        return _displaced(state, harness, bundle, seen, "drifted" if installed else "skipped")
    if seen.blocked and faults:
        return Standing("stale" if outdated else "drifted", seen.blocked, command(state, "repair"))
    if faults and (excuse := _last_excuse(state, harness, name)):
        word: Word = "skipped"
        if excuse.startswith(OUT_OF_TIME):
            word = "deferred"
        elif name in history.failures:
            word, tries = "failed", history.failures[name]
            excuse = f"the last {f'{tries} attempts' if tries > 1 else 'attempt'} failed: {excuse}"
        word = "stale" if outdated else "drifted" if damage else word
        return Standing(
            word, "; ".join(filter(None, (outdated, damage and f"it is {damage}", excuse))), start
        )
    if damage:
        edited = any(finding.kept for finding in seen.findings)
        return Standing("drifted", f"it is {damage}", command(state, "repair") if edited else start)
    if installed and outdated:
        wanted = release(bundle) if installed.digest != bundle.digest else "another place, route or name"
        cut_short = f"; {_CUT_SHORT}" if any(each.recipe for each in history.unfinished.get(name, ())) else ""
        return Standing("stale", f"{outdated}, and {wanted} is wanted{cut_short}", start)
    if name in history.unfinished and faults:
        return Standing("pending", _CUT_SHORT, start)
    return Standing("pending", "it is wanted, and waits for the next start", start) if faults else IN_SYNC


def _displaced(state: AgentState, harness: str, bundle: Bundle, seen: Sighting, word: Word) -> Standing:
    why, marker = seen.occupant, harnesses.harness(harness).tenancy.marker
    if bundle.skills_dir_conflict and harness == "claude":
        return Standing(word, f"{why}; rename the template's skill", command(state, "provision", "start"))
    if marker and any(each.kind == "edited" and each.path.endswith(f"/{marker}") for each in seen.findings):
        return Standing(word, why, command(state, "repair"))
    return Standing(word, f"{why}; move that away first", command(state, "start"))


def _is_left_to_scion(state: AgentState, harness: str) -> bool:
    if not (state.settings and state.settings.scion):
        return False
    from controller.scion.installer import is_left_to_scion

    return is_left_to_scion(harnesses.harness(harness), state.harness(harness).cli_version)


def _last_excuse(state: AgentState, harness: str, plugin: str) -> str | None:
    """Why the last start skipped it, unless it has been staged anew or looked different since."""
    status, trail = state.harness(harness).status, state.trail
    news = max(trail.staged.get(plugin, 0), *trail.turns_of(harness, plugin)[-1:], 0)
    if not status or news > trail.started.get(harness, 0):
        return None
    return next((skip.reason for skip in status.skipped if skip.name == plugin), None)
