"""A bundle part-way through loading."""

from codecs import BOM_UTF8
from dataclasses import dataclass

from controller.bundles.folder import MAX_DOCUMENT, Survey, too_large
from controller.bundles.problems import Findings
from store.stage import Stage
from store.tree import Tree, without


@dataclass
class Draft:
    """`clean` starts as the tree that was read, and each component edits it into what will be installed."""

    stage: Stage
    survey: Survey
    clean: Tree
    findings: Findings

    def read(self, path: str) -> bytes:
        """A file as it was staged."""
        if self.survey.sizes[path] > MAX_DOCUMENT:
            raise too_large(path.rpartition("/")[2])
        return self.stage.read(self.clean[path].sha256)

    def rewrite(self, path: str, data: bytes) -> None:
        self.clean[path] = self.clean[path]._replace(sha256=self.stage.add_bytes(data))

    def strip_bom(self, path: str) -> None:
        """codex cannot read a file that has one."""
        if (data := self.read(path)).startswith(BOM_UTF8):
            self.rewrite(path, data.removeprefix(BOM_UTF8))

    def drop(self, *paths: str) -> None:
        self.clean = without(self.clean, *paths)
