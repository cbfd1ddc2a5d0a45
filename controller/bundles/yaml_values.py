"""YAML as plain values, within bounds on nesting and aliases."""

import warnings
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import Node, SequenceNode
from ruamel.yaml.scanner import Scanner

from controller.bundles.problems import Invalid, NotYaml, no_break_hint, quoted
from store.text import printable

MAX_YAML_DEPTH = 32
MAX_ALIASED_VALUES = 10_000


def parse(name: str, text: str) -> Any:
    reader = YAML(typ="safe", pure=True)
    reader.Scanner = _ShallowScanner
    try:
        with warnings.catch_warnings(action="ignore"):
            node = reader.compose(text)
    except MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = printable(str(error.problem)[:200])
        raise NotYaml(f"{name}: invalid YAML{line}: {problem}{no_break_hint(text)}") from None
    except (RecursionError, _TooManyBrackets):
        raise _too_deep(name) from None
    # ruamel.yaml raises the last three for an escape beyond Unicode and for an unknown %YAML version.
    except (YAMLError, ValueError, OverflowError, AssertionError) as error:
        first_line = str(error).partition("\n")[0]
        raise NotYaml(f"{name}: invalid YAML: {printable(first_line)}") from None
    return None if node is None else _Expansion(name).value(node, 1)


class _TooManyBrackets(Exception):
    pass


class _ShallowScanner(Scanner):
    """The scanner's time grows with the square of the open brackets, so it must be the one to stop."""

    def fetch_flow_collection_start(self, *args: Any, **options: Any) -> None:
        if self.flow_level > MAX_YAML_DEPTH:
            raise _TooManyBrackets
        super().fetch_flow_collection_start(*args, **options)


class _Expansion:
    """Turns nodes into values, and counts those that aliases repeat."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._seen: set[int] = set()
        self._repeats = 0

    def value(self, node: Node, depth: int) -> Any:
        self._repeats += id(node) in self._seen
        self._seen.add(id(node))
        if self._repeats > MAX_ALIASED_VALUES:
            raise Invalid(f"{self._name}: YAML aliases expand to more than {MAX_ALIASED_VALUES} values")
        if isinstance(node.value, str):
            return _scalar(str(node.tag), node.value)
        if depth > MAX_YAML_DEPTH:
            raise _too_deep(self._name)
        if isinstance(node, SequenceNode):
            return [self.value(item, depth + 1) for item in node.value]
        return self._mapping(node, depth)

    def _mapping(self, node: Node, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = self.value(key_node, depth + 1)
            where = f"{self._name}: invalid YAML at line {key_node.start_mark.line + 1}"
            if isinstance(key, list | dict):
                raise NotYaml(f"{where}: a key must be text")
            if str(key) in mapping:
                raise NotYaml(f"{where}: key {quoted(str(key))} is repeated")
            mapping[str(key)] = self.value(value_node, depth + 1)
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            if not isinstance(defaults, dict):
                raise NotYaml(f'{self._name}: invalid YAML: "<<" must merge mappings')
            for key, value in defaults.items():
                mapping.setdefault(key, value)
        return mapping


def _scalar(tag: str, text: str) -> str | bool | None:
    if tag.endswith(":null"):
        return None
    if tag.endswith(":bool"):
        return text.lower() in ("true", "yes", "y", "on")
    # An escape can spell half of a surrogate pair, which is not valid Unicode on its own.
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _too_deep(name: str) -> Invalid:
    return Invalid(f"{name}: YAML is nested more than {MAX_YAML_DEPTH} levels deep")
