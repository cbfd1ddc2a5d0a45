"""The YAML block that opens a SKILL.md, and the repairs that make every harness read it."""

import json
import re
from typing import Any, NamedTuple

from controller.bundles.documents import decode, yaml_value
from controller.bundles.problems import Invalid, NotYaml
from reconcilers.formats.errors import unseen_cause

SKILL = "SKILL.md"
MAX_FRONT_MATTER = 64 << 10

_FENCE = re.compile(r"^---[ \t]*\r?$", re.MULTILINE)
# A line whose value YAML can read only as that very text. Most front matter has no other kind.
_PLAIN_LINE = re.compile(r"(?!(?:true|false|null):)([a-z][a-z-]{0,63}): ([A-Za-z][^:#]*)")
# A key with a value on its line, and the more indented or blank lines that continue it.
_PAIR = re.compile(r"^( *)([\w.-]+):[ \t]+(\S.*(?:\n+\1 .*)*)", re.MULTILINE)


class FrontMatter(NamedTuple):
    fields: dict[str, Any]
    text: str  # the whole file, as it should be installed
    requoted: bool


def read_front_matter(data: bytes) -> FrontMatter:
    text = decode(SKILL, data).lstrip()
    opening = _FENCE.match(text)
    if not opening:
        fix = "begin it with name: and description: between --- lines"
        raise Invalid(f"{SKILL} has no front matter; {fix}{unseen_cause(text)}")
    closing = _FENCE.search(text, opening.end())
    if not closing:
        raise Invalid(f"{SKILL}: the front matter has no closing --- line")
    # It starts with the opening line's end, so that YAML's line numbers are the file's.
    block = text[opening.end() : closing.start()].replace("\r\n", "\n")
    if len(block[1:]) > MAX_FRONT_MATTER:
        raise Invalid(f"{SKILL}: the front matter is longer than {MAX_FRONT_MATTER} characters")
    try:
        fields, repaired = _fields(block), block
    except NotYaml:
        repaired = _PAIR.sub(_quoted_if_unreadable, block)
        fields = _fields(repaired)
    # copilot wants a string where YAML sees a number.
    repaired = re.sub(r"(?m)^(name|description): +(\d+) *$", r'\1: "\2"', repaired)
    if repaired == block:
        return FrontMatter(fields, text, requoted=False)
    return FrontMatter(fields, f"---{repaired}{text[closing.start() :]}", requoted=True)


def plain_fields(block: str) -> dict[str, Any] | None:
    """What a YAML parser would give, far sooner, or None if the block needs one."""
    fields: dict[str, Any] = {}
    for line in filter(None, block.split("\n")):
        match = _PLAIN_LINE.fullmatch(line.rstrip(" "))
        if not match or not line.isprintable() or match[1] in fields:
            return None
        if match[2].lower() in ("true", "false", "null"):
            return None
        fields[match[1]] = match[2]
    return fields or None


def _fields(block: str) -> dict[str, Any]:
    fields = plain_fields(block) or yaml_value(SKILL, block) or {}
    if not isinstance(fields, dict):
        raise Invalid(f'{SKILL}: the front matter must be lines of "key: value"{unseen_cause(block)}')
    return fields


def _quoted_if_unreadable(pair: re.Match[str]) -> str:
    """codex takes a value such as `Use when: ...` as text, where copilot drops the skill."""
    indent, key, value = pair.groups()
    try:
        yaml_value(SKILL, pair[0])
    except NotYaml:
        if not value.startswith(("|", ">")):
            line = " ".join(part.strip() for part in value.strip().split("\n"))
            return f"{indent}{key}: {json.dumps(line, ensure_ascii=False)}"
    return pair[0]
