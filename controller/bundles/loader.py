"""Load an Agent Plugins 1.0.0 bundle: stage its files, and work out what of it can be installed."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from controller.bundles.draft import Draft
from controller.bundles.generated import drop_generated
from controller.bundles.manifest import MANIFEST, Manifest, read_manifest
from controller.bundles.parts import NativeParts, load_parts
from controller.bundles.problems import Findings, Invalid, Rejected
from controller.bundles.servers.mcp import MCP, load_servers, requested_variables
from controller.bundles.skills import SKILL_FILE, load_skills
from controller.bundles.walking.folder import MAX_DOCUMENT, BundleFolder, WholeFolder
from controller.bundles.walking.survey import FolderSurvey
from controller.bundles.walking.walk import survey_folder
from controller.bundles.withholding import withhold
from store.model.bundle import Bundle, Origin, sealed_server
from store.staged.stage import Stage
from store.text import printable, some_of
from store.tree import DIRECTORY, Node, Tree

if TYPE_CHECKING:
    from controller.bundles.working_copy import WorkingCopy


def load_bundle(folder: Path, stage: Stage, origin: Origin) -> Bundle:
    """A bundle that Scion has staged. Its digest covers all, but private files are not among those to install.

    Like the others here, raises `Rejected` if the plugin cannot be loaded.
    """
    with _opening(origin):
        opened = WholeFolder(folder)
    with opened:
        return stage_bundle(opened, read_manifest(opened, origin.path), stage, origin)


def load_working_copy(
    folder: Path,
    stage: Stage,
    origin: Origin,
    *,
    include: tuple[str, ...] = (),
    pass_env: tuple[str, ...] = (),
    repository: Path | None = None,
    to_launch: bool = True,
) -> Bundle:
    """A bundle that may be a git checkout. `repository` is the top of the export of a commit that holds it."""
    with _opening(origin):
        opened = _working_copy(folder, include, repository)
    return load_opened(opened, stage, origin, pass_env=pass_env, to_launch=to_launch)


def load_opened(
    opened: "WorkingCopy", stage: Stage, origin: Origin, *, pass_env: tuple[str, ...], to_launch: bool = True
) -> Bundle:
    """Closes the folder."""
    with opened:
        manifest = read_manifest(opened, origin.path)
        bundle = stage_bundle(
            opened, manifest, stage, origin, pass_env=pass_env, to_launch=to_launch, added=True
        )
    return bundle.replace(include=opened.include)


def survey_working_copy(folder: Path, include: tuple[str, ...] = ()) -> FolderSurvey:
    """What `load_working_copy` would read. Raises `OSError` or `Invalid`."""
    with _working_copy(folder, include, None) as opened:
        return survey_folder(opened)


def stage_bundle(
    folder: BundleFolder,
    manifest: Manifest,
    stage: Stage,
    origin: Origin,
    *,
    pass_env: tuple[str, ...] = (),
    to_launch: bool = True,
    added: bool = False,
) -> Bundle:
    """The expensive half of loading. A chain skips it for a plugin that a later template replaces.

    Only a plugin that is `added` has commands, sub-agents and hooks.
    """
    try:
        survey = survey_folder(folder)
        tree = _stage_files(folder, survey, manifest, stage)
    except Invalid as reason:
        raise Rejected(reason, name=manifest.name) from None

    findings = Findings(manifest.name)
    for warning in manifest.warnings:
        findings.warn(warning.code, warning, minor=True)
    _check_files(survey, tree, findings)
    draft = Draft(folder, stage, survey, dict(tree), findings, pass_env, manifest.converted is not None)
    draft.strip_bom(MANIFEST)
    skills = load_skills(draft)
    servers = load_servers(draft, to_launch=to_launch)
    drop_generated(draft)
    withhold(draft)
    try:
        native = load_parts(draft, skills, manifest.format) if added else NativeParts()
    except Invalid as reason:
        raise Rejected(reason, name=manifest.name) from None
    digest = stage.add_tree(tree)
    return Bundle(
        name=manifest.name,
        version=manifest.version,
        description=manifest.description,
        origin=loggable(origin),
        digest=digest,
        clean=digest if draft.clean == tree else stage.add_tree(draft.clean),
        skills=skills,
        servers={name: sealed_server(server) for name, server in servers.items()},
        skipped=tuple(findings.skipped),
        warnings=tuple(findings.warnings),
        pass_env=pass_env,
        format=manifest.format,
        requested_env=requested_variables(servers.values()) if manifest.converted else (),
        placeholder_files=tuple(path for path in _placeholder_files(manifest, survey) if path in draft.clean),
        parts=native.parts,
        hooks=native.hooks,
        hooks_fingerprint=native.fingerprint,
    )


def loggable(origin: Origin) -> Origin:
    """Escapes a path that is not valid Unicode, which the log cannot hold."""
    return origin.replace(
        **{key: printable(value) for key, value in vars(origin).items() if isinstance(value, str)}
    )


def _working_copy(folder: Path, include: tuple[str, ...], export: Path | None) -> "WorkingCopy":
    from controller.bundles.working_copy import WorkingCopy  # slow to import, and unused by templates

    return WorkingCopy(folder, include, export, exported=export is not None)


@contextmanager
def _opening(origin: Origin) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Rejected(f"cannot open the folder: {error.strerror}", path=origin.path) from None


def _stage_files(folder: BundleFolder, survey: FolderSurvey, manifest: Manifest, stage: Stage) -> Tree:
    if survey.sizes.get(MANIFEST) != len(manifest.data):
        raise Invalid(f"{MANIFEST} changed while it was being read, or is not named in lower case")
    tree = dict.fromkeys(survey.directories, DIRECTORY)
    parsed = {MCP, *_placeholder_files(manifest, survey)}
    for path, size in survey.sizes.items():
        if path == MANIFEST:
            sha = stage.add_bytes(manifest.data)
        elif size <= MAX_DOCUMENT and (path in parsed or SKILL_FILE.fullmatch(path)):
            sha = stage.add_bytes(b"".join(folder.chunks(path, size)))
        else:
            sha = stage.add_stream(folder.chunks(path, size))
        tree[path] = Node(sha, path in survey.executables)
    return tree


def _placeholder_files(manifest: Manifest, survey: FolderSurvey) -> list[str]:
    named = manifest.converted.placeholders if manifest.converted else ()
    in_skills = (path for path in named if path.startswith("skills/") and path in survey.sizes)
    return [path for path in in_skills if survey.sizes[path] <= MAX_DOCUMENT]


def _check_files(survey: FolderSurvey, tree: Tree, findings: Findings) -> None:
    if links := survey.passed_over:
        findings.warn(
            "link-skipped",
            f"skipped {len(links)} symlink(s) or special file(s) (not followed): {some_of(links)}",
        )
    spellings: dict[tuple[str, str], list[str]] = {}
    for path in tree:
        parent, _, name = path.rpartition("/")
        spellings.setdefault((parent, unicodedata.normalize("NFD", name).casefold()), []).append(path)
    if clashes := [path for paths in spellings.values() if len(paths) > 1 for path in paths]:
        findings.warn(
            "case-clash",
            f"names differ only by case, and would be one on macOS: {some_of(clashes)}; rename one",
        )
