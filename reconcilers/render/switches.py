"""For descriptions: saying what a harness's own settings keep it from loading."""

import json
from collections.abc import Callable, Iterator
from typing import Literal

from store.model.installation import Installation
from store.model.observation import Switch

# The setting of a plugin or skill that is to load from another harness's copy, and is not there as wanted.
BORROWED = "borrowed"


def parts(
    installed: Installation,
    kind: Literal["skill", "server"],
    is_off: Callable[[str], bool],
    setting: str,
    file: str,
) -> Iterator[Switch]:
    """`is_off` is asked about the name that each is installed under."""
    for name, given in (installed.skills if kind == "skill" else installed.servers).items():
        if is_off(given):
            yield Switch(kind=kind, name=name, setting=setting, file=file)


def items(value: object) -> list[object]:
    """A list in a registry, whatever it has been replaced with."""
    return value if isinstance(value, list) else []


def is_strict_json(text: str) -> bool:
    """Whether it has no comment or trailing comma."""
    try:
        json.loads(text.removeprefix("\ufeff") or "{}")
    except (ValueError, RecursionError):
        return False
    return True
