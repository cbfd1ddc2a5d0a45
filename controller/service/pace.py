"""Slowing down what keeps happening."""

import time
from dataclasses import dataclass


@dataclass(frozen=True)
class BackOff:
    """Pauses, in seconds, that double from `first` to `longest` once the `free` times are used up."""

    first: float
    longest: float
    free: int = 0

    def after(self, times: int) -> float:
        doublings = min(times - self.free - 1, 32)
        return min(self.first * 2.0**doublings, self.longest) if doublings >= 0 else 0


class Streak:
    """Counts something that recurs. It is forgiven once it has stayed away for `calm` seconds beyond its pause."""

    def __init__(self, back_off: BackOff, calm: float) -> None:
        self._back_off = back_off
        self._calm = calm
        self._times = 0
        self._next = 0.0

    @property
    def times(self) -> int:
        return self._times if time.monotonic() < self._next + self._calm else 0

    @property
    def wait(self) -> float:
        """Seconds until it may happen again."""
        return max(self._next - time.monotonic(), 0)

    def note(self) -> None:
        self._times = self.times + 1
        self._next = time.monotonic() + self._back_off.after(self._times)
