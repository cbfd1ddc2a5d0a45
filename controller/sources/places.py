"""An opened folder or commit, and the plugins that could be taken from it."""

import os
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, Self

from controller.bundles.problems import quoted
from controller.formats.layout import BundleLayout, plan_bundle
from controller.formats.loading import load_layout, load_offer, within_limits
from controller.formats.offer import Offer
from controller.formats.repository_name import repository_name
from controller.formats.source import FolderSource, Kind, ListedSource
from controller.sources.address import Address
from controller.sources.checkout import Checkout, as_committed
from controller.sources.export import FOLDER, LINK, SUBMODULE, Export
from store.errors import PlugkeepError
from store.model.bundle import Bundle, Origin
from store.staged.stage import Stage
from store.text import some_of

if TYPE_CHECKING:
    from controller.sources.repository import Repository


class Taking(NamedTuple):
    """The options that decide what is staged."""

    skills: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    pass_env: tuple[str, ...] = ()


class FolderPlace:
    def __init__(self, files: FolderSource, named: str, checkout: Checkout | None = None) -> None:
        """`named` is the folder as the user spelled it, with any link in its path kept."""
        self._checkout = checkout
        self.files = files
        self._named = named

    def origin(self, path: str, plugin: str | None) -> Origin:
        inside = posixpath.relpath(path, self.files.start)
        whole = self.files.top / path if inside.split("/")[0] == ".." else f"{self._named}/{inside}"
        return Origin(path=posixpath.normpath(whole), plugin=plugin)

    def has(self, path: str) -> bool:
        return os.path.lexists(self.files.top / path)

    def load(self, offer: Offer, origin: Origin, taking: Taking, stage: Stage) -> Bundle:
        skills, include, pass_env = taking
        files, checkout = self.files, self._checkout
        if checkout and not files.top.is_relative_to(checkout.folder):
            needs = plan_bundle(files, offer, skills, include).needs
            checkout.require_links_inside(str(files.top / path) for path in needs)
        bundle = load_offer(files, offer, stage, origin, skills=skills, include=include, pass_env=pass_env)
        return as_committed(bundle, stage) if checkout else bundle


class CommitPlace:
    files: ListedSource  # once `enter` has been called

    def __init__(self, repository: "Repository", address: Address, ref: str | None) -> None:
        self.repository = repository
        self.address = address
        self.ref = ref
        self._exports: dict[tuple[str, ...], Export] = {}

    def enter(self, folder: str) -> None:
        """List the files that reading `folder` needs."""
        repository, url = self.repository, self.address.public
        if repository.list_files(folder):
            entries = [entry for each in repository.folders.values() for entry in each.values()]
            self.files = ListedSource(
                repository_name(url),
                [entry.path for entry in entries if entry.mode not in (FOLDER, SUBMODULE)],
                {entry.path for entry in entries if entry.mode == LINK},
                self._read,
            )
        if self.files.kind(folder) is not Kind.FOLDER:
            raise PlugkeepError(f"{url} has no folder {quoted(folder)} at commit {repository.commit[:12]}")

    def origin(self, path: str, plugin: str | None) -> Origin:
        url, commit, fixed = self.address.public, self.repository.commit, self.repository.fixed or None
        return Origin(path=path, url=url, ref=self.ref, commit=commit, fixed=fixed, plugin=plugin)

    def has(self, path: str) -> bool:
        folder, name = posixpath.split(posixpath.normpath(path))
        return name in self.repository.folders.get(folder, {})

    def prefetch(self, offers: Iterable[tuple[Offer, tuple[str, ...]]]) -> None:
        """One request for the files of several plugins, each with its choice of skills."""
        needs: list[str] = []
        for offer, skills in offers:
            with suppress(PlugkeepError):  # loading says what is wrong
                needs += plan_bundle(self.files, offer, skills).needs
        self.repository.prefetch(needs)

    def load(self, offer: Offer, origin: Origin, taking: Taking, stage: Stage) -> Bundle:
        return within_limits(
            partial(plan_bundle, self.files, offer, taking.skills, taking.include),
            lambda layout: self._load(layout, origin, taking, stage),
        )

    def _load(self, layout: BundleLayout, origin: Origin, taking: Taking, stage: Stage) -> Bundle:
        key = (layout.root, *layout.needs)
        if key not in self._exports:
            self._exports[key] = self.repository.export(layout.root, layout.needs)
        export = self._exports[key]
        bundle = load_layout(
            layout, export.top, stage, origin, include=taking.include, pass_env=taking.pass_env, exported=True
        )
        if not export.unfetched:
            return bundle
        warning = (
            f'plugin "{bundle.name}": submodules and Git LFS files are not fetched: {some_of(export.unfetched)}; '
            "if it needs them, clone it yourself and add the folder"
        )
        return bundle.replace(warnings=(*bundle.warnings, warning))

    def _read(self, paths: Sequence[str]) -> Mapping[str, bytes]:
        entries = [self.repository.folders[folder][name] for folder, name in map(posixpath.split, paths)]
        return {entry.path: data for entry, data in self.repository.read(entries)}


Place = FolderPlace | CommitPlace


@dataclass(frozen=True)
class Candidate:
    """A plugin that a source offers."""

    place: Place
    offer: Offer
    origin: Origin

    @classmethod
    def of(cls, place: Place, within: str, offer: Offer) -> Self:
        """Its origin is what finds it again: its own folder, or else the place that lists it and its name."""
        origin = place.origin(offer.path, None) if offer.stands_alone else place.origin(within, offer.name)
        return cls(place, offer, origin)

    @property
    def name(self) -> str:
        return self.offer.name

    def named(self, name: str) -> Self:
        """Skills with no manifest have no name but their folder's, which differs from clone to clone."""
        return self if self.offer.skills is None else replace(self, offer=replace(self.offer, name=name))

    def has(self, path: str) -> bool:
        return self.place.has(posixpath.join(self.offer.path, path))

    def load(self, taking: Taking, stage: Stage) -> Bundle:
        return self.place.load(self.offer, self.origin, taking, stage)
