"""Parts of a plugin that a harness takes one by one: servers as entries in its config, skills in its skills folder."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from reconcilers.fs.paths import PROJECT
from reconcilers.render.builder import Builder
from reconcilers.render.spec import Folder, Layout, Look, keys
from reconcilers.skills.reach import reached, with_skill_moved
from store.errors import PlugkeepError
from store.model.bundle import Server, StdioServer
from store.model.installation import Entry
from store.tree import below, sha256, without

_MAX_CLAIMED = 1 << 16  # characters
_NOT_FOR_SKILLS = (".plugkeep", "agents", "commands")
_ORIGIN = re.compile(r"https?://[^/?#\s]+")
_RUNNER_VERBS = ("run", "exec", "dlx", "x", "tool")
_VERSION_SUFFIX = re.compile(r"(?<=.)(?:@|==)[\w.^~+-]*$")


class ServerTable(NamedTuple):
    """Where a harness's user declares servers, by name."""

    file: str
    format: Literal["json", "toml", "yaml"]
    key: str

    def entries(self, builder: Builder, servers: Mapping[str, dict[str, Any]]) -> list[Entry]:
        """`servers` are some of the builder's, by their installed names and in the harness's terms."""
        declared = {builder.server_names[name]: server for name, server in builder.servers.items()}
        return [
            self._entry(
                name,
                server | {"enabled": True},
                mark=("command" if "command" in server else "url",),
                recipient=sha256(
                    json.dumps([builder.bundle.origin.source, *_endpoint(declared[name])]).encode()
                )[:16],
            )
            for name, server in servers.items()
        ]

    def names(self, look: Look) -> Iterator[str]:
        """Of those that are whole servers, and not settings for one that is declared elsewhere."""
        table = look.registry(self.file, self.format).get(self.key)
        for name, server in table.items() if isinstance(table, dict) else ():
            if isinstance(name, str) and isinstance(server, dict) and server.keys() - {"enabled"}:
                yield name

    def as_claimed(self, layout: Layout, native_ref: Mapping[str, Any]) -> Layout:
        """With the entries that the state file lists in place of the layout's own, where the two differ."""
        names = claimed_servers(native_ref)
        kept = [entry for entry in layout.entries if not entry.renamable or entry.path[-1] in names]
        known = {entry.path[-1] for entry in kept if entry.renamable}
        unknown = [self._entry(name, {"enabled": True}) for name in names if name not in known]
        return layout._replace(entries=[*kept, *unknown])

    def _entry(self, name: str, value: dict[str, Any], **more: Any) -> Entry:
        path = (self.key, name)
        return Entry(file=self.file, format=self.format, path=path, value=value, renamable=True, **more)


def _endpoint(server: Server) -> Iterator[str]:
    """What a credential in a server's settings would reach: the program, and each origin that it is given."""
    if not isinstance(server, StdioServer):
        yield from _ORIGIN.findall(server.url.lower())[:1]
        return
    yield server.command
    if not server.command.startswith("./"):  # a runner, such as npx: the program is its first operand
        operands = (arg for arg in server.args if not arg.startswith("-") and arg not in _RUNNER_VERBS)
        yield _VERSION_SUFFIX.sub("", next(operands, ""))
    yield from _ORIGIN.findall(" ".join([*server.args, *server.env.values()]).lower())


def servers_ref(names: Iterable[str]) -> dict[str, str]:
    """The part of a `native_ref` by which our entries are told from the user's once the log is lost."""
    listed = "\n".join(names)
    return {"servers": listed} if listed else {}


def claimed_servers(native_ref: Mapping[str, Any]) -> list[str]:
    names = str(native_ref.get("servers", ""))[:_MAX_CLAIMED].split("\n")
    return [name for name in names if name and name.isprintable()]


