"""Applies a harness's rules to a plugin's skills: each is left alone, mended, or reported as skipped."""

from typing import Any

from reconcilers.config.formats.yaml_document import Unquoted, Unreadable
from reconcilers.render.builder import Builder
from reconcilers.skills.editing import edited
from reconcilers.skills.front_matter import SKILL, FrontMatter, read_front_matter
from reconcilers.skills.names import moved_folders, own_name
from reconcilers.skills.reach import with_skill_moved
from reconcilers.skills.rules import STANDARD_NAME, Refused, SkillRules, Withheld, Written
from reconcilers.skills.scalars import looks_typed
from store.model.bundle import Skill
from store.text import some_of
from store.tree import below, without


def fit_skills(builder: Builder, rules: SkillRules) -> None:
    _move_folders(builder, rules)
    mended: dict[str, list[str]] = {}
    for skill in (skill for skill in builder.bundle.skills if skill.name in builder.skill_names):
        try:
            keys = _fit(builder, skill, rules)
        except Refused as refusal:
            if isinstance(refusal, Withheld):
                builder.tree = without(builder.tree, f"skills/{builder.skill_folders[skill.name]}/{SKILL}")
            builder.skip_skill(skill.name, f"{builder.harness} {refusal}")
        except Unreadable as reason:  # staged by a release that read it otherwise
            builder.skip_skill(skill.name, str(reason))
        else:
            _announce_name(builder, skill, rules)
            for key in keys:
                mended.setdefault(key, []).append(skill.name)
    for key, skills in mended.items():
        builder.note(
            f"rewrote {key} in {some_of(skills, 3)}, which {builder.harness} would refuse or misread"
        )


def _move_folders(builder: Builder, rules: SkillRules) -> None:
    occupied = [name for name in below(builder.tree, "skills") if "/" not in name]
    for old, new in moved_folders(builder.skill_names, occupied, rules).items():
        builder.tree = with_skill_moved(builder.tree, old, new, builder.content)
        builder.skill_folders[old] = new
        builder.note(
            f"skills/{old} is installed as skills/{new} for {builder.harness}, or it would be passed over"
        )


def _fit(builder: Builder, skill: Skill, rules: SkillRules) -> list[str]:
    """Gives what had to be mended, other than the name."""
    folder, name = builder.skill_folders[skill.name], builder.skill_names[skill.name]
    path = f"skills/{folder}/{SKILL}"
    staged = builder.read(path)
    written = read_front_matter(staged.decode())
    misread = rules.misreads and rules.misreads.search(written.block)
    try:
        changes = key_changes(written, rules, builder.paths.system)
    except Refused as refusal:
        if misread:  # it might load with only a part of its front matter
            raise Withheld(refusal) from None
        raise
    renaming = {} if _name_seen(written, folder, rules) == name else {"name": name}
    matter = edited(written, changes | renaming, rules.misreads)
    if rules.needs_last_newline and "\n" not in matter.rest:
        matter = matter._replace(rest=f"{matter.rest}\n")

    description = matter.fields["description"].strip()
    cut = rules.cuts_description if len(description) > (rules.cuts_description or len(description)) else None
    if cut and _is_too_long(matter, rules):  # the rest would never reach the model
        matter = edited(matter, {"description": description[:cut]}, rules.misreads)
    if (limit := rules.front_matter) and _is_too_long(matter, rules):
        raise Withheld(f"ignores a front matter of over {limit.most} {limit.unit}; shorten it")
    if cut:
        builder.note(
            f"{builder.harness} shows only {cut} characters of the description of skill {skill.name}"
        )
    if condition := rules.condition(matter.fields):
        builder.note(f"{builder.harness} offers skill {skill.name} only {condition}")

    if (content := matter.text.encode()) != staged:
        builder.put(path, content, executable=builder.tree[path].executable)
    return [*(f'"{key}"' for key in changes), *(["the YAML"] if misread else [])]


def key_changes(matter: FrontMatter, rules: SkillRules, system: str) -> dict[str, Any]:
    fields = matter.fields
    ruled = {
        key: rule(Written(key, fields[key], matter.source(key), fields, system))
        for key, rule in rules.keys.items()
        if key in fields
    }
    return {key: value for key, value in ruled.items() if value is not fields[key]}


def _name_seen(matter: FrontMatter, folder: str, rules: SkillRules) -> str:
    """What the harness would call the skill as it stands. Empty if it would refuse it, or if we cannot tell."""
    if "name" not in matter.fields:
        return folder if "name" not in rules.needs and STANDARD_NAME.fullmatch(folder) else ""
    declared = matter.fields["name"]
    is_plain_text = isinstance(declared, str) and not (
        isinstance(declared, Unquoted) and looks_typed(declared)
    )
    return rules.name(declared) if is_plain_text else ""


def _is_too_long(matter: FrontMatter, rules: SkillRules) -> bool:
    head = matter.opening + matter.block + matter.rest.partition("\n")[0] + "\n"
    return rules.front_matter is not None and rules.front_matter.measure(head) > rules.front_matter.most


def _announce_name(builder: Builder, skill: Skill, rules: SkillRules) -> None:
    own, installed = own_name(skill), builder.skill_names[skill.name]
    if installed == own:
        return
    if rules.name_is_folder:
        why = f"{builder.harness} may need a skill's name to be its folder's"
    elif not rules.name(own):
        why = f"{builder.harness} cannot take the name {own}"
    elif rules.name(own) == installed:
        why = f"{builder.harness} spells the name {own} so"
    else:
        why = f"another skill of the plugin would be {rules.name(own)} too"
    builder.announce_name("skill", skill.name, why)
