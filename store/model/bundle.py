"""A staged bundle: all that a start needs to know about a plugin, without reading its files."""

import json
import posixpath
from dataclasses import field
from functools import lru_cache
from typing import Literal

from store.model.record import Record, Warnings
from store.notice import Notice
from store.secrets import sealed
from store.tree import sha256

PLUGIN_SCHEMA = "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json"
MCP_SCHEMA = "https://agent-plugins.org/schemas/1.0.0/mcp.schema.json"

# With `re.fullmatch`. A name that passes is also safe as one component of a path.
PLUGIN_NAME = r"(?!.*(?:--|\.\.))[a-z0-9](?:[a-z0-9.-]{0,62}[a-z0-9])?"


class StdioServer(Record):
    """As its author wrote it: placeholders are not expanded."""

    type: Literal["stdio"]
    command: str
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    cwd: str | None = None


class RemoteServer(Record):
    type: Literal["streamable-http", "sse"]
    url: str
    headers: dict[str, str] = field(default_factory=dict)


Server = StdioServer | RemoteServer


def sealed_server(server: Server) -> Server:
    return server.replace(**sealed(vars(server)))


class Skill(Record):
    name: str  # its folder's
    size: int  # of its SKILL.md, in bytes
    declared: str | None = None  # the name in its front matter, if that differs; empty if there is none


# The harnesses whose own plugin formats we read.
Format = Literal["claude", "codex", "copilot", "cursor", "gemini"]
PartKind = Literal["command", "agent", "hooks"]
PART_NOUNS: dict[PartKind, str] = {"command": "commands", "agent": "sub-agents", "hooks": "hooks"}


class NativePart(Record):
    """A command, a sub-agent or a file of hooks. Agent Plugins has none, so each is in some harness's format."""

    kind: PartKind
    format: Format
    name: str
    path: str  # in the clean tree


class Hook(Record):
    """Something that a harness would run unprompted, as it is shown for consent. Secrets in it are sealed."""

    file: str  # that declares it: a file of hooks, or one with hooks in its front matter
    event: str
    matcher: str = ""
    command: str  # for another type of hook, the type and its URL or prompt


class Skipped(Record):
    """Something that was declared but is not installed. `name` is empty where it cannot be known."""

    kind: Literal["plugin", "skill", "server"]
    name: str
    reason: str

    @property
    def part(self) -> str:
        return f"{self.kind} {self.name}" if self.name else f"every {self.kind}"

    @property
    def cause(self) -> str:
        return f"skipped: {self.reason}"

    def notice(self, text: str, plugin: str, *harnesses: str) -> Notice:
        return Notice(text, self.cause, plugins=[plugin], parts=[self.part], harnesses=harnesses)


class Origin(Record):
    """Where a bundle was read: a template's entry, a folder that was added, or a git repository."""

    path: str
    template: str | None = None
    url: str | None = None  # never with a credential
    ref: str | None = None
    commit: str | None = None
    fixed: bool | None = None  # the ref was a tag or a commit, which `update` does not follow
    plugin: str | None = None  # its name, where `path` offers several
    listed_in: "Origin | None" = None  # the marketplace, for an entry that is in another repository
    # The harness in which the user installed it by hand. `path` is then where that harness lists it as `plugin`.
    adopted_from: str | None = None
    first_source: str | None = None  # `source`, if the place was first logged under another name

    @property
    def source(self) -> str:
        """A hash that stands for the place, whatever the version. Empty if the place is not known."""
        return self.first_source or _source_hash(self.url, self.template, self.path, self.plugin)


@lru_cache(maxsize=4096)
def _source_hash(url: str | None, template: str | None, path: str, plugin: str | None) -> str:
    place = [url, template, posixpath.normpath(path), *filter(None, [plugin])]
    return sha256(json.dumps(place).encode())[:16] if path else ""


class Hidden(Record):
    """A skill or server that went with its plugin, when a plugin of the same name replaced that."""

    kind: Literal["skill", "server"]
    name: str
    template: str  # the name of the one that has it


class Bundle(Record):
    name: str
    version: str = ""
    description: str = ""
    origin: Origin
    digest: str  # the tree exactly as it was read, which is Scion's digest
    clean: str  # the tree to install: no skipped skill or server, and no byte-order mark in a manifest
    as_read: str = ""  # the digest that its source gives, if it was mended for Scion afterwards
    restored: tuple[Skipped, ...] = ()  # what the loader skipped, and that mending put back
    skills: tuple[Skill, ...] = ()
    # Sealed; the clean tree's mcp.json has the values.
    servers: dict[str, Server] = field(default_factory=dict)
    skipped: tuple[Skipped, ...] = ()
    warnings: Warnings = ()
    replaces: Origin | None = None  # the earlier bundle of this name that lost to it
    hides: tuple[Hidden, ...] = ()  # what the earlier ones in its chain have, and it has not
    skills_dir_conflict: bool = False  # a template has a plain skill of this name
    pass_env: tuple[str, ...] = ()  # names of host variables for its stdio servers
    include: tuple[str, ...] = ()  # paths that were taken although they are ignored or private
    format: Format | None = None  # that it was published in; None for Agent Plugins and for bare skills
    chosen_skills: tuple[str, ...] = ()  # empty: all
    other_skills: tuple[str, ...] = ()  # on offer, but not chosen
    placeholder_files: tuple[str, ...] = ()  # skill files in which the two placeholders are to be filled in
    # Variables that its servers refer to, as ${NAME} or ${NAME:-default}. Those agreed to are in `pass_env` too.
    requested_env: tuple[str, ...] = ()
    # The user's own, by server and header. Each text has a ${NAME}, which the harness fills in.
    headers: dict[str, dict[str, str]] = field(default_factory=dict)
    parts: tuple[NativePart, ...] = ()  # only an added plugin has any
    hooks: tuple[Hook, ...] = ()
    hooks_fingerprint: str = ""  # of the hooks and the files that they run; empty if there are none
    agreed_hooks: str = ""  # the fingerprint that the user last agreed to

    @property
    def source_digest(self) -> str:
        return self.as_read or self.digest

    @property
    def hooks_allowed(self) -> bool:
        return bool(self.hooks_fingerprint) and self.agreed_hooks == self.hooks_fingerprint

    def has(self, part: Hidden) -> bool:
        names = self.servers if part.kind == "server" else {skill.name for skill in self.skills}
        return part.name in names or any((part.kind, part.name) == (s.kind, s.name) for s in self.skipped)

    def part_names(self, kind: PartKind) -> list[str]:
        return sorted({part.name for part in self.parts if part.kind == kind})


class Scope(Record):
    """Which of an agent's harnesses have a plugin. It outlives updates of the plugin, and provisioning."""

    harnesses: tuple[str, ...] | None = None  # None: all of the agent's
    enabled: bool = True  # False: off everywhere
    disabled_in: tuple[str, ...] = ()

    def covers(self, harness: str) -> bool:
        return self.harnesses is None or harness in self.harnesses

    def is_on(self, harness: str) -> bool:
        return self.enabled and harness not in self.disabled_in and self.covers(harness)


class Support(Record):
    """What a harness-config says about Agent Plugins, as the warning to give instead of installing."""

    name: str
    harness: str
    refusal: str | None = None
    skills_dir: str | None = None
