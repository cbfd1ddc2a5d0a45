"""Staging a planned bundle. The ordinary loader does it, from a folder that shows the plan's files."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TypeVar

from controller.bundles.loader import load_opened, load_working_copy
from controller.bundles.manifest import MANIFEST
from controller.bundles.problems import Rejected, quoted
from controller.bundles.servers.mcp import MCP
from controller.bundles.walking.private import is_closed
from controller.bundles.walking.survey import FolderSurvey, PastLimit, Why
from controller.bundles.working_copy import WorkingCopy
from controller.formats.layout import BundleLayout, Extent, plan_bundle
from controller.formats.manifests import is_bundle, marketplaces_of, readers_of
from controller.formats.offer import Offer
from controller.formats.offers import find_offers
from controller.formats.source import FolderSource, from_folder, is_within, join
from reconcilers.skills.front_matter import SKILL
from store.errors import PlugkeepError
from store.model.bundle import Bundle, Origin
from store.staged.stage import Stage
from store.text import printable, some_of
from store.tree import parents

T = TypeVar("T")


class PlannedCopy(WorkingCopy):
    """The rules for private files, ignored files and links apply to each placed file where it really is."""

    def __init__(self, layout: BundleLayout, top: Path, include: Sequence[str], *, exported: bool) -> None:
        assert layout.placed is not None
        if exported:  # a plugin that is only a marketplace's entry needs no file
            (top / layout.root).mkdir(parents=True, exist_ok=True)
        super().__init__(top / layout.root, include, top, exported=exported)
        self.placed = layout.placed
        self.include = tuple(sorted({_as_placed(path, layout) for path in self.include}))
        self._layout = layout
        self._written = layout.rewritten | layout.generated
        skills = (join(origin, SKILL) for origin in layout.placed.values())
        self._public = [*layout.documents[:1], *skills, *layout.placed.values()]

    def public_mode(self) -> int:
        """With no manifest to measure by, the first few skills stand in."""
        statuses = [status for path in self._public[:8] if (status := self.status(path))]
        return max((status.st_mode & 0o044 for status in statuses), default=0)

    def document(self, name: str) -> bytes:
        return self._written.get(name) or super().document(name)

    def chunks(self, path: str, size: int) -> Iterator[bytes]:
        return iter([self._written[path]]) if path in self._written else super().chunks(path, size)

    def complete(self, survey: FolderSurvey) -> FolderSurvey:
        for path, data in self._written.items():
            if path in survey.sizes or path in self._layout.generated:
                survey.sizes[path] = len(data)
        statuses = filter(None, map(self.status, self._layout.documents))
        if MCP in self._written and any(is_closed(each.st_mode, self.public_mode()) for each in statuses):
            survey.taken_anyway[MCP] = Why.CLOSED
        # Git keeps no empty folder, and the digest must not tell a checkout from its commit.
        survey.directories = sorted({folder for path in survey.sizes for folder in parents(path)})
        survey.sizes = dict(sorted(survey.sizes.items(), key=lambda item: item[0].split("/")))
        given = self.include
        read = {from_folder(path, self._layout.root) for path in self._layout.documents}
        self.include = tuple(path for path in given if path not in read)
        survey = super().complete(survey)
        self.include = given
        return survey


def load_layout(
    layout: BundleLayout,
    top: Path,
    stage: Stage,
    origin: Origin,
    *,
    include: tuple[str, ...] = (),
    pass_env: tuple[str, ...] = (),
    exported: bool = False,
) -> Bundle:
    """`top` holds what the layout needs. Raises `Rejected`."""
    if layout.placed is None:
        return load_working_copy(
            top / layout.root,
            stage,
            origin,
            include=include,
            pass_env=pass_env,
            repository=top if exported else None,
        )
    with _opening(origin.path):
        opened = PlannedCopy(layout, top, include, exported=exported)
    bundle = load_opened(opened, stage, origin, pass_env=pass_env)
    return bundle.replace(
        skipped=(*layout.findings.skipped, *bundle.skipped),
        warnings=(*layout.findings.warnings, *bundle.warnings),
        chosen_skills=layout.chosen_skills,
        other_skills=layout.other_skills,
    )


def within_limits(plan: Callable[[Extent], BundleLayout], load: Callable[[BundleLayout], T]) -> T:
    """Loads the fullest plan that is not too large."""
    tried: list[list[str]] = []
    for extent in (Extent.FULL, Extent.NEEDED):
        try:
            layout = plan(extent)
            if layout.needs not in tried:
                tried.append(layout.needs)
                return load(layout)
        except PlugkeepError as error:
            if not isinstance(error.reason if isinstance(error, Rejected) else error, PastLimit):
                raise
    return load(plan(Extent.TRIMMED))


def load_offer(
    source: FolderSource,
    offer: Offer,
    stage: Stage,
    origin: Origin,
    *,
    skills: Sequence[str] = (),
    include: tuple[str, ...] = (),
    pass_env: tuple[str, ...] = (),
) -> Bundle:
    return within_limits(
        partial(plan_bundle, source, offer, skills, include),
        lambda layout: load_layout(layout, source.top, stage, origin, include=include, pass_env=pass_env),
    )


def load_folder(
    folder: Path,
    stage: Stage,
    origin: Origin,
    *,
    skills: Sequence[str] = (),
    include: tuple[str, ...] = (),
    pass_env: tuple[str, ...] = (),
) -> Bundle:
    """The folder's only plugin, or the one that `origin` names."""
    with open_folder(folder) as source:
        offer = the_offer(source, origin.plugin)
        return load_offer(source, offer, stage, origin, skills=skills, include=include, pass_env=pass_env)


