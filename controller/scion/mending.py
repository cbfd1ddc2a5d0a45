"""A bundle as a Scion agent gets it: with all that Scion would install, in a form that Scion can install."""

import json
import re
from codecs import BOM_UTF8
from contextlib import suppress
from typing import Any

from controller.bundles.documents import json_object
from controller.bundles.masking import withheld
from controller.bundles.problems import Invalid, quoted
from controller.bundles.servers.entries import check_server
from controller.bundles.servers.mcp import MCP
from controller.bundles.skills import SKILL_FILE
from controller.bundles.walking.survey import FolderSurvey
from reconcilers.config.formats.yaml_document import Unreadable
from reconcilers.render.builder import json_bytes
from reconcilers.skills.editing import edited
from reconcilers.skills.front_matter import SKILL, read_front_matter
from reconcilers.skills.rules import in_words
from store.errors import StoreError
from store.model.bundle import MCP_SCHEMA, Bundle, Skill, Skipped, sealed_server
from store.staged.files import Files
from store.staged.stage import Stage
from store.tree import Node, without

_HIDES_SKILLS = f"skills/{SKILL}"
_NOT_FOR_THE_MODEL = re.compile(r"(?m)^disable-model-invocation: *true\b")
_LONGEST_DESCRIPTION = 200


def mended(bundle: Bundle, files: Files, *, in_record: bool = False) -> Bundle:
    """For a bundle whose files are in the store. One that is `in_record` keeps its digest, which is Scion's."""
    if bundle.as_read or bundle.clean == bundle.digest:
        return bundle
    with files.staging() as stage:
        mending = _Mending(bundle, files, stage)
        if bundle.origin.template:  # Scion alone has no other kind of plugin
            mending.restore_skills()
            mending.restore_servers()
        result = mending.result(in_record)
        files.keep(stage)
    return result


class _Mending:
    """Scion reads no SKILL.md and checks only a server's form, so it installs parts that the loader skips."""

    def __init__(self, bundle: Bundle, files: Files, stage: Stage) -> None:
        self._bundle = bundle
        self._files = files
        self._stage = stage
        self._whole = files.tree(bundle.digest)
        self._public = without(self._whole, *withheld(bundle, files))
        self._clean = dict(files.tree(bundle.clean))
        self._skills = list(bundle.skills)
        self._servers = dict(bundle.servers)
        self._skipped = list(bundle.skipped)
        self._warnings = list(bundle.warnings)

    def restore_skills(self) -> None:
        """claude loads a SKILL.md whatever it holds, and copilot finds one at any depth."""
        for skipped in (each for each in self._bundle.skipped if each.kind == "skill"):
            folder = f"skills/{skipped.name}"
            if node := self._public.get(f"{folder}/{SKILL}"):
                with suppress(StoreError):  # a dry run has not kept a file that was too large to read
                    self._restore_skill(skipped, folder, node)
        for path in self._public.keys() - self._clean.keys() - {_HIDES_SKILLS}:
            is_nested = path.endswith(f"/{SKILL}") and not SKILL_FILE.fullmatch(path)
            if is_nested and path.rpartition("/")[0] in self._clean:
                self._clean[path] = self._public[path]
                self._reword(r" not installed(?=: a skill must be at)", " loaded only by some harnesses")

    def restore_servers(self) -> None:
        """What looks fatal for a server may not be: copilot fills in a variable, and an image may have a module."""
        doubtful = [each for each in self._bundle.skipped if each.kind == "server" and each.name]
        if not doubtful:
            return
        declared = json_object(MCP, self._files.read(self._whole[MCP].sha256))["mcpServers"]
        for skipped in doubtful:
            with suppress(Invalid):
                server = check_server(declared.get(skipped.name), self._clean, FolderSurvey())
                self._servers[skipped.name] = sealed_server(server)
                self._keep(skipped, "mcp server", "may not start")
        kept = {name: entry for name, entry in declared.items() if name in self._servers}
        if len(kept) == len(declared):
            self._clean[MCP] = self._clean[MCP]._replace(sha256=self._unmarked(MCP).sha256)
        else:
            self._write(MCP, json_bytes({"$schema": MCP_SCHEMA, "mcpServers": kept}))

    def result(self, in_record: bool) -> Bundle:
        changes: dict[str, Any] = {
            "as_read": self._stage.add_tree(self._public),
            "digest": self._bundle.digest if in_record else self._published(),
            "clean": self._stage.add_tree(self._clean),
            "skills": tuple(sorted(self._skills, key=lambda skill: skill.name.encode())),
            "servers": dict(sorted(self._servers.items())),
            "skipped": tuple(self._skipped),
            "restored": tuple(each for each in self._bundle.skipped if each not in self._skipped),
            "warnings": tuple(self._warnings),
        }
        return self._bundle.replace(**changes)

    def _published(self) -> str:
        """Scion hands these bytes to the harness as they are. It skips a bad server by itself."""
        mends = {path: node._replace(private=False) for path, node in self._clean.items()}
        if self._whole.get(MCP, Node("")).sha256:
            with suppress(StoreError):
                mends[MCP] = self._unmarked(MCP)
        return self._stage.add_tree(without(self._whole, _HIDES_SKILLS) | mends)

    def _restore_skill(self, skipped: Skipped, folder: str, node: Node) -> None:
        name = skipped.name
        text = _described(name, self._files.read(node.sha256).decode("utf-8-sig", errors="replace"))
        self._clean |= {
            path: each for path, each in self._public.items() if f"{path}/".startswith(f"{folder}/")
        }
        self._write(f"{folder}/{SKILL}", text.encode())
        declared = read_front_matter(text).fields.get("name")
        declared = declared.strip() if isinstance(declared, str) else ""
        self._skills.append(
            Skill(name=name, size=len(text.encode()), declared=None if declared == name else declared)
        )
        self._keep(skipped, "skill", "was mended")

    def _keep(self, skipped: Skipped, kind: str, verdict: str) -> None:
        subject = f": {kind} {quoted(skipped.name)}"
        self._skipped.remove(skipped)
        self._reword(f"(?<={re.escape(subject)}) skipped:", f" is installed, as Scion would, but {verdict}:")

    def _reword(self, pattern: str, new: str) -> None:
        self._warnings = [re.sub(pattern, new, warning, count=1) for warning in self._warnings]

    def _write(self, path: str, data: bytes) -> None:
        self._clean[path] = self._clean[path]._replace(sha256=self._stage.add_bytes(data))

    def _unmarked(self, path: str) -> Node:
        data = self._files.read(self._whole[path].sha256).removeprefix(BOM_UTF8)
        return self._whole[path]._replace(sha256=self._stage.add_bytes(data))


def _described(folder: str, text: str) -> str:
    """A SKILL.md that every harness can read. Its first line of text stands in for a missing description."""
    try:
        matter = read_front_matter(text)
    except Unreadable:
        switch = "disable-model-invocation: true\n" if _NOT_FOR_THE_MODEL.search(text) else ""
        matter = read_front_matter(
            f"---\nname: {json.dumps(folder, ensure_ascii=False)}\n{switch}---\n{text}"
        )
    written = matter.fields.get("description")
    if isinstance(written, str) and written.strip():
        return matter.text
    found = re.search(r"(?m)^description: *(\S.*)", matter.rest) or re.search(r"(\w.*)", matter.rest)
    description = (in_words(written).strip() if written else "") or (found[1].strip() if found else folder)
    return edited(matter, {"description": description[:_LONGEST_DESCRIPTION]}, None).text
