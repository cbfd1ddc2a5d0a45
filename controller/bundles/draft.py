"""A bundle part-way through loading."""

from codecs import BOM_UTF8
from dataclasses import dataclass, field

from controller.bundles.problems import Findings, Invalid, WithheldError
from controller.bundles.walking.folder import MAX_DOCUMENT, BundleFolder, too_large
from controller.bundles.walking.left_out import remedy
from controller.bundles.walking.survey import FolderSurvey
from store.staged.stage import Stage
from store.text import printable
from store.tree import Tree, without


@dataclass(eq=False)
class Draft:
    """`clean` starts as the tree that was read, and each component edits it into what will be installed."""

    folder: BundleFolder
    stage: Stage
    survey: FolderSurvey
    clean: Tree
    findings: Findings
    pass_env: tuple[str, ...] = ()
    asks_for_variables: bool = False  # ${NAME} in a server is a request, not text
    required: set[str] = field(default_factory=set)

    def require(self, path: str) -> None:
        """Note that a server cannot do without a path."""
        self.required.add(path)
        if above := self.survey.left_out_at(path):
            raise WithheldError(
                remedy(above, self.survey.left_out[above], can_include=self.folder.can_include)
            )

    def head(self, path: str) -> bytes:
        return self.folder.head(self.folder.source(path))

    def read(self, path: str) -> bytes:
        """A file as it was staged."""
        if self.survey.sizes[path] > MAX_DOCUMENT:
            raise too_large(path.rpartition("/")[2])
        return self.stage.read(self.clean[path].sha256)

    def parsed(self, path: str) -> bytes:
        """Any file as it was staged. From now on the stage can read it, even in a dry run."""
        size, sha = self.survey.sizes[path], self.clean[path].sha256
        is_new = size <= MAX_DOCUMENT and sha not in self.stage.parsed
        if is_new and self.stage.add_bytes(b"".join(self.folder.chunks(path, size))) != sha:
            raise Invalid(f"{printable(path)} changed while it was being read; try again")
        return self.read(path)

    def rewrite(self, path: str, data: bytes) -> None:
        self.clean[path] = self.clean[path]._replace(sha256=self.stage.add_bytes(data))

    def strip_bom(self, path: str) -> None:
        """codex cannot read a file that has one."""
        if (data := self.read(path)).startswith(BOM_UTF8):
            self.rewrite(path, data.removeprefix(BOM_UTF8))

    def drop(self, *paths: str) -> None:
        self.clean = without(self.clean, *paths)
