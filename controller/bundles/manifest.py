"""plugin.json: any fault in it but an unknown field or a bad `extensions` rejects the plugin."""

import re
from contextlib import suppress
from dataclasses import field
from typing import Any, NamedTuple

from pydantic_core import ValidationError

from controller.bundles.documents import json_object
from controller.bundles.problems import CodedWarning, Invalid, Rejected, checking, quoted, with_code
from controller.bundles.walking.folder import BundleFolder
from store.model.bundle import PLUGIN_NAME, PLUGIN_SCHEMA, Format
from store.model.record import Record

MANIFEST = "plugin.json"
CONVERTED = "dev.plugkeep"  # our key in "extensions"

_OTHER_FORMATS = (".claude-plugin", ".codex-plugin", ".cursor-plugin", "gemini-extension.json", "SKILL.md")


class Converted(Record):
    """Marks a bundle that was made from another format. In its servers, ${NAME} asks for that variable."""

    format: Format | None = None  # of its commands, sub-agents and hooks
    placeholders: tuple[str, ...] = ()  # the skill files that have any


class _Author(Record):
    unknown_keys = "forbid"

    name: str = ""
    email: str = ""
    url: str = ""


class _Metadata(Record):
    """In alphabetical order, which decides the fault that is reported first."""

    author: _Author = field(default_factory=_Author)
    description: str = ""
    homepage: str = ""
    keywords: tuple[str, ...] = ()
    license: str = ""
    repository: str = ""
    version: str = ""


_KNOWN_FIELDS = {"$schema", "name", "extensions", *_Metadata.field_names()}
_SHAPES = {"author": 'an object, such as {"name": "..."}', "keywords": "an array of strings"}


class Manifest(NamedTuple):
    name: str
    version: str
    description: str
    warnings: list[CodedWarning]
    data: bytes
    converted: Converted | None = None  # never for a template's bundle

    @property
    def format(self) -> Format | None:
        return self.converted.format if self.converted else None


def read_manifest(folder: BundleFolder, path: str) -> Manifest:
    """`path` is what a rejection calls the bundle."""
    try:
        data = folder.document(MANIFEST)
        fields = json_object(MANIFEST, data)
        with checking("manifest-schema"):
            _check_version(fields, folder, path)
        with checking("manifest-name"):
            name = _required(fields, "name", "my-plugin")
            if not _is_name(name):
                raise Invalid(f"{MANIFEST}: invalid name: {_name_fault(name)}")
        with checking("manifest-field"):
            metadata = _metadata(fields)
    except Invalid as reason:
        has = [name for name in (MANIFEST, *_OTHER_FORMATS) if folder.status(folder.source(name))]
        fix = (
            "; it is in another format, so run `plugkeep convert` on it"
            if has and MANIFEST not in has
            else ""
        )
        raise Rejected(f"{reason}{fix}", path=path, code=reason.code or "manifest-unreadable") from None
    warnings = [
        with_code("manifest-unknown-field", f"unknown manifest field {quoted(key)} ignored")
        for key in sorted(fields.keys() - _KNOWN_FIELDS)
    ]
    if not isinstance(fields.get("extensions", {}), dict):
        warnings.append(with_code("extensions-type", 'manifest field "extensions" is not an object; ignored'))
    converted = _converted(fields.get("extensions")) if folder.can_include else None
    return Manifest(name, metadata.version, metadata.description, warnings, data, converted)


def claims_format(data: bytes) -> bool:
    """Whether a plugin.json is meant as this format's, valid or not. Other tools use the name too."""
    return b"agent-plugins.org" in data


def unsupported_version(found: str, schema: str, folder: BundleFolder) -> str:
    reader = "plugkeep" if folder.can_include else "Scion"  # which gives a template's bundle these very words
    fix = f'set "$schema" to "{schema}"'
    return f"unsupported Agent Plugins version {quoted(found)}; {reader} supports 1.0.0; {fix}"


def _converted(extensions: object) -> Converted | None:
    if isinstance(extensions, dict) and CONVERTED in extensions:
        with suppress(ValidationError):
            return Converted.from_dict(extensions[CONVERTED])
    return None


def _check_version(fields: dict[str, Any], folder: BundleFolder, path: str) -> None:
    schema = _required(fields, "$schema", PLUGIN_SCHEMA)
    if schema != PLUGIN_SCHEMA:
        name = fields["name"] if _is_name(fields.get("name")) else ""
        raise Rejected(unsupported_version(schema, PLUGIN_SCHEMA, folder), name=name, path=path)


def _required(fields: dict[str, Any], key: str, example: str) -> str:
    if key not in fields:
        raise Invalid(f'{MANIFEST}: missing required field "{key}"; add "{key}": "{example}"')
    if not isinstance(value := fields[key], str):
        raise Invalid(f'{MANIFEST}: field "{key}" must be a string')
    return value


def _is_name(value: object) -> bool:
    return isinstance(value, str) and re.fullmatch(PLUGIN_NAME, value) is not None


def _name_fault(name: str) -> str:
    if not name:
        return "name is empty"
    if len(name.encode()) > 64:
        fault = "is longer than 64 characters"
    elif re.search(r"[^a-z0-9.-]", name):
        fault = "may contain only lowercase letters, digits, '.' and '-'"
    elif name != name.strip(".-"):
        fault = "must start and end with a lowercase letter or digit"
    else:
        fault = 'must not contain "--" or ".."'
    return f"name {quoted(name)} {fault}"


def _metadata(fields: dict[str, Any]) -> _Metadata:
    try:
        return _Metadata.from_dict(fields)
    except ValidationError as error:
        fault = error.errors()[0]
    key, *inner = map(str, fault["loc"])
    if fault["type"] == "unexpected_keyword_argument":
        raise Invalid(
            f'{MANIFEST}: field "author": unknown field {quoted(inner[0])}; use name, email and url'
        )
    if key == "author" and inner:
        raise Invalid(f'{MANIFEST}: field "author": field "{inner[0]}" must be a string')
    raise Invalid(f'{MANIFEST}: field "{key}" must be {_SHAPES.get(key, "a string")}')
