"""What a plugin brings, how it differs from the version that an agent has, and what the user must agree to."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from controller.bundles.differences import changed_files, differences
from controller.sources.given import Given
from controller.sources.hidden_text import hidden_in
from controller.sources.origins import is_same_place, place
from controller.sources.shown import launch, masked
from controller.sources.variables import sent_elsewhere
from reconcilers.render.builder import declared_servers
from store.errors import StoreError
from store.model.bundle import Bundle, Hook, PartKind, Server
from store.staged.files import Files
from store.staged.stage import Stage
from store.text import some_of

_PROSE = (".md", ".mdx", ".mdc", ".markdown", ".txt", ".toml")  # what a harness gives to its model
_PARTS: dict[PartKind, str] = {"command": "commands", "agent": "sub-agents"}
_HIDDEN_FILES, _HIDDEN_LINES, _HIDDEN_WIDTH = 20, 3, 300  # how much of it is shown

# Whose word a plugin's folder and options are. own: the user's. shared: the user's, in a folder that others
# commit to. none: a manifest's, which may be a stranger's.
Trust = Literal["own", "shared", "none"]


@dataclass(frozen=True)
class BundleChange:
    old: Bundle | None
    new: Bundle
    given: Given
    files: dict[str, str]  # each one that differs from the old version: added, changed or removed
    values: dict[str, Server] = field(repr=False)  # the new version's servers, not sealed
    hidden: dict[str, list[tuple[int, str]]]  # the lines with hidden characters, in each new or changed file
    redirected: list[str]  # variables that were agreed to, and would now go to another host
    trust: Trust = "own"

    @classmethod
    def between(
        cls, old: Bundle | None, new: Bundle, given: Given, kept: Files, stage: Stage, trust: Trust = "own"
    ) -> Self:
        """The files of `new` are in `stage`, or else they are `kept`."""
        content = stage if new.clean in stage.trees else kept
        files: dict[str, str] = {}
        with suppress(StoreError):  # reading a source again is how a store that has lost files is healed
            if old and old.source_digest != new.digest:
                files = changed_files(kept.tree(old.source_digest), content.tree(new.digest))
        staged = content is stage or trust == "none"
        unseen = content.tree(new.clean) if staged and not (old and old.clean == new.clean) else {}
        hidden = {
            path: lines
            for path, node in unseen.items()
            if path.lower().endswith(_PROSE) and node.sha256 and (not files or path in files)
            if (lines := list(hidden_in(content.read(node.sha256))))
        }
        values = declared_servers(new, content) if staged else new.servers
        redirected = sent_elsewhere(old, new, stage) if old else []
        return cls(old, new, given, files, values, hidden, redirected, trust)

    @property
    def earlier(self) -> Bundle | None:
        """The old version, if it is from the same source. What was agreed for another does not count."""
        return self.old if self.old and is_same_place(self.old.origin, self.new.origin) else None

    @property
    def same_content(self) -> bool:
        """The same files can give other parts, since `pass_env` decides which servers can start."""
        return bool(
            self.old and (self.old.source_digest, self.old.clean) == (self.new.digest, self.new.clean)
        )

    @property
    def new_requests(self) -> list[str]:
        """The variables that the plugin asks for, and that the user has neither named nor agreed to."""
        agreed = set(self.earlier.pass_env if self.earlier else ()).difference(self.redirected)
        granted = agreed.union(self.given.pass_env or ())
        return [name for name in self.new.requested_env if name not in granted]

    @property
    def needs_consent(self) -> bool:
        """Whether it asks for variables, or code from a repository is new or is to get more of them."""
        old, new = self.old, self.new
        known = old and self.same_content and set(new.pass_env) <= set(old.pass_env)
        if self.trust == "none":
            same_place = old and self.earlier and old.origin.url == new.origin.url
            return not (old and known and same_place and (old.headers == new.headers or not new.headers))
        if self.trust == "shared" and old and old.servers != new.servers:
            return True
        return bool(self.new_requests or (new.origin.url and not known))

    @property
    def why_ask(self) -> str:
        if self.new.origin.url:
            return "comes from git"
        if self.new_requests:
            return f"asks for your {', '.join(self.new_requests)}"
        return "comes from a manifest" if self.trust == "none" else "has servers that have changed"

    @property
    def hooks_are_new(self) -> bool:
        seen = self.earlier and self.earlier.hooks_fingerprint == self.new.hooks_fingerprint
        return bool(self.new.hooks and not seen)

    @property
    def is_notable(self) -> bool:
        """Whether there is reason to show its contents."""
        hooks = self.hooks_are_new or (self.given.hooks and self.new.hooks)
        return bool(self.needs_consent or self.files or self.hidden or hooks)

    @property
    def new_skills(self) -> list[str]:
        """Those that the source has gained, and that the earlier choice leaves out."""
        old = self.earlier
        if not (old and old.chosen_skills and old.chosen_skills == self.new.chosen_skills):
            return []
        return [name for name in self.new.other_skills if name not in old.other_skills]

    def summary(self) -> Iterator[str]:
        """A heading, then how the files differ."""
        old, new = self.old, self.new
        if self.same_content:
            yield f"{new.name}: unchanged, from {place(new.origin)}"
            return
        versions = dict.fromkeys(bundle.version for bundle in (old, new) if bundle and bundle.version)
        yield f"{new.name} {' -> '.join(versions)}".rstrip() + f" from {place(new.origin)}"
        if new.origin.listed_in:
            yield f"  listed in {place(new.origin.listed_in)}"
        if old and place(old.origin) != place(new.origin):
            yield f"  was from {place(old.origin)}"
        for verdict in ("added", "changed", "removed"):
            if paths := [path for path, found in self.files.items() if found == verdict]:
                yield f"  {verdict}: {some_of(paths, 20)}"

    def contents(self) -> Iterator[str]:
        """Every part, command line and URL, marked where it is not as in the old version."""
        new, old = self.new, self.old or self.new
        yield from _names("skills", *([skill.name for skill in each.skills] for each in (old, new)))
        for kind, label in _PARTS.items():
            yield from _names(label, old.part_names(kind), new.part_names(kind))
        servers = differences(old.servers, new.servers)
        # The values of the user's own folder need no agreement, and stay sealed.
        shown = self.values if new.origin.url or self.trust != "own" else new.servers
        for name, server in (old.servers | shown).items():
            yield f"  server {_marked(name, servers)}: {launch(server)}"
            if servers.get(name) == "changed":
                yield f"    was: {launch(old.servers[name])}"
            for header, text in new.headers.get(name, {}).items():
                yield f"    gets your header {header}: {text}"
        if agreed := [name for name in new.pass_env if name not in self.new_requests]:
            yield f"  its servers get your {', '.join(agreed)}"
        if self.new_requests:
            yield f"  its servers ask for your {', '.join(self.new_requests)}"
        if new.include and self.trust == "none":
            yield f"  takes files that may be ignored or private: {', '.join(new.include)}"
        yield from self._hooks()
        yield from self._hidden()

    def as_json(self) -> dict[str, Any]:
        def pin(bundle: Bundle) -> dict[str, Any]:
            keys = {"version", "digest", "origin", "pass_env", "include", "chosen_skills", "headers"}
            return bundle.to_dict(only=keys) | {"hooks_allowed": bundle.hooks_allowed}

        before = pin(self.old) if self.old else None
        changes = {"before": before, "files": self.files, "new_skills": self.new_skills}
        return {"name": self.new.name, **pin(self.new), **changes}

    def _hooks(self) -> Iterator[str]:
        old, new = (self.old or self.new).hooks, self.new.hooks
        for hook in dict.fromkeys((*new, *old)):
            mark = " (removed)" if hook not in new else " (added)" if hook not in old else ""
            yield f"  hook {_trigger(hook)}{mark}: {masked(hook.command)}"
        if self.earlier and self.hooks_are_new and old == new:
            yield "  the files that its hooks run have changed"

    def _hidden(self) -> Iterator[str]:
        paths = list(self.hidden)
        for path in paths[:_HIDDEN_FILES]:
            lines = self.hidden[path]
            more = f", on {len(lines)} lines" if len(lines) > _HIDDEN_LINES else ""
            yield f"  hidden or direction-changing characters in {path}{more}:"
            for number, excerpt in lines[:_HIDDEN_LINES]:
                yield f"    line {number}: {excerpt[:_HIDDEN_WIDTH]}"
        if rest := paths[_HIDDEN_FILES:]:
            yield f"  and in {some_of(rest)}"


def _names(label: str, old: list[str], new: list[str]) -> Iterator[str]:
    verdicts = differences(dict.fromkeys(old, True), dict.fromkeys(new, True))
    if names := dict.fromkeys((*new, *old)):
        yield f"  {label}: {', '.join(_marked(name, verdicts) for name in names)}"


def _marked(name: str, verdicts: Mapping[str, str]) -> str:
    return f"{name} ({verdicts[name]})" if name in verdicts else name


def _trigger(hook: Hook) -> str:
    return f"{hook.event} [{hook.matcher}]" if hook.matcher else hook.event