def in_parts(
    builder: Builder, path: str, harness_folder: str, servers: list[Entry], others: list[Entry]
) -> Layout:
    """The bundle stays at `path`, where the harness does not look, and only its parts are handed over."""
    skills = [_skills_folder(builder, harness_folder)] if builder.skill_names else []
    writer, *_ = builder.paths.sharing_skills(builder.harness, builder.name) or [builder.harness]
    borrowed = skills.pop().path if skills and writer != builder.harness else None
    native_ref = {"path": builder.paths.visible(path)} | {
        each.role: builder.paths.visible(each.path) for each in skills
    }
    return Layout(
        folders=[Folder(path, builder.tree, takeover="identical"), *skills],
        entries=[*others, *servers],
        native_ref=native_ref | servers_ref(entry.path[-1] for entry in servers),
        data=builder.data,
        borrowed=borrowed,
    )


def claimed_in_parts(
    builder: Builder, layout: Layout, harness_folder: str, table: ServerTable, native_ref: Mapping[str, Any]
) -> Layout:
    skills = [_skills_folder(builder, harness_folder)] if "skills" in native_ref else []
    return table.as_claimed(layout._replace(folders=[layout.folders[0], *skills]), native_ref)


def _skills_folder(builder: Builder, harness_folder: str) -> Folder:
    """`skills/<plugin>/<skill>`, or the whole bundle at `skills/<plugin>` if its skills refer to the rest.

    It is built outside `skills/`, all of which loads.
    """
    tree = builder.tree
    for skill in builder.displaced_skills:  # hermes also finds a skill by its folder's name
        name = builder.skill_names[skill]
        if "/" not in name and f"skills/{name}" not in tree:
            tree = with_skill_moved(tree, builder.skill_folders[skill], name, builder.content)
    used = reached(tree, builder.content)
    tree = without(tree, *_unfit_for_skills_folder(builder, used)) if used else below(tree, "skills")
    tree = without(tree, ".claude-plugin")  # through a link, claude would take the folder for a plugin
    return Folder(f"{harness_folder}/skills/{builder.name}", tree, role="skills", staging_dir=harness_folder)


def _unfit_for_skills_folder(builder: Builder, used: set[str]) -> Iterator[str]:
    """What would load as a skill or hide one, and what is secret. hermes takes any `<name>.md` for a skill."""
    namesakes = {f"{name}.md" for name in builder.skill_names.values()}
    for path, node in builder.tree.items():
        top, file = path.partition("/")[0], path.rpartition("/")[2]
        unused = top not in used and (node.private or top in _NOT_FOR_SKILLS or file in namesakes)
        if top != "skills" and (file == "SKILL.md" or unused):
            yield path


def servers_of_plugin(look: Look, folder: str) -> Iterator[str]:
    """The names of the servers in a plugin that someone else installed. One that cannot be read has none."""
    for file in ("mcp.json", ".mcp.json"):
        with suppress(OSError, PlugkeepError):
            declared = look.registry(f"{folder}/{file}", "json")
            yield from keys(declared.get("mcpServers", declared))


def skills_in(look: Look, folder: str) -> Iterator[str]:
    """The skills directly inside a folder."""
    for name in look.names(folder):
        try:
            if look.exists(f"{folder}/{name}/SKILL.md"):
                yield name
        except OSError:  # such as a link out of the home, which the agent may well be able to follow
            yield name


def skills_in_project(look: Look, *folders: str) -> Iterator[str]:
    """Those in the `skills` of these folders of a project. None for the agent of a home."""
    for folder in folders if look.paths.settings.project else ():
        with suppress(OSError):  # such as a link out of the project
            yield from skills_in(look, f"{PROJECT}/{folder}/skills")


def skills_beside_ours(look: Look, folder: str, ours: set[str]) -> Iterator[str]:
    """In a skills folder that holds ours too: the others, loose or in sets."""
    yield from (name for name in skills_in(look, folder) if name not in ours)
    for skills in skill_sets(look, folder, ours).values():
        yield from skills


def skill_sets(look: Look, folder: str, ours: set[str]) -> dict[str, list[str]]:
    """The subfolders that hold skills and are not ours, with those skills."""
    others = [name for name in look.names(folder) if name not in ours and not name.startswith(".")]
    plain = set(skills_in(look, folder))
    sets = {name: list(skills_in(look, f"{folder}/{name}")) for name in others if name not in plain}
    return {name: skills for name, skills in sets.items() if skills}
