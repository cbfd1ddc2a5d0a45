"""Every command reads one plan. This is checked on a copy of the sandbox, so that the life goes on undisturbed."""

import json
import os
import re
import shlex
import shutil
from contextlib import contextmanager

from controller.simulation.authoring import erase, write
from controller.simulation.sandbox import AGENT
from store.store import Store

BOOKKEEPING = re.compile(r"~/\.scion(/agent-plugins(/\.?(state|pending|store)[^/]*)?)?$")
STATUS = re.compile(r"agent-plugins/status-[\w-]+\.json$")


def check_one_plan(sandbox, broken):
    """`broken` has the text of each registry that the user broke, as it was before."""
    with on_a_copy(sandbox):
        rows = [row for row in json.loads(sandbox.run("drift", "--json").stdout) if row["harness"]]
        runs = [_as_its_dry_run(sandbox, command) for command in ("start", "repair")]
        planned = [change for _, result in runs for change in result["changes"]]
        effects = [effect for ran, _ in runs for effect in ran.changes]
        if rows:
            # The status file is rewritten at every start, so that is not among the effects.
            only_status = all(STATUS.search(row["path"] or "") for row in rows)
            assert planned or effects or only_status, f"drift that no start or repair would act on: {rows}"
        else:
            effects = [effect for effect in effects if not BOOKKEEPING.search(effect)]
            assert not planned and not effects, f"no drift, and yet: {planned or effects}"
    if rows:
        with on_a_copy(sandbox):
            _follow_the_fix(sandbox, broken)


@contextmanager
def on_a_copy(sandbox):
    root = sandbox.root
    original = root.rename(root.with_name(f"{root.name}-original"))
    try:
        shutil.copytree(original, root, symlinks=True)
        yield
    finally:
        shutil.rmtree(root)
        original.rename(root)


def _as_its_dry_run(sandbox, command):
    # Only the real run finds what a killed one left half moved, or edited in a folder that it had hidden.
    unforeseen = (
        ": (moved|would move|kept your edit) " if _has_hidden_copy(sandbox) else ": (moved|would move) "
    )
    dry, real = (sandbox.run(command, AGENT, "--json", *option) for option in (["--dry-run"], []))
    assert not dry.changes, f"a dry run had effects: {dry.changes}"
    foreseen, result = _result(dry, unforeseen), _result(real, unforeseen)
    assert (dry.code, foreseen) == (real.code, result), f"the dry run differs:\n{foreseen}\n{result}"
    return real, result


def _has_hidden_copy(sandbox):
    return any(
        name.endswith(("-old", "-aside")) for _, folders, _ in os.walk(sandbox.home) for name in folders
    )


def _result(ran, unforeseen):
    [agent] = json.loads(ran.stdout)["agents"]
    for status in agent["harnesses"].values():
        del status["updated_at"]
    agent["warnings"] = [text for text in agent["warnings"] if not re.search(unforeseen, text)]
    return agent


def _follow_the_fix(sandbox, broken):
    """A person's step, newly staged plugins or a newly seen CLI can uncover a fault that has a fix of its own."""
    told, version = sandbox.run("drift").stdout, _copilot_version(sandbox)
    steps = re.findall(r"^first: (.*)", told, re.MULTILINE)
    for step in steps:
        path = sandbox.home / re.search(r"~/([^\s:]+)", step)[1]
        if path in broken:
            write(path, broken[path])
        else:
            assert step.startswith("move this away"), told
            erase(path)
    for line in re.findall(r"^fix: (.*)", told, re.MULTILINE):
        for command in line.split(" && "):
            sandbox.run(*shlex.split(command)[1:])
    after = sandbox.run("drift")
    uncovered = steps or "plugkeep provision" in told or version != _copilot_version(sandbox)
    if after.code and uncovered and after.stdout != told:
        _follow_the_fix(sandbox, broken)
    else:
        assert not after.code, f"the printed fix does not end it:\n{told}\n{after.stdout}{after.stderr}"


def _copilot_version(sandbox):
    with Store(sandbox.store) as store:
        return store.agent(AGENT).harness("copilot").cli_version
