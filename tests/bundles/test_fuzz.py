"""Seeded damage to every file that is parsed: the result is a record or a message, never a traceback."""

import json
import random

import pytest

from controller.bundles.documents import yaml_value
from controller.bundles.harness_configs import load_support
from controller.bundles.templates import load_chain
from reconcilers.skills.front_matter import plain_document
from store.errors import PlugkeepError
from store.staged.stage import Stage
from tests.bundles.samples import manifest, mcp, skill, write

ROUNDS = 200
PIECES = [
    *"\"'[]{}:,#&*!|>%@`?-\\\t\n\r\0\x1b\x85\u2028\ufeffé ",
    *["null", "true", "1e999", ": ", "- ", "\n  ", "<<: ", "&a ", "*a", "!!int ", "!!set ", "? ", "---\n"],
    *["\\ud800", "\\u0000", "../", "${PLUGIN_ROOT}", "[]", "{}", "%YAML 1.1\n"],
]
VALUES = [None, True, 1, "", "\0", "./", "http://[", [], [None], {}, {"": None}, {"a": "b"}]
FILES = {
    "scion-agent.yaml": 'agent_plugins:\n  - path: "p"\n    optional: false\n    scope: template\n',
    "config.yaml": 'harness: "codex"\nskills_dir: "a"\nprovisioner:\n  type: container-script\n',
    "agent-plugins.yaml": 'support: "no"\nreason: "None"\n',
    "p/plugin.json": manifest(version="1", author={"name": "a"}, keywords=["k"], extensions={}),
    "p/mcp.json": mcp(
        a={"type": "stdio", "command": "./plugin.json", "args": ["x"], "env": {"A": "b"}, "cwd": "./"},
        b={"type": "sse", "url": "http://[::1]:80/x", "headers": {"A": "b"}},
    ),
    "p/skills/a/SKILL.md": skill("a", 'description: "d"\nmetadata:\n  a: [b]\nhint: >\n  c'),
}


def damaged(content, rng):
    if isinstance(content, dict) and rng.random() < 0.6:
        return with_another_value(content, rng)
    data = (content if isinstance(content, str) else json.dumps(content)).encode()
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data))
        data = data[:at] + rng.choice(PIECES).encode() + data[at + rng.choice([0, 0, 1, 8]) :]
    return data


def with_another_value(fields, rng):
    key = rng.choice(list(fields))
    deeper = isinstance(fields[key], dict) and fields[key] and rng.random() < 0.8
    return fields | {key: with_another_value(fields[key], rng) if deeper else rng.choice(VALUES)}


@pytest.mark.parametrize("path", FILES)
def test_damage_gives_a_record_or_a_message(tmp_path, path):
    rng = random.Random(path)
    write(tmp_path, FILES)
    for _ in range(ROUNDS):
        write(tmp_path, {path: damaged(FILES[path], rng)})
        try:
            if path in ("config.yaml", "agent-plugins.yaml"):
                records, messages = [load_support(tmp_path)], []
            else:
                chain = load_chain([tmp_path], Stage())
                records = [*chain.bundles, *chain.skipped]
                messages = [*chain.warnings, *(text for found in chain.bundles for text in found.warnings)]
        except PlugkeepError as error:
            records, messages = [], [str(error)]
        assert all(type(record).from_json(record.to_json()) == record for record in records)
        assert not any(set(message) & set("\0\n\r\x1b") for message in messages)


def test_the_shortcut_for_plain_front_matter_agrees_with_yaml():
    rng = random.Random(1)
    words = [*PIECES, *["word", "Null", "TRUE", "no", "on", "1", " "] * 4]
    compared = 0
    for _ in range(ROUNDS * 20):
        key = rng.choice(["description", "name", "true", "null", "y"])
        block = f"\nname: a\n{key}: {''.join(rng.choices(words, k=rng.randint(1, 4)))}\n"
        if plain := plain_document(block):
            assert plain.value == yaml_value("", block)
            compared += 1
    assert compared > ROUNDS
