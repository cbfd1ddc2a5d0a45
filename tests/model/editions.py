"""The bundles that the model provisions. A plugin's editions differ in each way that an update has to handle."""

import json
import re

from controller.simulation.authoring import made_up

PLUGINS = ("ash", "elm", "oak.tree")
EDITIONS = (0, 1, 2, 3)
STAMP = re.compile(r"stamp:\S+")

_VERSIONS = ("1.0.0", "1.0.0", "2.0.0", "3.0.0")  # new content need not have a new version
_EXTRAS = (
    {"data/notes.txt": "first\n"},
    {"data/notes.txt": "first\n", "README": "unchanged\n"},
    {"data": "a file where a folder was\n", "README": "unchanged\n"},
    {"data/notes.txt": "last\n", "server.log": "where a server may have written\n"},
)


def plain_files(edition):
    """Those that every harness gets as they are."""
    return _EXTRAS[edition] | {"bin/server": "#!/bin/sh\n"}


def files(name, edition):
    bundle = made_up(name, _VERSIONS[edition]) | plain_files(edition)
    if edition == 3:  # names that other plugins use too
        bundle["skills/common/SKILL.md"] = "---\nname: common\ndescription: Several have it.\n---\n"
        mcp = json.loads(bundle["mcp.json"])
        mcp["mcpServers"]["common"] = {"type": "stdio", "command": "./bin/server"}
        bundle["mcp.json"] = json.dumps(mcp)
    return {
        path: f"{text}stamp:{name}:{edition}:{path}\n" if path.endswith("SKILL.md") else text
        for path, text in bundle.items()
    }


def stamps(name, edition):
    """One for each skill, which tells it under any name."""
    return sorted(STAMP.findall("".join(files(name, edition).values())))
