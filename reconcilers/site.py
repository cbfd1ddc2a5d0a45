"""Where things are in one agent's home, for harness descriptions."""

import posixpath
from dataclasses import dataclass

from store.settings import Settings

PLUGINS = ".scion/agent-plugins"
MARKETPLACE = "scion-agent-plugins"


def data_folder(plugin: str) -> str:
    """PLUGIN_DATA, for the harnesses that have no such folder of their own."""
    return f"{PLUGINS}/data/{plugin}"


@dataclass(frozen=True)
class Site:
    settings: Settings

    @property
    def mount(self) -> str:
        return self.settings.mount or self.settings.home

    def visible(self, path: str) -> str:
        """The absolute path at which the agent sees `path`."""
        return posixpath.join(self.mount, path)

    def folder(self, variable: str, default: str) -> str:
        """A harness's folder: `default`, unless `variable` moves it in the user's own home."""
        moved = self.settings.moved.get(variable)
        if not moved:
            return default
        return "." if moved == self.settings.home else moved.removeprefix(f"{self.settings.home}/")
