"""Putting changes of added plugins to the user, and the warnings that follow from what was agreed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from controller.hints import command_for
from controller.sources.changes import BundleChange
from controller.sources.origins import add_arguments
from controller.sources.variables import variable_warnings
from reconcilers.fs.host import Host
from store.model.bundle import Bundle
from store.model.events import Provisioned
from store.text import some_of

# Shows changes before they are made, and names the plugins whose hooks the user agrees to.
# Raises `PlugkeepError` to turn them down.
Review = Callable[[Sequence[BundleChange]], list[str]]


def reviewed(changes: Sequence[BundleChange], review: Review) -> list[BundleChange]:
    """As the user has agreed to them."""
    with_hooks = review(changes)
    return [
        replace(each, new=each.new.replace(agreed_hooks=each.new.hooks_fingerprint))
        if each.new.name in with_hooks
        else each
        for each in changes
    ]


def hooks_warning(change: BundleChange, agent: str) -> Iterator[str]:
    bundle, name = change.new, change.new.name
    if change.hooks_are_new and not bundle.hooks_allowed and change.given.hooks is None:
        why = "have changed, and are off" if change.earlier and change.earlier.hooks_allowed else "are off"
        allowing = command_for(agent, "update", name, "--hooks")
        yield f'plugin "{name}": its hooks {why} until you agree to them; `{allowing}` does that'


def warnings_of(change: BundleChange, agent: str, revision: Provisioned, host: Host) -> Iterator[str]:
    bundle, name = change.new, change.new.name
    if change.same_content or not bundle.origin.adopted_from:  # or reading it has just said what to set
        yield from variable_warnings(bundle, change.values.values(), host.env)
    if new := change.new_skills:
        taking = command_for(agent, "add", *add_arguments(bundle.origin, tuple(new)))
        yield f'plugin "{name}" has new skills, not chosen: {some_of(new, 20)}; `{taking}` takes them too'
    if shadowed := bundle_named(revision.bundles, name):
        yield (
            f'plugin "{name}": the added one replaces the one from {template_of(shadowed)}; '
            f"`{command_for(agent, 'remove', name)}` brings that back"
        )


def bundle_named(bundles: Sequence[Bundle], name: str) -> Bundle | None:
    return next((bundle for bundle in bundles if bundle.name == name), None)


def template_of(bundle: Bundle) -> str:
    return f"the template {bundle.origin.template}" if bundle.origin.template else "its template"
