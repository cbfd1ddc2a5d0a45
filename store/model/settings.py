"""Where an agent lives and how it is served."""

from dataclasses import field
from typing import Literal

from store.model.bundle import Support
from store.model.record import Record


class HubTemplate(Record):
    """A template that Scion's Hub stores. Only its id identifies it: each scope may have one of its name."""

    hub: str  # the Hub's address
    id: str
    scope: str = ""
    name: str


class HubOrigin(Record):
    """What the Hub says that an agent was made from."""

    template: HubTemplate | None  # None: a local folder
    provenance: str  # what Scion had noted of the agent then; this holds while that is the same


class WorkTree(Record):
    """The git work tree that a project is in. Its files are given as in `Entry.file`."""

    top: str
    main: str  # the top of the repository's main work tree, which is another if this one is linked
    git_dir: str | None = None  # the common one, if we may write its info/exclude
    tracked: tuple[str, ...] = ()  # of the files in which a harness may need a key
    # Where each of those files and folders is, from the top and with links followed.
    places: dict[str, str] = field(default_factory=dict)


class Settings(Record):
    home: str  # absolute, on the host
    harnesses: tuple[str, ...]
    # Those of them that came with `add --harness`, and get only the plugins that name them.
    by_request: tuple[str, ...] = ()
    mount: str | None = None  # where the agent sees its home, if not at `home`
    own: bool = False  # the user's own home, which alone is trusted
    project: str | None = None  # the real path of the folder in which alone its plugins load
    project_key: str = ""  # in the names of all that the project has in the home; it outlasts a move
    # By key, the projects around it and that of its main work tree.
    outer: dict[str, str] = field(default_factory=dict)
    work_tree: WorkTree | None = None  # the project's, as last seen
    announced: tuple[str, ...] = ()  # tracked files of which the user was told that we write in them
    manifest: str | None = None  # the plugkeep.toml that it was synced from
    # In the user's own home: folders moved by CODEX_HOME and the like.
    moved: dict[str, str] = field(default_factory=dict)
    # As last seen in the home: each harness's active profile, and the harnesses whose skills folders are one.
    profiles: dict[str, str] = field(default_factory=dict)
    shared_skills: tuple[str, ...] = ()  # the one that writes a plugin there comes first
    # Of each harness that has several editions or profiles.
    settings_files: dict[str, tuple[str, ...]] = field(default_factory=dict)
    skills_dir: str | None = None
    support: Support | None = None
    sync: Literal["start", "live"] = "start"
    paused: bool = False  # rolled back: template edits are not followed until the next provision
    scion: str | None = None  # the agent directory, if Scion manages this agent
    scion_folders: tuple[str, ...] = ()  # then its project's `.scion` and Scion's own, which hold templates
    scion_templates: tuple[str, ...] = ()  # the chain that the user named, which stands in for Scion's choice
    hub: HubOrigin | None = None  # None: the Hub was not asked, or does not know the agent
    imported: bool = False  # another machine's: its paths mean nothing here
    machine: str = ""  # who holds its store-wide events, such as the flag: "" here, "@label" if imported

    @property
    def co_managed(self) -> bool:
        """Whether another program made the home, knows what it should hold, and installs in it too."""
        return bool(self.scion)

    def shares_home_with(self, other: "Settings") -> bool:
        """Whether the two would write the same files. Each project has files of its own in the home."""
        return (self.home, self.project_key, self.imported) == (other.home, other.project_key, other.imported)

    @property
    def installer(self) -> str:
        """In whose name we install, as messages give it."""
        return "Scion" if self.co_managed else "plugkeep"
