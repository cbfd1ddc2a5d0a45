"""A copy of each agent's settings outside the database, so that `run` finds the home when the log is damaged.

A copy is dropped before its settings change and written after, so it may be missing but is not out of date.
"""

import os
from contextlib import suppress
from pathlib import Path

from store.model.settings import Settings
from store.tree import sha256


class SpareSettings:
    def __init__(self, store_folder: Path) -> None:
        self.folder = store_folder / "settings"

    def get(self, agent: str) -> Settings | None:
        with suppress(OSError, ValueError):
            return Settings.from_json(self._path(agent).read_bytes())
        return None

    def drop(self, agent: str) -> None:
        self._path(agent).unlink(missing_ok=True)

    def put(self, agent: str, settings: Settings | None) -> None:
        """A failure is ignored, since the log has the settings too."""
        with suppress(OSError):
            self.folder.mkdir(exist_ok=True)
            if settings and not settings.imported:
                self._path(agent).write_text(settings.to_json())

    def _path(self, agent: str) -> Path:
        return self.folder / sha256(os.fsencode(agent))[:32]
