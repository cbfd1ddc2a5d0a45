"""skills/: each folder directly inside it that holds a SKILL.md."""

import re
from collections.abc import Iterator
from typing import Any

from controller.bundles.draft import Draft
from controller.bundles.front_matter import SKILL, read_front_matter
from controller.bundles.problems import Invalid, quoted
from reconcilers.draft import Staged
from store.bundle import Bundle, Skill, Skipped
from store.text import printable, some_of

SKILL_FILE = re.compile(r"skills/([^/]+)/SKILL\.md")

_SKILL_OR_ITS_FILE = re.compile(r"skills/([^/.]+)(?:/SKILL\.md)?")
_STANDARD_KEYS = {"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
_STANDARD_NAME = re.compile(r"[a-z0-9]+(?:-[a-z0-9]+)*")
_MAX_DESCRIPTION = 1024


def load_skills(draft: Draft) -> tuple[Skill, ...]:
    _report_unusable(draft)
    skills: list[Skill] = []
    skipped: list[str] = []
    oddities: dict[str, list[str]] = {}
    for name in (match[1] for match in map(SKILL_FILE.fullmatch, draft.survey.sizes) if match):
        try:
            skill, odd = _load_skill(draft, name)
        except Invalid as reason:
            draft.findings.skip("skill", name, reason)
            skipped.append(f"skills/{name}")
        else:
            skills.append(skill)
            if odd:
                oddities[name] = odd
    draft.drop(*skipped)
    if oddities:
        kinds = list(dict.fromkeys(kind for odd in oddities.values() for kind in odd))
        draft.findings.warn(
            f"non-standard front matter ({some_of(kinds)}) in {some_of(list(oddities), 3)}; installed anyway"
        )
    _handle_misplaced(draft, {skill.name for skill in skills})
    return tuple(skills)


def unloaded_skills(bundle: Bundle, staged: Staged, harness: str) -> Iterator[Skipped]:
    """The skills that are installed, but that this harness is known to pass over."""
    tree = staged.tree(bundle.clean)
    for skill in bundle.skills:
        fields, _, _ = read_front_matter(staged.read(tree[f"skills/{skill.name}/{SKILL}"].sha256))
        for objector, objection in _objections(fields):
            if objector == harness:
                yield Skipped(kind="skill", name=skill.name, reason=f"{harness} {objection}")


def _report_unusable(draft: Draft) -> None:
    fix = "links are never followed, so put a copy in the bundle"
    if "skills" in draft.survey.sizes:
        draft.findings.warn("skills ignored: skills is not a directory")
    if "skills" in draft.survey.passed_over:
        draft.findings.warn(f"skills ignored: skills is a symlink or special file; {fix}")
    linked = list(filter(None, map(_SKILL_OR_ITS_FILE.fullmatch, draft.survey.passed_over)))
    for match in linked:
        draft.findings.skip("skill", match[1], f"{printable(match[0])} is a symlink or special file; {fix}")
    draft.drop(*(f"skills/{match[1]}" for match in linked))


def _load_skill(draft: Draft, name: str) -> tuple[Skill, list[str]]:
    path = f"skills/{name}/{SKILL}"
    data = draft.read(path)
    fields, text, requoted = read_front_matter(data)
    for key in ("name", "description"):
        value = fields.get(key)
        if value is not None and not isinstance(value, str):
            raise Invalid(f'{SKILL}: "{key}" must be text; put it in quotes')
        if not value or value.isspace():
            raise Invalid(f'{SKILL} has no "{key}"; add it to the front matter')
    if fields["name"] != name:
        raise Invalid(f"{SKILL}: name {quoted(fields['name'])} is not its folder's; make the two the same")

    for harness, objection in _objections(fields):
        draft.findings.warn(f"skill {quoted(name)}: {harness} {objection}")
    if (installed := text.encode()) != data:
        draft.rewrite(path, installed)
    odd = ["a value that needed quotes"] if requoted else []
    return Skill(name=name, size=len(installed)), [*odd, *_oddities(fields)]


def _objections(fields: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if len(fields["description"].strip()) > _MAX_DESCRIPTION:
        yield "copilot", f"does not load a description of over {_MAX_DESCRIPTION} characters; shorten it"
    if not isinstance(fields.get("metadata"), dict | None):
        yield "codex", 'does not load it unless "metadata" is a mapping'


def _oddities(fields: dict[str, Any]) -> Iterator[str]:
    yield from (f"key {quoted(key)}" for key in fields if key not in _STANDARD_KEYS)
    if len(fields["name"]) > 64 or not _STANDARD_NAME.fullmatch(fields["name"]):
        yield "a name that is not up to 64 of a-z 0-9 -"
    if isinstance(fields.get("allowed-tools"), list):
        yield "a list for allowed-tools"
    metadata = fields.get("metadata")
    if isinstance(metadata, dict) and any(isinstance(value, dict | list) for value in metadata.values()):
        yield "nested metadata"


def _handle_misplaced(draft: Draft, skills: set[str]) -> None:
    """Some harnesses load a SKILL.md that the format ignores, and one in skills/ itself hides the rest."""
    stray: list[str] = []
    nested: list[str] = []
    miscased: list[str] = []
    for path in draft.survey.sizes:
        if not (path.startswith("skills/") and path.lower().endswith("/skill.md") and path in draft.clean):
            continue
        parts = path.split("/")
        if parts[-1] != SKILL:
            if len(parts) == 3 and parts[1] not in skills:
                miscased.append(path)
        elif parts[1] not in skills:
            stray.append(path)
        elif len(parts) > 3:
            nested.append(path)
    draft.drop(*stray)
    move = f"a skill must be at skills/<name>/{SKILL}"
    for paths, text in (
        (stray, f"not installed: {move}"),
        (nested, f"inside another skill, and kept only as its file: {move}"),
        (miscased, f"not a skill: the file must be named exactly {SKILL}"),
    ):
        if paths:
            draft.findings.warn(f"{some_of(paths)} {'is' if len(paths) == 1 else 'are'} {text}")
