"""Which harnesses have a command or a sub-agent, and why the others do not."""

from collections.abc import Iterator

from controller.history.explain.inquiry import Explanation, Inquiry, across, state_of
from controller.history.explain.parts import add_story
from controller.history.health import lacks_in_words
from store.model.bundle import PART_NOUNS, Bundle, PartKind

_NAMED: tuple[PartKind, ...] = ("command", "agent")


def named(inquiry: Inquiry, name: str, owner: str) -> Iterator[Explanation]:
    """Of the plugin `owner`, or of any."""
    for bundle in inquiry.bundles.values():
        if owner in ("", bundle.name):
            yield from (
                _part(inquiry, bundle, kind, name) for kind in _NAMED if name in bundle.part_names(kind)
            )


def _part(inquiry: Inquiry, bundle: Bundle, kind: PartKind, name: str) -> Explanation:
    row, copies = inquiry.table.get(bundle.name, {}), inquiry.copies(bundle.name)
    having = [each for each in row if each in copies and name in copies[each].parts.get(kind, ())]
    lacking = {
        harness: health._replace(lacks=(lack.replace(names=(name,)),), notes=())
        for harness, health in row.items()
        for lack in health.lacks
        if lack.kind == kind and name in lack.names
    }
    noun = PART_NOUNS[kind].removesuffix("s")
    summary = f"{noun} {name} of plugin {bundle.name} is installed in {', '.join(having) or 'no harness'}"
    lines = [f"{line}." for line in lacks_in_words(lacking)]
    if any(health.fix and health.state != "partial" for health in row.values()):
        summary = f"{noun} {name} belongs to plugin {bundle.name}, which is {across(row)}"
        told = Explanation(noun, name, bundle.name, state_of(row), summary, lines)
        return add_story(inquiry, told, bundle.name)
    return Explanation(noun, name, bundle.name, "in sync" if having else "skipped", summary, lines)
