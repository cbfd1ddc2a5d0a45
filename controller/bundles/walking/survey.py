"""What a bundle's folder holds, and which of it is left out."""

from dataclasses import dataclass, field
from enum import Enum

from controller.bundles.problems import Invalid
from store.tree import parents


class Why(Enum):
    PRIVATE = "private"
    CLOSED = "closed to other users"
    HOME = "an agent's home or a store"
    GIT = "git's own"
    IGNORED = "ignored by git"

    @property
    def is_private(self) -> bool:
        return self in (Why.PRIVATE, Why.CLOSED)

    @property
    def is_final(self) -> bool:
        """`--include` cannot override it."""
        return self in (Why.HOME, Why.GIT)


@dataclass(eq=False)
class FolderSurvey:
    """Depth first in name order. Paths are as in a tree."""

    directories: list[str] = field(default_factory=list)
    sizes: dict[str, int] = field(default_factory=dict)
    executables: set[str] = field(default_factory=set)
    passed_over: list[str] = field(default_factory=list)  # special files, and links that are not followed
    left_out: dict[str, Why] = field(default_factory=dict)
    taken_anyway: dict[str, Why] = field(default_factory=dict)
    # Absolute paths that also affect the result: what links lead to, and git's rules. Some may not exist.
    consulted: set[str] = field(default_factory=set)
    total_bytes: int = 0

    def __len__(self) -> int:
        return len(self.directories) + len(self.sizes) + len(self.passed_over)

    def left_out_at(self, path: str) -> str | None:
        """The path, or the folder above it, that was left out."""
        return next((each for each in (path, *parents(path)) if each in self.left_out), None)


class PastLimit(Invalid):
    """A bundle has too many files, bytes or levels."""


def past_limit(limit: str) -> PastLimit:
    return PastLimit(
        f"bundle exceeds {limit}; move out what it does not need, such as node_modules", "bundle-limit"
    )
