"""What the registries hold in the places of a plugin's entries, and around them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain

from reconcilers.config import entries
from reconcilers.observe.borrowing import loan_switches
from reconcilers.target import Target
from store.errors import PlugkeepError
from store.model.installation import Entry, Installation
from store.model.observation import UNTRUSTED, EntryFacts, Switch
from store.text import printable


def namesakes(
    target: Target,
    written: Sequence[Installation],
    wanted: Installation | None,
    adopted: Mapping[str, Sequence[Installation]],
) -> tuple[str, ...]:
    """The registries that have a user's own entry where one of ours belongs. `adopted` is not in the log yet."""
    fixed = (entry for each in written for entry in each.entries if not entry.renamable)
    checked = (entry for entry in chain(fixed, wanted.entries if wanted else ()) if entry.mark is not None)
    return tuple(dict.fromkeys(entry.file for entry in checked if _is_namesake(target, entry, adopted)))


def users_keys(target: Target, written: Sequence[Installation], wanted: Installation) -> Iterator[EntryFacts]:
    """For each of our servers that is to be rewritten, if the user has added keys to it."""
    successors = {entries.identity(entry): entry for entry in wanted.entries if entry.renamable}
    for entry in (entry for each in written for entry in each.entries if entry.mark):
        successor = successors.get(entries.identity(entry))
        if successor and successor != entry:
            found = target.registries.find(entry)
            if entries.bears_mark(found, entry) and entries.beyond(found, entry):
                same = entry.recipient == successor.recipient
                yield EntryFacts(file=entry.file, name=entry.path[-1], same_recipient=same)


def switches(target: Target, plugin: str, installation: Installation) -> Iterator[Switch]:
    yield from loan_switches(target, plugin, installation)
    with suppress(OSError, PlugkeepError):  # a registry that cannot be read is reported by itself
        if installation.folders:
            for switch in target.harness.switched_off(target.registries, plugin, installation):
                yield switch.replace(name=printable(switch.name[:300]))
            route = target.project_route
            if route and route.trust and not route.trust.is_given(target.registries):
                yield Switch(kind="plugin", setting=UNTRUSTED)


def _is_namesake(target: Target, entry: Entry, adopted: Mapping[str, Sequence[Installation]]) -> bool:
    found, place, history = target.registries.find(entry), entries.identity(entry), target.history
    if found is entries.ABSENT or (not entry.renamable and entries.bears_mark(found, entry)):
        return False  # only we point at our own folders, so it is ours even if a removal was undone
    # A name may pass from one of our plugins to another.
    everyones = chain(*adopted.values(), *map(history.written, history.recorded))
    ours = (mine for each in everyones for mine in each.entries if entries.identity(mine) == place)
    return not any(entries.bears_mark(found, mine) for mine in ours)
