"""The names that a home's user has given to servers and skills of their own, which ours must avoid."""

from collections.abc import Callable, Iterator

from reconcilers import entries
from reconcilers.harness import Namespace
from reconcilers.naming import Taken
from reconcilers.registered import claimed_servers
from reconcilers.statefiles import StateFiles
from reconcilers.target import Target
from store.errors import PlugkeepError
from store.installation import Installation


def users_names(target: Target, files: StateFiles) -> Taken:
    harness, history = target.harness, target.history
    plugins = history.recorded | files.claims.keys()

    def taken(
        namespace: Namespace | None,
        names_in: Callable[[Installation], dict[str, str]],
        ours: Iterator[str],
    ) -> set[str]:
        if not namespace:
            return set()
        try:
            return set(namespace.in_use(target.registries, plugins)).difference(ours)
        except (OSError, PlugkeepError):
            # Unknown is not empty: what we avoided last time is still taken.
            installed = [pair for each in history.installed.values() for pair in names_in(each).items()]
            return {namespace.spell(part) for part, _ in installed} - {name for _, name in installed}

    return Taken(
        servers=taken(harness.servers, lambda each: each.servers, _registered_by_us(target, files)),
        skills=taken(harness.skills, lambda each: each.skills, iter(())),
    )


def _registered_by_us(target: Target, files: StateFiles) -> Iterator[str]:
    history = target.history
    for plugin in history.recorded:
        for entry in (entry for each in history.written(plugin) for entry in each.entries):
            if entry.renamable and entries.bears_mark(target.registries.find(entry), entry):
                yield entry.path[-1]
    for plugin in files.claims.keys() - history.recorded:
        yield from claimed_servers(files.claims[plugin]["native_ref"])
