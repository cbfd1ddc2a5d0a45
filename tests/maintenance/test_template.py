"""`export --template`."""

import shutil

import pytest

from store.store import Store
from store.tree import DIRECTORY
from tests.maintenance.common import blob, release
from tests.support.world import World, snapshot, write


def digests(world):
    with Store(world.store) as store:
        return [(name, bundle.digest) for name, bundle in store.agent("local").bundles.items()]


def test_another_machine_gets_the_same_digests_in_the_same_order(world, tmp_path):
    notes = world.bundle("notes", files={"skills/broken/SKILL.md": "no front matter", "caf\u00e9/a b": ""})
    write(notes / "plugin.json", b"\xef\xbb\xbf" + (notes / "plugin.json").read_bytes())
    write(notes / "run", "#!/bin/sh\n").chmod(0o755)
    (notes / "vacant").mkdir()
    world.template("notes", "007")
    world.apply("codex")
    world.run("add", world.bundle("extra", template="loose"))
    shutil.rmtree(world.root / "templates")
    readme = write(world.root / "repo/README.md", "mine")

    assert "empty folder vacant" in world.run("export", "--template", readme.parent).stderr
    assert sorted(path.name for path in readme.parent.iterdir()) == [
        "README.md",
        "plugins",
        "scion-agent.yaml",
    ]
    (desk := World(tmp_path / "desk")).run("apply", readme.parent, "--harness", "codex")
    assert digests(desk) == digests(world) and len(digests(desk)) == 3


@pytest.mark.parametrize("mine", ["out", "out/scion-agent.yaml", "out/scion-agent.json", "out/plugins/x"])
def test_nothing_of_the_users_is_overwritten(world, mine):
    release(world, "first")
    write(world.root / "place" / mine, "mine")
    before = snapshot(world.root / "place")
    world.run("export", "--template", world.root / "place/out", code=1)
    assert snapshot(world.root / "place") == before


def test_a_dry_run_or_a_lost_file_writes_nothing(world):
    release(world, "first")
    assert list(world.json("export", "--template", world.root / "out", "--dry-run")["plugins"]) == ["notes"]
    blob(world, "first").unlink()
    assert "missing" in world.run("export", "--template", world.root / "out", code=1).stderr
    assert not (world.root / "out").exists()


def test_a_stored_path_cannot_lead_out(world):
    release(world, "first")
    with Store(world.store) as store:
        revision = store.agent("local").revision
        outside = revision.bundles[0].replace(digest=store.files.add_tree({"../../../x": DIRECTORY}))
        store.append("local", [revision.replace(bundles=(outside,))])
    assert "leads out" in world.run("export", "--template", world.root / "out", code=1).stderr
    assert not (world.root / "out").exists()


@pytest.mark.parametrize("args", [[], ["f", "--template", "d"], ["f", "--agent", "a"], ["--template", "d"]])
def test_wrong_usage(world, args):
    world.run("export", *args, code=2)
