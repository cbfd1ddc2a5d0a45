"""Every command on small and large inputs, and the largest bundle beside `cp -r` and `sync`."""

import itertools
import os
import random
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from ops.benchmarks.common import (
    PLUGKEEP,
    Run,
    check,
    environment,
    medians,
    scratch,
    timed,
    write_bundle,
    write_template,
)
from store.tree import MAX_BYTES, MAX_ENTRIES

HARNESSES = ("--harness", "codex,copilot,claude")


def largest_template(folder: Path) -> Path:
    """One bundle at both limits, of incompressible files that all differ."""
    bundle = write_template(folder, 1) / "plugins/plugin-000"
    room = MAX_ENTRIES - len(list(bundle.rglob("*"))) - 100
    size, chance = (MAX_BYTES - 10_000) // room, random.Random(0)
    for number in range(room):
        (bundle / f"part-{number % 100}").mkdir(exist_ok=True)
        (bundle / f"part-{number % 100}/{number}").write_bytes(chance.randbytes(size))
    return folder


def large_config(home: Path) -> None:
    (home / ".codex").mkdir()
    tables = (
        f'# project {number}\n[projects."/src/project-{number}"]\ntrust_level = "trusted"\n\n'
        for number in range(13_200)
    )
    (home / ".codex/config.toml").write_text("".join(tables))


def session(
    folder: Path, template: Path, prepare: Callable[[Path], None] | None = None
) -> Iterator[tuple[str, Run]]:
    """A working day's commands, each run once, in order."""
    env, bundle = environment(folder), template / "plugins/plugin-000"
    skill = "skills/plugin-000-skill/SKILL.md"
    if prepare:
        prepare(folder / "user")

    def run(label: str, *args: object, codes: tuple[int, ...] = (0,)) -> tuple[str, Run]:
        os.sync()
        return label, timed([PLUGKEEP, *label.split(",")[0].split(), *args], env, codes=codes)

    yield run("validate", template)
    yield run("apply, first", template, *HARNESSES)
    yield run("start, unchanged")
    yield run("provision, unchanged")
    (bundle / skill).write_text((bundle / skill).read_text() + "More.\n")
    yield run("apply, one file changed", template)
    (folder / "user/.claude/skills/plugin-000" / skill).write_text("edited")
    yield run("drift", codes=(1,))
    yield run("status")
    yield run("explain", "local", "plugin-000", codes=(0, 1))
    yield run("repair")
    yield run("diff", "local", "--from", 3)
    yield run("rollback")
    yield run("add", write_bundle(folder / "extra", "extra"))
    yield run("update")
    yield run("remove", "extra")
    yield run("convert", folder / "extra")
    yield run("log")
    yield run("replay")
    yield run("doctor", codes=(0, 1))
    yield run("gc")
    yield run("export", folder / "history")
    yield "import", timed([PLUGKEEP, "import", folder / "history"], environment(folder / "other"))
    yield run("forget --uninstall")


def against_copying(root: Path, template: Path) -> bool:
    """codex takes two copies: its cache, and the source that it would copy from."""
    folders, peaks = (root / f"run-{number}" for number in itertools.count()), []

    def fresh() -> dict[str, str]:
        for old in root.glob("run-*"):
            shutil.rmtree(old)
        os.sync()
        return environment(next(folders))

    def copy() -> float:
        return timed(["sh", "-c", 'cp -r "$0" a && cp -r "$0" b && sync', template], fresh()).seconds

    def install() -> float:
        env = fresh()
        timed([PLUGKEEP, "experiment", "on"], env)
        timed(
            [PLUGKEEP, "provision", "a", "--template", template, "--home", env["HOME"], "--harness", "codex"],
            env,
        )
        peaks.append(timed([PLUGKEEP, "start", "--strict"], env))
        return peaks[-1].seconds

    def stage_and_install() -> float:
        peaks.append(timed([PLUGKEEP, "apply", template, "--harness", "codex"], fresh()))
        return peaks[-1].seconds

    times = medians({"cp -r twice, and sync": copy, "start": install, "apply": stage_and_install}, rounds=3)
    print("\n" + ", ".join(f"{name} {seconds:.2f} s" for name, seconds in times.items()))
    copying, start, apply = times.values()
    return all(
        [
            check("installing the largest bundle against copying", start / copying, at_most=3),
            check("staging it as well", apply / copying, at_most=3),
            check("memory", max(run.megabytes for run in peaks), at_most=100, unit=" MB"),
        ]
    )


def main() -> bool:
    with scratch() as root:
        largest = largest_template(root / "largest")
        met = against_copying(root, largest)
        columns = {
            "1 plugin": dict(session(root / "a", write_template(root / "one", 1))),
            "20 plugins": dict(session(root / "b", write_template(root / "twenty", 20))),
            "200 plugins": dict(session(root / "c", write_template(root / "many", 200))),
            "1 MB config": dict(session(root / "d", root / "twenty", large_config)),
            "largest bundle": dict(session(root / "e", largest)),
        }
    print(f"\n{'seconds / MB':26}{''.join(f'{title:>16}' for title in columns)}")
    for label in columns["1 plugin"]:
        cells = (f"{runs[label].seconds:.2f} / {runs[label].megabytes:3.0f}" for runs in columns.values())
        print(f"{label:26}{''.join(f'{cell:>16}' for cell in cells)}")
    return met
