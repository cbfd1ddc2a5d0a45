"""A chain whose last template is read from the Hub, by its id."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from controller.agents.followed import Reading, TemplateChain, Unavailable
from controller.bundles.problems import Invalid
from reconcilers.fs.host import Host
from store.errors import PlugkeepError
from store.model.bundle import Bundle, Origin
from store.model.settings import HubTemplate
from store.staged.stage import Stage
from store.store import Store
from store.tree import sha256

if TYPE_CHECKING:
    from controller.scion.hub import Hub, TemplateManifest

HUB = "hub://"  # before the name of a template of the Hub, where another has its folder


@dataclass(frozen=True)
class HubChain(TemplateChain):
    """Its `folders` are the local parents."""

    template: HubTemplate
    token_folder: str  # Scion's own

    remote: ClassVar[bool] = True

    def __str__(self) -> str:
        scope = f"{self.template.scope} " if self.template.scope else ""
        return f'the Hub\'s {scope}template "{self.template.name}"'

    @property
    def templates(self) -> tuple[str, ...]:
        return *self.folders, HUB + self.template.name

    def version(self, host: Host) -> str:
        """The Hub's own content hash would miss a rename or a change of mode."""
        with self._opened(host) as (_, manifest):
            return sha256(manifest.model_dump_json(include={"files"}).encode())

    def read(self, store: Store, stage: Stage, host: Host) -> Reading:
        from controller.scion.download import Download

        with self._opened(host) as (hub, manifest), store.files.scratch_folder() as scratch:
            copy, name = scratch / self.template.name, self.templates[-1]
            try:
                left_out = Download(hub, manifest, store.files.blobs, copy).run()
            except (Invalid, OSError) as error:
                why = error.strerror if isinstance(error, OSError) else str(error).replace(str(copy), name)
                raise PlugkeepError(f"agent plugins: {self}: {why}") from None
            reading = TemplateChain((*self.folders, str(copy))).read(store, stage, host)
        return reading._replace(
            bundles=tuple(_relabelled(bundle, str(copy), name) for bundle in reading.bundles),
            warnings=(*left_out, *reading.warnings),
        )

    def remarks(self, reading: Reading) -> Iterator[str]:
        yield from (f"template {Path(folder).name} was read from {folder}" for folder in self.folders)
        template = self.template
        yield f"template {template.name} was read from the Hub (scope {template.scope or 'unknown'}, id {template.id})"

    @contextmanager
    def _opened(self, host: Host) -> Iterator[tuple["Hub", "TemplateManifest"]]:
        from controller.scion.hub import Hub, HubUnknown  # httpx is slow to import, and a start needs none

        try:
            hub = Hub(self.template.hub, Path(self.token_folder), host.env)
        except PlugkeepError as error:  # this shell's proxy or certificates
            raise Unavailable(f"{self} cannot be read: {error}") from None
        try:
            with hub:
                manifest = hub.template(self.template.id)
                if manifest.status == "pending" or not manifest.files:
                    raise HubUnknown("its upload is not finished")
                yield hub, manifest
        except HubUnknown as error:
            why = "it no longer has it, or one of its files" if error.status == 404 else error
            raise Unavailable(f"{self} cannot be read from {self.template.hub}: {why}") from None


def _relabelled(bundle: Bundle, folder: str, name: str) -> Bundle:
    def moved(origin: Origin | None) -> Origin | None:
        return origin.replace(template=name) if origin and origin.template == folder else origin

    return bundle.replace(origin=moved(bundle.origin), replaces=moved(bundle.replaces))
