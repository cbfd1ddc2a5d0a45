"""Text from bundles, homes and CLIs, made safe to log and to print; and lists and durations as people read them."""

import re
from functools import lru_cache

# Control characters, direction overrides, and the surrogates that stand for undecodable file names.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NUMBER = re.compile("0*([0-9]+)")


def printable(text: str) -> str:
    """One line of valid Unicode that cannot steer a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def some_of(names: list[str], shown: int = 5) -> str:
    """The first few names, and how many more there are."""
    more = f", and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(map(printable, names[:shown])) + more


@lru_cache(maxsize=4096)
def natural(name: str) -> tuple[str, str]:
    """A sort key that puts `a-2` before `a-10`, by writing each number after its length."""
    return _NUMBER.sub(lambda match: f"{len(match[1]):03}{match[1]}", name), name


def duration(seconds: float) -> str:
    if seconds < 1:
        return f"{round(seconds * 1000, 1 if seconds < 0.01 else None):g} ms"
    return f"{round(seconds, 2 if seconds < 10 else None):g} s"
