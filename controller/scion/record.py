"""Scion's control-plane record of one agent: the index and the bundles that each start is staged from."""

import json
import os
import stat
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ValidationError

from controller.bundles.loader import load_bundle
from controller.bundles.problems import Rejected
from controller.bundles.servers.mcp import MCP
from controller.bundles.skills import SKILL_FILE
from controller.scion.layout import RECORD
from controller.scion.lifecycle import opened
from reconcilers.fs.directory import Directory
from reconcilers.fs.home import Home, describe
from reconcilers.fs.host import Host
from reconcilers.render.builder import declared_servers, has_secrets
from store.errors import PlugkeepError
from store.model.bundle import Bundle, Origin
from store.model.settings import Settings
from store.staged.files import Files
from store.staged.stage import Stage
from store.tree import DIRECTORY, Tree, made_private, sha256

INDEX = "plugins.json"
BUNDLES = "plugins"

_NEW, _OLD = f".{RECORD}.plugkeep-new", f".{RECORD}.plugkeep-old"


class UnreadableRecord(PlugkeepError):
    """The record is half-written or damaged, so what the agent should have is unknown."""


class RecordSource(BaseModel):
    template: str = ""
    path: str = ""


def _one_component(name: str) -> str:
    if "/" in name or "\0" in name or name.startswith("."):
        raise ValueError(name)
    return name


class Listed(BaseModel):
    name: Annotated[str, AfterValidator(_one_component)]
    digest: str
    source: RecordSource = RecordSource()
    skills_dir_conflict: bool = False


class _Index(BaseModel):
    schema_version: Literal[1]
    plugins: list[Listed]


def fingerprint(plugins: Iterable[Listed | Bundle]) -> str:
    """The same for a record and a revision that want the same."""
    facts = [(each.name, each.digest, each.skills_dir_conflict) for each in plugins]
    return sha256(json.dumps(facts).encode())[:16]


def is_download(template: str) -> bool:
    """Whether a `source.template` is the folder into which Scion fetched a template from the Hub."""
    return os.path.dirname(template).endswith("/cache/templates")


def index_path(agent_dir: str) -> Path:
    return Path(agent_dir, RECORD, INDEX)


def read_index(agent_dir: str) -> list[Listed]:
    path = index_path(agent_dir)
    try:
        with _opened(agent_dir) as directory:
            if content := directory.read(f"{RECORD}/{INDEX}"):
                return _Index.model_validate_json(content.data).plugins
            if directory.stat(f"{RECORD}/{BUNDLES}"):
                raise UnreadableRecord(f"{path} is missing beside its bundles")
            return []
    except OSError as error:
        raise UnreadableRecord(describe(error)) from None
    except ValidationError:
        raise UnreadableRecord(f"{path} is incomplete, or not an index of schema_version 1") from None


def read_bundle(agent_dir: str, listed: Listed, origin: Origin, stage: Stage) -> Bundle:
    folder = Path(agent_dir, RECORD, BUNDLES, listed.name)
    try:
        bundle = load_bundle(folder, stage, origin)
    except Rejected as error:
        raise UnreadableRecord(f"{folder}: {error}") from None
    if (bundle.name, bundle.digest) != (listed.name, listed.digest):
        raise UnreadableRecord(f"{folder} is not the bundle that {INDEX} lists")
    return bundle.replace(skills_dir_conflict=listed.skills_dir_conflict)


def write(agent_dir: str, bundles: list[Bundle], files: Files) -> None:
    """Build the whole record beside the old one, and exchange them."""
    with _opened(agent_dir) as home, home.folder(".") as agent:
        if agent.stat(_OLD) and not agent.stat(RECORD):
            agent.rename(_OLD, agent, RECORD)
        agent.remove_tree(_NEW)
        agent.remove_tree(_OLD)
        old = agent.stat(RECORD)
        agent.make_folder(_NEW, stat.S_IMODE(old.st_mode) if old else 0o700)
        with agent.child(_NEW) as new:
            if old:
                _copy_the_rest(agent, new)
            _write_plugins(new, bundles, files)
        home.sync()
        if not (old and agent.exchange(_NEW, agent, RECORD)):
            if old:
                agent.rename(RECORD, agent, _OLD)
            agent.rename(_NEW, agent, RECORD)
        home.sync()
        agent.remove_tree(_NEW)
        agent.remove_tree(_OLD)


def _opened(agent_dir: str) -> AbstractContextManager[Home]:
    """Opened like a home, following no link, since it may be in another agent's workspace."""
    return opened(Settings(home=agent_dir, harnesses=(), scion=agent_dir), Host())


def _copy_the_rest(agent: Directory, new: Directory) -> None:
    with agent.child(RECORD) as old:
        for entry in old.entries():
            if entry.name not in (INDEX, BUNDLES):
                old.copy(entry.name, new, entry.name)


def _write_plugins(record: Directory, bundles: list[Bundle], files: Files) -> None:
    for bundle in bundles:
        with record.descend(f"{BUNDLES}/{bundle.name}", create=True) as root:
            for path, node in _with_modes(bundle, files).items():
                above, name = (path, "") if node == DIRECTORY else os.path.split(path)
                with root.descend(above, create=True) as folder:
                    if name:
                        folder.create(name, files.blobs.chunks(node.sha256), node.mode)
    if bundles:
        plugins = [_listing(bundle, files) for bundle in bundles]
        index = {"schema_version": 1, "spec_version": "1.0.0", "plugins": plugins}
        mode = 0o600 if any(map(has_secrets, bundles)) else 0o644
        record.create(INDEX, [f"{json.dumps(index, indent=2)}\n".encode()], mode)


def _with_modes(bundle: Bundle, files: Files) -> Tree:
    """The tree that Scion hashes marks no file as private. Those that we leave out get private modes too."""
    tree, clean = files.tree(bundle.digest), files.tree(bundle.clean)
    private = [path for path in tree if path not in clean or clean[path].private]
    if has_secrets(bundle) or any(each.kind == "server" for each in bundle.skipped):
        private.append(MCP)
    return made_private(tree, private)


def _listing(bundle: Bundle, files: Files) -> dict[str, Any]:
    tree = files.tree(bundle.digest)
    servers = {
        name: server.to_dict(defaults=False) for name, server in declared_servers(bundle, files).items()
    }
    invalid = _diagnostics(
        f'mcp server "{each.name}" skipped: {each.reason}' for each in bundle.skipped if each.kind == "server"
    )
    diagnostics = _diagnostics(text.removeprefix(f'plugin "{bundle.name}": ') for text in bundle.warnings)
    template = bundle.origin.template or ""
    optional = {"version": bundle.version, "description": bundle.description, "diagnostics": diagnostics}
    return {
        "name": bundle.name,
        "dir": f"{BUNDLES}/{bundle.name}",
        "digest": bundle.digest,
        "source": {
            "template": os.path.basename(template),
            "path": bundle.origin.path,
        },
        "skills": sorted(path.split("/")[1] for path in tree if SKILL_FILE.fullmatch(path)),
        "skills_dir_conflict": bundle.skills_dir_conflict,
        "mcp": {"servers": servers} | ({"invalid": invalid} if invalid else {})
        if servers or invalid
        else None,
    } | {key: value for key, value in optional.items() if value}


def _diagnostics(messages: Iterable[str]) -> list[dict[str, str]]:
    return [{"severity": "warning", "message": message} for message in messages]
