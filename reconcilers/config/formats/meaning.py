"""How two parsed values differ, whatever the syntax they came from."""

import marshal
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class LevelChange:
    """One level of change, by a mapping's keys or by positions in the old list. A list grows at its end."""

    removed: set[Any] = field(default_factory=set)
    changed: dict[Any, Any] = field(default_factory=dict)
    added: dict[Any, Any] = field(default_factory=dict)


def same(a: Any, b: Any) -> bool:
    """Equality in which `True` is not `1`, NaN is itself, and the order of keys does not count."""
    if a is b:
        return True
    if type(a) is not type(b):
        return False
    if not isinstance(a, dict | list):
        return bool(a == b or (a != a and b != b))
    if len(a) != len(b):
        return False
    with suppress(ValueError):  # A shortcut at C speed, for all but dates. Version 2 ignores identity.
        if a == b and marshal.dumps(a, 2) == marshal.dumps(b, 2):
            return True
    if isinstance(a, list):
        return all(map(same, a, b))
    return a.keys() == b.keys() and all(same(value, b[key]) for key, value in a.items())


def alike(old: Any, new: Any) -> bool:
    """Whether both are mappings or both lists, so that one can be edited into the other."""
    return type(old) is type(new) and isinstance(old, dict | list)


def difference(old: Any, new: Any) -> LevelChange:
    """What turns `old` into `new`, which are `alike`."""
    if isinstance(old, list):
        return _list_difference(old, new)
    return LevelChange(
        removed=old.keys() - new.keys(),
        changed={key: value for key, value in new.items() if key in old and not same(old[key], value)},
        added={key: value for key, value in new.items() if key not in old},
    )


def _list_difference(old: list[Any], new: list[Any]) -> LevelChange:
    found = LevelChange()
    had, wanted = list(map(_fingerprint, old)), list(map(_fingerprint, new))
    ahead = Counter(had)
    done = 0
    for position, item in enumerate(had):
        ahead[item] -= 1
        if done < len(new) and item == wanted[done]:
            done += 1
        elif done == len(new) or ahead[wanted[done]]:
            found.removed.add(position)
        else:
            found.changed[position] = new[done]
            done += 1
    found.added = dict(enumerate(new[done:], len(old)))
    return found


def _fingerprint(value: Any) -> object:
    if isinstance(value, dict):
        return frozenset((key, _fingerprint(child)) for key, child in value.items())
    if isinstance(value, list):
        return tuple(map(_fingerprint, value))
    return type(value), value if value == value else None
