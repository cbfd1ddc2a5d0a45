"""The time that one start may spend on plugins, shared by the agent's harnesses."""

from collections.abc import Callable

DEFAULT_BUDGET = 20.0


class Budget:
    def __init__(self, seconds: float, clock: Callable[[], float]) -> None:
        self.seconds = seconds
        self._clock = clock
        self._began = clock()

    @property
    def spent(self) -> float:
        return round(self._clock() - self._began, 4)

    @property
    def call_timeout(self) -> float:
        """For one CLI call: what is left, between 1 and 15 seconds."""
        return max(1.0, min(15.0, self.seconds - self.spent))
