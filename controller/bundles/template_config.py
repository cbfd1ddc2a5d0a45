"""The `agent_plugins` list of one template.

A config that may be half-written is an error, never an empty list: an empty list uninstalls.
"""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import ValidationError

from controller.bundles.documents import decode, json_object, yaml_value
from controller.bundles.manifest import MANIFEST
from controller.bundles.problems import Invalid, quoted, with_code
from controller.bundles.walking.folder import read_config
from store.model.record import Record
from store.secrets import seal_within
from store.text import printable

CONFIG_NAMES = ("scion-agent.yaml", "scion-agent.yml", "scion-agent.json")

_FOR_NONE = 'for no plugins, write "agent_plugins: []"'
_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://|git@")


class TemplateEntry(Record):
    path: str
    optional: bool = False


class Declarations(NamedTuple):
    entries: list[TemplateEntry]
    warnings: list[str]
    declared: bool  # the list is not empty, though every entry may have been ignored
    elsewhere: list[str]  # the required entries that name a source outside the template

    @property
    def unmet(self) -> list[str]:
        """Why each of those installs nothing."""
        fix = "copy the bundle into the template, or use `plugkeep add`"
        return [f"{_ignored(source)}; {fix}" for source in self.elsewhere]


def find_config(template: Path) -> Path | None:
    return next((template / name for name in CONFIG_NAMES if os.path.lexists(template / name)), None)


def read_declarations(template: Path) -> Declarations:
    path = find_config(template)
    if not path:
        raise Invalid(_why_no_config(template))
    items = _plugin_list(path.name, _parse(path))
    entries, elsewhere = [], []
    warnings: list[str] = []
    for number, item in enumerate(items, 1):
        if (source := _outside_source(item)) is not None:
            warnings.append(with_code("template-entry-ignored", _ignored(source)))
            if _asks_for_plugin(item):
                elsewhere.append(source)
            continue
        entry = _entry(item, f"{path.name}: agent_plugins entry {number}")
        entries.append(entry)
        subject = f"template {printable(template.name)}: entry {quoted(entry.path)}"
        warnings += (
            with_code("template-unknown-field", f"{subject}: unknown field {quoted(key)} ignored")
            for key in sorted(item.keys() - {"path", "optional", "scope"})
        )
    return Declarations(entries, warnings, bool(items), elsewhere)


def _ignored(source: str) -> str:
    return f"entry {quoted(source)} ignored: only template-relative paths are supported"


def _why_no_config(template: Path) -> str:
    shown = printable(str(template))
    try:
        names = os.listdir(template)
    except NotADirectoryError:
        return f"{shown} is a file; name the template's folder"
    except OSError as error:
        return f"cannot open {shown}: {error.strerror}"
    if MANIFEST in names:
        return (
            f"{shown} is a plugin bundle, not a template; install it with plugkeep add, "
            f"or list it under agent_plugins in a template's {CONFIG_NAMES[0]}"
        )
    return f"{CONFIG_NAMES[0]} not found in {shown}; {_FOR_NONE} in it"


def _parse(path: Path) -> dict[str, Any]:
    data = read_config(path)
    text = decode(path.name, data)
    is_json = path.suffix == ".json" and text.strip()
    config = json_object(path.name, data) if is_json else yaml_value(path.name, text)
    if not isinstance(config, dict):
        fault = "is empty" if config is None else 'must be lines of "key: value"'
        raise Invalid(f"{path.name} {fault}; {_FOR_NONE}")
    return config


def _plugin_list(name: str, config: dict[str, Any]) -> list[Any]:
    keys = [key for key in config if re.fullmatch(r"(?i)\s*agent[-_ ]?plugins?\s*", key)]
    if not keys:
        return []
    if len(keys) > 1:
        raise Invalid(f"{name} has both {quoted(keys[0])} and {quoted(keys[1])}; merge them")
    if keys[0] not in ("agent_plugins", "agent-plugins"):
        raise Invalid(f'{name}: unknown key {quoted(keys[0])}; write "agent_plugins"')
    if not isinstance(items := config[keys[0]], list):
        raise Invalid(f'{name}: agent_plugins must be a list of "- path: FOLDER" entries; {_FOR_NONE}')
    return items


def _outside_source(item: object) -> str | None:
    """What to call an entry that is not a folder of the template, with any credential left out."""
    fields = item if isinstance(item, dict) else {"path": item}
    path = fields.get("path")
    foreign = fields.get("scope") not in (None, "", "template") or (
        isinstance(path, str) and _URL.match(path)
    )
    source = fields.get("uri") or fields.get("url") or fields.get("source")
    if not foreign and not source:
        return None
    shown = next((text for text in (path, source) if isinstance(text, str) and text), "")
    return seal_within(re.sub(r"^([^/]*//)[^/]*@", r"\1", shown).partition("?")[0])


def _asks_for_plugin(item: object) -> bool:
    """Scion merges entries of other scopes itself, so this template does not require them."""
    fields = item if isinstance(item, dict) else {}
    return fields.get("optional") is not True and fields.get("scope") in (None, "", "template")


def _entry(item: object, subject: str) -> TemplateEntry:
    if isinstance(item, str):
        raise Invalid(f"{subject} has no path; write {quoted(f'- path: {item}')}")
    if not isinstance(item, dict) or item.get("path") is None:
        raise Invalid(f'{subject} has no path; write "- path: FOLDER", or {_FOR_NONE}')
    try:
        return TemplateEntry.from_dict(item)
    except ValidationError as error:
        key = error.errors()[0]["loc"][0]
        raise Invalid(f'{subject}: "{key}" must be {"text" if key == "path" else "true or false"}') from None