def load_all(
    folder: Path, stage: Stage, *, include: tuple[str, ...], pass_env: tuple[str, ...]
) -> Iterator[Bundle | Rejected]:
    """Each plugin that is in the folder itself, for checking. A lone plugin.json is held to the specification."""
    origin = Origin(path=str(folder))
    with open_folder(folder) as source:
        start = source.start
        is_foreign = marketplaces_of(source, start) or any(each.format for each in readers_of(source, start))
        if is_bundle(source, start) or (MANIFEST in source.entries(start) and not is_foreign):
            yield load_working_copy(folder, stage, origin, include=include, pass_env=pass_env)
            return
        local = [offer for offer in find_offers(source, start) if not offer.remote]
        if not local:
            raise PlugkeepError(f"every plugin that {printable(str(folder))} lists is in another repository")
        for offer in local:
            own = tuple(path for path in include if len(local) == 1 or source.kind(join(offer.path, path)))
            try:
                origin = Origin(path=str(folder / posixpath.relpath(offer.path, start)))
                yield load_offer(source, offer, stage, origin, include=own, pass_env=pass_env)
            except Rejected as rejection:
                yield rejection


def is_bundle_folder(folder: Path) -> bool:
    with open_folder(folder) as source:
        return is_bundle(source, source.start)


def open_folder(folder: Path) -> FolderSource:
    with _opening(str(folder)):
        return FolderSource(folder)


def the_offer(source: FolderSource, name: str | None) -> Offer:
    offers = find_offers(source, source.start)
    place, names = printable(str(source.top / source.start)), some_of([offer.name for offer in offers], 20)
    matches = [offer for offer in offers if name in (None, offer.name)]
    if not matches:
        raise PlugkeepError(f"{place} has no plugin {quoted(str(name))}; it has {names}")
    if len(matches) > 1:
        raise PlugkeepError(f"{place} has several plugins ({names}); name one with --plugin")
    if remote := matches[0].remote:
        raise PlugkeepError(f'plugin "{matches[0].name}" is in another repository, {remote.url}')
    return matches[0]


@contextmanager
def _opening(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Rejected(f"cannot open the folder: {error.strerror}", path=path) from None


def _as_placed(path: str, layout: BundleLayout) -> str:
    """`--include` takes a path as it is in the plugin's folder, or as it is in the bundle."""
    whole = posixpath.normpath(join(layout.root, path))
    for placed, origin in (layout.placed or {}).items():
        if is_within(whole, origin):
            return join(placed, from_folder(whole, origin))
    return path
