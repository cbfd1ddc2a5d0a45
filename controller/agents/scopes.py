"""Which of an agent's harnesses have each plugin, as plugins and harnesses come and go."""

from collections.abc import Iterable, Sequence

from controller.agents.authority import authority_of
from store.model.bundle import Scope
from store.model.events import Provisioned
from store.model.settings import Settings

_EVERYWHERE = Scope()


def disabled(scope: Scope, harnesses: Sequence[str]) -> Scope:
    """With no harness named, everywhere."""
    if not (harnesses and scope.enabled):
        return Scope(harnesses=scope.harnesses, enabled=False)
    return Scope(harnesses=scope.harnesses, disabled_in=_sorted([*scope.disabled_in, *harnesses]))


def enabled(scope: Scope, harnesses: Sequence[str], settings: Settings) -> Scope:
    """With no harness named, everywhere."""
    off = scope.disabled_in if scope.enabled else filter(scope.covers, settings.harnesses)
    return Scope(
        harnesses=scope.harnesses, disabled_in=_sorted(set(off) - set(harnesses) if harnesses else ())
    )


def widened(scope: Scope | None, harnesses: Sequence[str], settings: Settings) -> Scope:
    """After `add`, for these harnesses or with none named for all. `scope` is None for a new plugin."""
    if not harnesses or authority_of(settings).owner:  # an owner may switch the agent's one harness
        return Scope(harnesses=_sorted(settings.harnesses) if settings.by_request else None)
    scope = enabled(scope, harnesses, settings) if scope else Scope(harnesses=())
    had = usual_harnesses(settings) if scope.harnesses is None else scope.harnesses
    if scope.harnesses is None and set(harnesses) <= set(had):
        return scope
    return scope.replace(harnesses=_sorted([*had, *harnesses]))


def narrowed(scope: Scope, harnesses: Sequence[str], settings: Settings) -> Scope | None:
    """After `remove` from these harnesses. None if that leaves the plugin in none."""
    if not any(map(scope.covers, harnesses)):
        return scope
    left = _sorted(set(filter(scope.covers, settings.harnesses)) - set(harnesses))
    off = _sorted(set(scope.disabled_in) - set(harnesses))
    return Scope(harnesses=left, enabled=scope.enabled, disabled_in=off) if left else None


def is_general(scope: Scope, settings: Settings) -> bool:
    """Whether nobody has kept the plugin out of a harness that it would otherwise be in."""
    return all(map(scope.covers, usual_harnesses(settings) or settings.harnesses))


def extended(scope: Scope, harnesses: Sequence[str], settings: Settings) -> Scope:
    """When an agent with these `settings` gains harnesses, for its general plugins."""
    if scope.harnesses is None or not is_general(scope, settings):
        return scope
    return scope.replace(harnesses=_sorted([*scope.harnesses, *harnesses]))


def settled(revision: Provisioned, made_for: Settings, settings: Settings) -> dict[str, Scope]:
    """The scopes of a revision that was made for one set of harnesses, now that the agent has `settings`."""
    added = {bundle.name for bundle in revision.added}
    usual = usual_harnesses(settings) if settings.by_request else ()
    switched = set(made_for.harnesses) - set(settings.harnesses)
    scopes = {}
    for name in revision.wanted:
        scope = revision.scopes.get(name, _EVERYWHERE)
        # A plugin that was in all of the agent's harnesses follows it to the new ones.
        stranded = switched and not any(map(scope.covers, settings.harnesses))
        follows = stranded and all(map(scope.covers, usual_harnesses(made_for) or made_for.harnesses))
        if scope.harnesses is None or name not in added or (follows and name not in revision.adopted):
            scope = scope.replace(harnesses=usual or None)
        if scope != _EVERYWHERE:
            scopes[name] = scope
    return scopes


def usual_harnesses(settings: Settings) -> tuple[str, ...]:
    """Where a plugin goes that names no harness."""
    return _sorted(set(settings.harnesses) - set(settings.by_request))


def _sorted(harnesses: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(harnesses)))
