"""Whatever a manifest or marketplace holds, the answer is a bundle or a clear error."""

import json
import random
from contextlib import suppress

from controller.formats.loading import load_all
from controller.formats.readers import READERS
from store.errors import PlugkeepError
from store.model.bundle import Bundle
from store.staged.stage import Stage
from tests.published.samples import lay_out, skill

ROUNDS = 100
KEYS = """name version description author keywords skills commands agents hooks mcpServers source path url repo sha ref
command args env cwd type headers httpUrl env_vars http_headers env_http_headers bearer_token_env_var settings envVar
userConfig default content metadata pluginRoot""".split()  # noqa: SIM905
SCALARS = [
    *(
        None,
        True,
        7,
        1.5,
        "",
        ".",
        "./",
        "..",
        "/",
        "*",
        "**/*.md",
        "a/" * 900,
        "\0",
        "\x1b[2J",
        "é",
        "it's x",
    ),
    *(
        "./skills",
        "skills/a/SKILL.md",
        "loop",
        "local",
        "url",
        "github",
        "a/b",
        "http",
        "https://example.com/${A}",
    ),
    *("${", "${A:-}", "${CLAUDE_PLUGIN_ROOT}", "${CLAUDE_PLUGIN_ROOT}/../x", "${user_config.name}", "node"),
]


def value(rng, depth):
    if depth == 0 or rng.random() < 0.45:
        return rng.choice(SCALARS)
    return [value(rng, depth - 1) for _ in range(2)] if rng.random() < 0.4 else fields(rng, depth - 1)


def fields(rng, depth):
    return {key: value(rng, depth) for key in rng.sample(KEYS, 7)}


def test_odd_values_never_crash_a_reader(tmp_path):
    rng, loaded = random.Random(13), 0
    for number in range(ROUNDS):
        reader = rng.choice(READERS[:4])
        server = {rng.choice(("command", "url")): rng.choice(SCALARS)} | fields(rng, 1)
        manifest = {"name": "kit", "mcpServers": {"s": server}} | fields(rng, 2)
        files = {reader.manifest: manifest, "skills/a/SKILL.md": skill("a")}
        if reader.marketplace and rng.random() < 0.5:
            files[reader.marketplace] = fields(rng, 1) | {
                "plugins": [{"name": "kit", "source": "./"} | fields(rng, 2)]
            }
        folder = lay_out(tmp_path / str(number), files)
        (folder / "loop").symlink_to("loop/loop")
        with suppress(PlugkeepError):
            for plugin in load_all(folder, Stage(), include=(), pass_env=()):
                if isinstance(plugin, Bundle):
                    loaded += 1
                    assert all(warning.isprintable() for warning in plugin.warnings), json.dumps(files)
                    assert Bundle.from_json(plugin.to_json()) == plugin
    assert loaded > ROUNDS / 2
