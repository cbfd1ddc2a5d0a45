"""An event in one line."""

import os
from functools import singledispatch

from controller.history.drift import in_words
from controller.history.standing import release
from store import events
from store.text import printable, some_of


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
            return {*event.observation.plugins, *(name for name, _ in event.observation.false_claims)}
        case events.Planned():
            return {action.plugin for action in event.actions}
        case events.Started():
            return {*event.status.stale, *event.status.removed, *(skip.name for skip in event.status.skipped)}
    return set()


@singledispatch
def _line(event: events.Event) -> str:
    fields = event.model_dump(mode="json", exclude_defaults=True)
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
def _(event: events.Imported) -> str:
    return f"{event.events} events of another machine: {some_of([name for name in event.names if name])}"


@_line.register
def _(event: events.Configured) -> str:
    settings = event.settings
    mount = f", seen as {settings.mount}" if settings.mount else ""
    notes = {"live sync": settings.sync == "live", "rolled back": settings.paused, "Scion's": settings.scion}
    return "; ".join(
        [f"{', '.join(settings.harnesses)} in {settings.home}{mount}", *filter(notes.get, notes)]
    )


@_line.register
def _(event: events.Provisioned) -> str:
    cause = f"back to revision {event.restores}" if event.restores else event.cause
    templates = f" from {', '.join(map(os.path.basename, event.templates))}" if event.templates else ""
    plugins = some_of([f"{name} {bundle.version}".strip() for name, bundle in event.wanted.items()])
    skipped = f"; {len(event.skipped)} skipped" if event.skipped else ""
    return f"revision {event.revision} ({cause}){templates}: {plugins or 'no plugins'}{skipped}"


@_line.register
def _(event: events.TemplatesObserved) -> str:
    if event.invalid:
        return f"the templates would now be rejected: {event.invalid}"
    if event.moved:
        return f"the templates differ in {some_of(list(event.moved))}"
    return "the templates are no longer seen to differ"


@_line.register
def _(event: events.Forgotten) -> str:
    return "no longer managed" + ("" if event.cause == "user" else f": Scion {event.cause} it")


@_line.register
def _(event: events.Observed) -> str:
    observation, news = event.observation, []
    for name, seen in observation.plugins.items():
        damage = in_words((finding.kind, finding.path) for finding in seen.findings)
        news.append(
            f"{name} is {damage}" if damage else seen.foreign or seen.blocked or f"{name}: {seen.error}"
        )
    news += (f"{file} is wrong about {name}" for name, file in observation.false_claims)
    unmanaged = f"; unmanaged: {some_of(list(observation.unmanaged))}" if observation.unmanaged else ""
    return (some_of(news, 3) or "nothing is amiss") + unmanaged


@_line.register
def _(event: events.Planned) -> str:
    steps = [f"{action.kind} {action.plugin} ({action.reason})" for action in event.actions]
    return some_of(steps, 3) or "nothing to do"


@_line.register
def _(event: events.Started) -> str:
    status = event.status
    others = {
        "stale": status.stale,
        "removed": status.removed,
        "skipped": [skip.name for skip in status.skipped],
    }
    results = [f"{word} {some_of(list(names), 3)}" for word, names in others.items() if names]
    flag = "" if event.enabled or event.trigger == "forget" else ", with the flag off"
    return "; ".join(
        [f"{event.trigger} took {event.seconds:.2f}s{flag}", f"{len(status.installed)} installed", *results]
    )


@_line.register
def _(event: events.Adopted) -> str:
    return f"{event.plugin} {release(event.installation)} was found installed"


@_line.register
def _(event: events.Intended) -> str:
    return f"about to {'install' if event.installation else 'remove'} {event.plugin}"


@_line.register
def _(event: events.Installed) -> str:
    return f"{event.plugin} {release(event.installation)}"


@_line.register
def _(event: events.Removed) -> str:
    given_up = " was given up" if event.given_up else ""
    return f"{event.plugin}{given_up}{'; files that are not ours stay' if event.leftovers else ''}"


@_line.register
def _(event: events.Failed) -> str:
    return f"{event.plugin}: {event.error}"
