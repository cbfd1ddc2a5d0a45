"""A template of the Hub stays the same source when the log gets a new name for it.

It does when the Hub renames it, or says which it is after we had only a guess. An update from another source would put
the plugin's runtime output and the user's keys aside.
"""

from posixpath import basename, normpath

from controller.scion.hub_chain import HUB
from controller.scion.templates import DEFAULT, is_users_choice
from store.model.bundle import Bundle
from store.model.state import AgentState


def with_source_kept(bundle: Bundle, state: AgentState) -> Bundle:
    """`bundle` was read for the agent's next revision."""
    assert state.settings
    new, staged = bundle.origin, state.revision.bundles if state.revision else ()
    old = next((each.origin for each in staged if each.name == bundle.name), None)
    if not (old and _is_hubs(new.template)) or old.source == new.source:
        return bundle
    of_parent = not _is_hubs(old.template) and basename(old.template or "") == DEFAULT
    if (
        of_parent
        or normpath(old.path) != normpath(new.path)
        or is_users_choice(state.settings, state.templates)
    ):
        return bundle
    return bundle.replace(origin=new.replace(first_source=old.source))


def renamed(bundle: Bundle, template: str) -> Bundle:
    """A staged bundle, now that the agent's own template is known as `template`. 0.1.0 logged none for a download."""
    old = bundle.origin
    if not _is_hubs(template) or old.template == template or (old.template and not _is_hubs(old.template)):
        return bundle
    origin = old.replace(template=template, first_source=old.source)
    return bundle.replace(origin=origin)


def _is_hubs(template: str | None) -> bool:
    return bool(template and template.startswith(HUB))
