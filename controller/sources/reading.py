"""Opening a source, as typed or as logged, to see what it offers."""

import os
import posixpath
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from controller.bundles.manifest import MANIFEST
from controller.bundles.problems import quoted
from controller.bundles.template_config import find_config
from controller.bundles.templates import folder_of
from controller.formats.loading import open_folder
from controller.formats.offers import find_offers
from controller.sources.address import Address
from controller.sources.checkout import Checkout
from controller.sources.places import Candidate, CommitPlace, FolderPlace
from controller.sources.shorthand import DESCRIBING, expand, folder_inside, is_owner_repo
from reconcilers.fs.host import Host
from store.errors import PlugkeepError, UsageError
from store.model.bundle import Origin
from store.text import printable

if TYPE_CHECKING:
    from controller.sources.repository import Repository


@dataclass(frozen=True)
class PluginSource:
    """A folder, or with `address` a place in a repository."""

    path: str
    address: Address | None = None
    ref: str | None = None
    otherwise: "PluginSource | None" = None  # what was meant, if the repository has no such ref
    mistaken_for: str = ""  # the folder that the user may have meant
    whole: bool = False  # all of the repository is likely to be needed

    @classmethod
    def parse(cls, text: str, ref: str | None = None, path: str = ".") -> "PluginSource":
        """A local repository is read as the folder that it is, unless it is bare or a ref is given."""
        local = os.path.abspath(folder_of(Path(os.path.expanduser(text))))
        if text and os.path.isfile(local):
            local = DESCRIBING.sub("", local, count=1)
        if not text or not os.path.isdir(local):
            return cls._remote(text, ref, path)
        if printable(local) != local:
            raise PlugkeepError(f"{printable(local)}: its path is not plain UTF-8; rename it")
        if ref is not None or is_bare_repository(local):
            return cls(folder_inside(".", path), Address.parse(local), ref)
        return cls(posixpath.normpath(posixpath.join(local, folder_inside(".", path))))

    @classmethod
    def _remote(cls, text: str, ref: str | None, path: str) -> "PluginSource":
        locations = expand(text)
        if (text and set(locations[0].url).isdisjoint(":@?")) or os.path.lexists(text):
            raise PlugkeepError(f"{quoted(text)} is not a folder; for git, give owner/repo or a whole URL")
        if text.startswith("/"):
            raise PlugkeepError("the source is not a folder")
        if ref is not None and locations[0].ref is not None:
            locations = [each for each in locations if each.ref == ref]
            if not locations:
                raise UsageError("the source names a branch, tag or commit, and --ref names another")
        source = None
        for each in reversed(locations):
            inside, named = folder_inside(each.path, path), ref if each.ref is None else each.ref
            source = cls(inside, Address.parse(each.url), named, source, text if is_owner_repo(text) else "")
        assert source
        return source

    @classmethod
    def of(cls, origin: Origin, ref: str | None = None) -> Self:
        if origin.url:
            return cls(origin.path, Address.parse(origin.url), origin.ref if ref is None else ref)
        if ref is not None:
            raise UsageError(f"--ref is for git, and this plugin was added from the folder {origin.path}")
        return cls(origin.path)


class Reader(ExitStack):
    """A commit is fetched once, however many plugins come from it. What it opens lasts until it is closed."""

    def __init__(self, host: Host, checkout: Checkout | None = None) -> None:
        """With `checkout`, it reads for the manifest in that folder."""
        super().__init__()
        self.checkout = checkout
        self._host = host
        self._commits: dict[tuple[Address, str | None], CommitPlace] = {}
        self._offers: dict[PluginSource, list[Candidate]] = {}

    def offers(self, source: PluginSource) -> list[Candidate]:
        if source not in self._offers:
            place, within = (
                self._open_commit(source) if source.address else self._open_folder(Path(source.path))
            )
            self._offers[source] = [
                Candidate.of(place, within, each) for each in find_offers(place.files, within)
            ]
        return self._offers[source]

    def follow(self, entry: Candidate, commit: str | None = None) -> Candidate:
        """The plugin that a marketplace lists in another repository: at `commit`, or where the entry says."""
        remote = entry.offer.remote
        assert remote
        place = self.commit(Address.parse(remote.url), commit or remote.commit or remote.ref)
        offer = entry.offer.fetched()
        place.enter(offer.path)
        origin = place.origin(offer.path, offer.name)
        return Candidate(
            place, offer, origin.replace(ref=remote.ref or remote.commit, listed_in=entry.origin)
        )

    def commit(self, address: Address, ref: str | None, *, whole: bool = False) -> CommitPlace:
        if (address, ref) not in self._commits:
            self._commits[address, ref] = CommitPlace(self._fetch(address, ref, whole), address, ref)
        return self._commits[address, ref]

    def _open_folder(self, folder: Path) -> tuple[FolderPlace, str]:
        if self.checkout:
            self.checkout.require_inside(str(folder))
        if folder.is_dir() and not os.path.lexists(folder / MANIFEST) and find_config(folder):
            raise UsageError(f"{folder} is a template; use `plugkeep apply`, or name a bundle with --path")
        files = self.enter_context(open_folder(folder))
        return FolderPlace(files, str(folder), self.checkout), files.start

    def _open_commit(self, source: PluginSource) -> tuple[CommitPlace, str]:
        from controller.sources.repository import FetchFailed, NoSuchRef

        assert source.address
        try:
            place = self.commit(source.address, source.ref, whole=source.whole)
        except NoSuchRef as missing:
            if not source.otherwise:
                raise
            try:
                return self._open_commit(source.otherwise)
            except NoSuchRef:
                raise missing from None
        except FetchFailed as failure:
            if not source.mistaken_for:
                raise
            raise PlugkeepError(f"{quoted(source.mistaken_for)} is not a folder, and {failure}") from None
        place.enter(source.path)
        return place, source.path

    def _fetch(self, address: Address, ref: str | None, whole: bool) -> "Repository":
        from controller.sources.repository import Repository  # slow to import, and unused by folders

        if self.checkout:
            self.checkout.require_remote(address.public)
        self._host.progress(f"fetching {address.public}", 0, 1)
        scratch = self.enter_context(tempfile.TemporaryDirectory(prefix="plugkeep-"))
        return Repository(address, ref, Path(scratch), self._host.env, small=whole)


def is_bare_repository(folder: str) -> bool:
    return os.path.isfile(f"{folder}/HEAD") and os.path.isdir(f"{folder}/objects")
