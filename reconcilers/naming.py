"""The names under which servers and skills are installed, where plugins share one namespace."""

from collections.abc import Callable, Iterable, Sequence

from store.bundle import Bundle

# For each plugin: the bundle's name of each part, to its installed name.
Names = dict[str, dict[str, str]]
Naming = Callable[[Sequence[Bundle]], Names]


def servers_as_written(bundles: Sequence[Bundle]) -> Names:
    return {bundle.name: {name: name for name in bundle.servers} for bundle in bundles}


def skills_as_written(bundles: Sequence[Bundle]) -> Names:
    return {bundle.name: {skill.name: skill.name for skill in bundle.skills} for bundle in bundles}


def first_keeps(naming: Naming) -> Naming:
    """On a clash, the earlier plugin keeps the name and the later one gets `<plugin>-<name>`."""

    def resolve(bundles: Sequence[Bundle]) -> Names:
        wished = naming(bundles)
        reserved = {name for names in wished.values() for name in names.values()}
        taken: set[str] = set()
        for plugin, names in wished.items():
            for part, name in names.items():
                if name in taken:
                    names[part] = _first_free(f"{plugin.replace('.', '-')}-{name}", reserved)
                reserved.add(names[part])
                taken.add(names[part])
        return wished

    return resolve


def _first_free(name: str, taken: Iterable[str]) -> str:
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}-{number}"
    return candidate
