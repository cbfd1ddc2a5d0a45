"""An event in one line."""

import os
from collections.abc import Iterable
from functools import singledispatch

from controller.history.health import release
from controller.history.seen import Seen
from reconcilers.wording import NOTHING_TO_INSTALL, Wording
from store.model import events
from store.model.bundle import Scope, Skipped
from store.model.observation import PluginFacts
from store.text import duration, natural, printable, some_of


def describe(event: events.Event) -> str:
    harness = getattr(event, "harness", None)
    return printable(f"{harness}: {_line(event)}" if harness else _line(event))


def plugins_of(event: events.Event) -> set[str]:
    """The plugins that the event has news of."""
    match event:
        case events.PluginEvent():
            return {event.plugin}
        case events.Provisioned():
            return {*event.wanted, *(skip.name for skip in event.skipped if skip.name)}
        case events.TemplatesObserved():
            return set(event.moved)
        case events.Observed():
            told = (
                name for name, facts in event.observation.plugins.items() if facts.symptoms or facts.switches
            )
            return {*told, *(name for name, _ in event.observation.false_claims)}
        case events.Planned():
            return {action.plugin for action in event.actions}
        case events.Started():
            return {*event.status.stale, *event.status.removed, *(skip.name for skip in event.status.skipped)}
    return set()


@singledispatch
def _line(event: events.Event) -> str:
    fields = event.to_dict(defaults=False)
    return ", ".join(f"{name} {value}" for name, value in fields.items())


@_line.register
def _(event: events.ExperimentSet) -> str:
    return f"the experiment is {'on' if event.on else 'off'}"


@_line.register
def _(event: events.HubFlagRead) -> str:
    return f"the Hub's flag is {'unknown' if event.on is None else 'on' if event.on else 'off'}"


@_line.register
def _(event: events.IndexSeen) -> str:
    return "Scion staged no plugins for this start" if event.withheld else "Scion stages its plugins again"


@_line.register
def _(event: events.RecordSynced) -> str:
    return f"Scion's record holds revision {event.revision}"


@_line.register
def _(event: events.ManifestSynced) -> str:
    return f"its manifest and lock hold revision {event.revision}"


@_line.register
def _(event: events.Imported) -> str:
    return f"{event.events} events of another machine: {some_of([name for name in event.names if name])}"


@_line.register
def _(event: events.Configured) -> str:
    settings = event.settings
    mount = f", seen as {settings.mount}" if settings.mount else ""
    notes = {
        f"for the project {settings.project}": bool(settings.project),
        "live sync": settings.sync == "live",
        "rolled back": settings.paused,
        f"{settings.installer}'s": settings.co_managed,
    }
    if template := settings.hub and settings.hub.template:
        scope = template.scope or "unknown"
        notes[f"made from the Hub's template {template.name} (scope {scope}, id {template.id})"] = True
    notes |= {f"{harness} uses the profile {name}": True for harness, name in settings.profiles.items()}
    notes[f"{', '.join(settings.shared_skills)} share one skills folder"] = bool(settings.shared_skills)
    return "; ".join(
        [f"{', '.join(settings.harnesses)} in {settings.home}{mount}", *filter(notes.get, notes)]
    )


@_line.register
def _(event: events.Provisioned) -> str:
    cause = f"back to revision {event.restores}" if event.restores else event.cause
    templates = f" from {', '.join(map(os.path.basename, event.templates))}" if event.templates else ""
    plugins = some_of(
        [
            f"{name} {bundle.version}".strip() + _scope(event.scopes.get(name, Scope()))
            for name, bundle in event.wanted.items()
        ]
    )
    skipped = f"; {len(event.skipped)} skipped" if event.skipped else ""
    return f"revision {event.revision} ({cause}){templates}: {plugins or 'no plugins'}{skipped}"


@_line.register
def _(event: events.TemplatesObserved) -> str:
    if event.invalid:
        return f"its sources would now be rejected: {event.invalid}"
    if event.moved:
        return f"its sources differ in {some_of(list(event.moved))}"
    return "its sources are no longer seen to differ"


@_line.register
def _(event: events.Forgotten) -> str:
    return "no longer managed" + ("" if event.cause == "user" else f": Scion {event.cause} it")


@_line.register
def _(event: events.Observed) -> str:
    observation = event.observation
    news = [
        text for name, facts in observation.plugins.items() if (text := _news(event.harness, name, facts))
    ]
    news += (f"{file} is wrong about {name}" for name, file in observation.false_claims)
    unmanaged = f"; unmanaged: {some_of(list(observation.unmanaged))}" if observation.unmanaged else ""
    return (some_of(news, 3) or "nothing is amiss") + unmanaged


@_line.register
def _(event: events.Planned) -> str:
    wording = Wording(event.harness, cli_version=event.circumstances.cli_version)
    steps = [f"{action.kind} {action.plugin} ({wording.reason(action)})" for action in event.actions]
    return some_of(steps, 3) or "nothing to do"


@_line.register
def _(event: events.Started) -> str:
    status = event.status
    empty = [skip.name for skip in status.skipped if skip.reason.startswith(NOTHING_TO_INSTALL)]
    others = {
        "stale": status.stale,
        "removed": status.removed,
        "skipped": [skip.name for skip in status.skipped if skip.name not in empty],
        f"{NOTHING_TO_INSTALL} for": empty,
    }
    results = [f"{word} {some_of(sorted(names, key=natural), 3)}" for word, names in others.items() if names]
    flag = "" if event.enabled or event.trigger == "forget" else ", with the flag off"
    return "; ".join(
        [
            f"{event.trigger} took {duration(event.seconds)}{flag}",
            f"{len(status.installed)} installed",
            *results,
        ]
    )


@_line.register
def _(event: events.Adopted) -> str:
    return f"{event.plugin} {release(event.installation)} was found installed"


@_line.register
def _(event: events.Intended) -> str:
    return f"about to {'install' if event.installation else 'remove'} {event.plugin}"


@_line.register
def _(event: events.Installed) -> str:
    copy = event.installation
    lacking = f", without {_parts(copy.skipped)}" if copy.skipped else ""
    return f"{event.plugin} {release(copy)}{f': {NOTHING_TO_INSTALL}' if copy.empty else lacking}"


@_line.register
def _(event: events.Removed) -> str:
    given_up = " was given up" if event.given_up else ""
    return f"{event.plugin}{given_up}{'; files that are not ours stay' if event.leftovers else ''}"


@_line.register
def _(event: events.Failed) -> str:
    return f"{event.plugin}: {event.error}"


def _scope(scope: Scope) -> str:
    notes = {
        f"only in {', '.join(scope.harnesses or ['no harness'])}": scope.harnesses is not None,
        "disabled": not scope.enabled,
        f"disabled in {', '.join(scope.disabled_in)}": scope.enabled and bool(scope.disabled_in),
    }
    text = "; ".join(filter(notes.get, notes))
    return text and f" ({text})"


def _news(harness: str, name: str, facts: PluginFacts) -> str | None:
    seen = Seen(harness, name, facts)
    if seen.damage:
        return f"{name} is {seen.damage}"
    if seen.unloaded:
        return f"{name} is not loaded: {seen.unloaded}"
    withheld = _parts(seen.wording.withheld(facts))
    cause = seen.verdict.foreign or seen.verdict.blocked or facts.error
    cause = cause or (withheld and f"the harness does not load its {withheld}")
    return cause and f"{name}: {cause}"


def _parts(skipped: Iterable[Skipped]) -> str:
    return some_of([f"{skip.kind} {skip.name}" if skip.name else f"{skip.kind}s" for skip in skipped], 3)
