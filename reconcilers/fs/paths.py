"""Where things are in one agent's home, for harness descriptions."""

import posixpath
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:  # a repeated start needs the constants alone
    from store.model.bundle import Scope
    from store.model.settings import Settings
    from store.model.state import AgentState

PLUGINS = ".scion/agent-plugins"
SAVED = f"{PLUGINS}/saved"
MARKETPLACE = "scion-agent-plugins"

PROJECTS = f"{PLUGINS}/projects"
PROJECT_PREFIX = "plugkeep-"  # of the name under which a harness knows a project's plugins
KEY_FILE = ".plugkeep-project"  # has that name, in each folder of ours in a project

# A path that starts with one of these is not in the home, but in the project or in its git folder.
PROJECT = "<project>"
GIT = "<git>"
EXCLUDE = f"{GIT}/info/exclude"


def roots_of(settings: "Settings") -> dict[str, str]:
    """Where `PROJECT` and `GIT` are on the host."""
    roots = {PROJECT: settings.project, GIT: settings.work_tree and settings.work_tree.git_dir}
    return {name: folder for name, folder in roots.items() if isinstance(folder, str)}


def joined(home: str, roots: Mapping[str, str], path: str) -> str:
    root, _, rest = path.partition("/")
    return f"{roots[root]}/{rest}".rstrip("/") if root in roots else posixpath.join(home, path)


@dataclass(frozen=True)
class HomePaths:
    settings: "Settings"
    scopes: Mapping[str, "Scope"] = field(default_factory=dict)

    @classmethod
    def of(cls, state: "AgentState") -> Self:
        assert state.settings
        return cls(state.settings, state.revision.scopes if state.revision else {})

    def sharing_skills(self, harness: str, plugin: str) -> list[str]:
        """The harnesses that load the plugin from this one's skills folder, if others do. The first writes it."""
        scope = self.scopes.get(plugin)
        names = [name for name in self.settings.shared_skills if not scope or scope.is_on(name)]
        return names if harness in names and len(names) > 1 else []

    @property
    def mount(self) -> str:
        return self.settings.mount or self.settings.home

    @property
    def system(self) -> str:
        """That the harness runs on. A home is mounted only into a Linux container."""
        return "linux" if self.settings.mount else sys.platform

    def visible(self, path: str) -> str:
        """The absolute path at which the agent sees `path`."""
        return joined(self.mount, roots_of(self.settings), path)

    @property
    def plugins(self) -> str:
        """The folder of our own files. Each project has one apart."""
        return f"{PROJECTS}/{self.settings.project_key}" if self.settings.project else PLUGINS

    @property
    def marketplace(self) -> str:
        return f"{PROJECT_PREFIX}{self.settings.project_key}" if self.settings.project else MARKETPLACE

    @property
    def outer(self) -> list["HomePaths"]:
        """The agents whose copy of a plugin must give way to this project's: other projects, and the home's."""
        projects = [
            self.settings.replace(project_key=key, project=folder)
            for key, folder in self.settings.outer.items()
        ]
        return list(map(HomePaths, [*projects, self.settings.replace(project=None)]))

    def state_file(self, harness: str) -> str:
        return f"{self.plugins}/state-{harness}.json"

    def data(self, plugin: str) -> str:
        """PLUGIN_DATA, for the harnesses that have no such folder of their own."""
        return f"{self.plugins}/data/{plugin}"

    @property
    def project_and_above(self) -> list[str]:
        """The project's folder, then those above it."""
        folder = PurePosixPath(self.visible(PROJECT))
        return list(map(str, (folder, *folder.parents)))

    @property
    def project_and_repository(self) -> list[str]:
        """The project's folder, then the top of its work tree and of the main one."""
        work_tree = self.settings.work_tree
        return [self.visible(PROJECT), *((work_tree.top, work_tree.main) if work_tree else ())]

    def real(self, path: str) -> str:
        """Of one of the project's files and folders that a harness uses, with links followed."""
        work_tree = self.settings.work_tree
        return (
            f"{work_tree.top}/{work_tree.places[path]}"
            if work_tree and path in work_tree.places
            else self.visible(path)
        )

    def is_tracked(self, file: str) -> bool:
        return bool(self.settings.work_tree and file in self.settings.work_tree.tracked)

    def untracked(self, files: Sequence[str]) -> str:
        """The first of a project's files that git does not track, or else the first."""
        return next((file for file in files if not self.is_tracked(file)), files[0])

    def folder(self, variable: str, default: str) -> str:
        """A harness's folder: `default`, unless `variable` moves it in the user's own home."""
        moved = self.settings.moved.get(variable)
        if not moved:
            return default
        return "." if moved == self.settings.home else moved.removeprefix(f"{self.settings.home}/")
