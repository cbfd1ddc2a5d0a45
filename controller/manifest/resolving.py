"""Reading entries from their sources, side by side. One that is locked is read at its commit, and checked."""

import os
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass, replace

from controller.bundles.problems import quoted
from controller.formats.contents import contents
from controller.manifest.files.entries import PluginEntry, heading, is_folder
from controller.manifest.files.lockfile import Pin
from controller.manifest.files.pair import ManifestFiles
from controller.sources.address import Address
from controller.sources.checkout import LOCK
from controller.sources.choosing import Choice, Offered, choose, having
from controller.sources.intake import require_parts, staged
from controller.sources.parallel import side_by_side
from controller.sources.places import Candidate, CommitPlace, Taking
from controller.sources.reading import PluginSource, Reader, is_bare_repository
from controller.sources.repository import NoSuchRef
from controller.sources.shorthand import Location, expand
from reconcilers.fs.host import Host
from store.errors import PlugkeepError
from store.model.bundle import Bundle
from store.staged.stage import Stage
from store.text import some_of


@dataclass
class _Job:
    name: str
    entry: PluginEntry
    pin: Pin | None
    candidate: Candidate | None = None


class Resolver:
    def __init__(self, manifest: ManifestFiles, reader: Reader, stage: Stage, host: Host) -> None:
        self._manifest = manifest
        self._reader = reader
        self._stage = stage
        self._host = host

    def resolve(self, names: Iterable[str]) -> dict[str, Bundle | PlugkeepError]:
        """The sources come first, then the repositories that marketplaces point to."""
        jobs = [_Job(name, self._manifest.entries[name], self._manifest.pin(name)) for name in names]
        progress = self._host.progress
        errors = side_by_side(jobs, self._open, lambda job: self._locations(job)[0].url, progress)
        listed = [job for job in jobs if job.candidate and job.candidate.offer.remote]
        errors += side_by_side(listed, self._follow, _remote_url, progress)
        found: dict[str, Bundle | PlugkeepError] = {
            job.name: self._explained(job, why) for job, why in errors
        }
        for job in jobs:
            try:
                found[job.name] = found.get(job.name) or self._load(job)
            except PlugkeepError as error:
                found[job.name] = self._explained(job, error)
        return found

    def _locations(self, job: _Job) -> list[Location]:
        return [job.pin.location] if job.pin else job.entry.likely_locations(self._manifest.checkout)

    def _open(self, job: _Job) -> None:
        source = None
        for location in reversed(self._locations(job)):
            source = replace(self._source(job, location), otherwise=source)
        assert source
        candidate = self._choose(job, source)
        if candidate.offer.refusal:
            raise PlugkeepError(f"it cannot be added: {candidate.offer.refusal}")
        if job.pin and source.address:
            as_asked = candidate.origin.replace(ref=job.pin.ref, fixed=job.pin.fixed or None)
            candidate = replace(candidate, origin=as_asked)
        job.candidate = candidate.named(job.name)
        _prefetch(job)

    def _source(self, job: _Job, location: Location) -> PluginSource:
        url, path, ref = location
        if not is_folder(url):
            # As written, since it may have a credential.
            address = Address.parse(expand(job.entry.source)[0].url)
        elif not os.path.isdir(folder := self._manifest.checkout.absolute(url)):
            raise PlugkeepError(f"{quoted(url)} is not a folder; for git, give owner/repo or a whole URL")
        elif ref or is_bare_repository(folder):
            address = Address.parse(folder)
        else:
            return PluginSource(posixpath.normpath(posixpath.join(folder, path)))
        at = job.pin.marketplace_commit or job.pin.commit if job.pin else ref
        return PluginSource(path, address, at, whole=path == "." and not job.entry.skills)

    def _choose(self, job: _Job, source: PluginSource) -> Candidate:
        offers, entry = self._reader.offers(source), job.entry
        if named := [each for each in offers if each.name == (entry.plugin or job.name)]:
            return named[0]
        if not entry.plugin and len(offers) == 1:
            return offers[0]
        if not entry.plugin and entry.skills:
            chosen = choose(self._reader, Choice([source], skills=entry.skills), lambda _: [])
            offers = [each.candidate for each in chosen]
            if len(offers) == 1:
                return offers[0]
        raise PlugkeepError(
            f"the source has no plugin {quoted(entry.plugin or job.name)}; "
            f"name the table after one of {some_of([each.name for each in offers], 10)}"
        )

    def _follow(self, job: _Job) -> None:
        assert job.candidate
        job.candidate = self._reader.follow(job.candidate, job.pin.commit if job.pin else None)
        _prefetch(job)

    def _load(self, job: _Job) -> Bundle:
        assert job.candidate
        entry, pin = job.entry, job.pin
        bundle = staged(job.candidate, Taking(entry.skills, entry.include, entry.pass_env), self._stage)
        if bundle.name != job.name:
            raise PlugkeepError(f'the plugin there is named "{bundle.name}"; write {heading(bundle.name)}')
        if pin and not pin.holds(bundle):
            what = f"commit {bundle.origin.commit[:12]}" if bundle.origin.commit else "its folder"
            raise PlugkeepError(
                f"{what} does not match the digest in {LOCK} ({bundle.digest[:19]} is not {pin.digest[:19]}); "
                f"{self._relocking(job)}"
            )
        if not pin and entry.skills:
            # A misspelt skill would otherwise only be left out.
            _require_skills(job.candidate, entry.skills)
        require_parts(bundle)
        return bundle

    def _explained(self, job: _Job, error: PlugkeepError) -> PlugkeepError:
        text = str(error).replace("with --ref", "with ref").replace("with --plugin", "with plugin")
        if job.pin and isinstance(error, NoSuchRef):
            text = f"its locked commit is no longer in its repository; {self._relocking(job)}"
        return self._manifest.problem(job.name, text)

    def _relocking(self, job: _Job) -> str:
        if self._manifest.checkout.confined:
            return f"`plugkeep update {job.name} --project` takes what is there now"
        return f"to take what is there now, delete its table in {LOCK} and sync again"


def _remote_url(job: _Job) -> str:
    assert job.candidate and job.candidate.offer.remote
    return job.candidate.offer.remote.url


def _prefetch(job: _Job) -> None:
    if job.candidate and job.candidate.offer.is_local and isinstance(job.candidate.place, CommitPlace):
        job.candidate.place.prefetch([(job.candidate.offer, job.entry.skills)])


def _require_skills(candidate: Candidate, skills: tuple[str, ...]) -> None:
    (has,) = contents(candidate.place.files, [candidate.offer])
    having([Offered(candidate, has)], skills)
