import json
import os
import sys

import pytest

from controller.bundles.loader import load_bundle
from controller.bundles.problems import Rejected
from controller.bundles.walking.folder import MAX_DOCUMENT, BundleFolder
from store.model.bundle import Bundle, Origin
from store.staged.stage import Stage
from store.tree import MAX_BYTES, MAX_DEPTH, MAX_ENTRIES, digest, without
from tests.bundles.samples import bundle, load, manifest, mcp, skill, verdict

linux_names = pytest.mark.skipif(sys.platform != "linux", reason="needs case-sensitive byte names")


def test_the_digest_is_scions(tmp_path):
    bundle(tmp_path, {"a.txt": "hi\n", "bin/run": "x"})
    (tmp_path / "bin/run").chmod(0o4610)
    stage = Stage()
    tree = stage.tree(load_bundle(tmp_path, stage, Origin(path=".")).digest)
    expected = "sha256:631e2f13d35904489479170e2403a7e90f9dd58174ad8a4b5ce3c2f46d354420"
    assert digest(without(tree, "plugin.json")) == expected


def test_links_and_special_files_are_passed_over(tmp_path):
    before = verdict(bundle(tmp_path))["plugins"][0]["digest"]
    os.mkfifo(tmp_path / "mcp.json")
    for name in "abcde":
        (tmp_path / name).symlink_to(".")
    found = verdict(tmp_path)
    assert found["plugins"][0]["digest"] == before
    assert found["warnings"] == [
        'plugin "demo": skipped 6 symlink(s) or special file(s) (not followed): a, b, c, d, e, and 1 more',
        'plugin "demo": MCP disabled: mcp.json is not a regular file',
    ]


def fill_entries(folder, extra):
    for number in range(MAX_ENTRIES - 1 + extra):
        (folder / str(number)).touch()


def fill_bytes(folder, extra):
    with open(folder / "sparse", "wb") as file:
        file.truncate(MAX_BYTES - (folder / "plugin.json").stat().st_size + extra)


def fill_depth(folder, extra):
    bundle(folder, {"d/" * (MAX_DEPTH + extra) + "file": ""})


@pytest.mark.parametrize(
    ("fill", "limit"),
    [(fill_entries, "10000 files"), (fill_bytes, "100 MiB"), (fill_depth, "a directory depth of 32")],
)
def test_a_bundle_may_reach_a_limit_but_not_pass_it(tmp_path, monkeypatch, fill, limit):
    fill(bundle(tmp_path), 0)
    assert verdict(tmp_path)["ok"]
    fill(tmp_path, 1)
    monkeypatch.setattr(Stage, "add_stream", lambda *_: pytest.fail("content was read"))
    assert verdict(tmp_path)["error"].startswith(f'plugin "demo": bundle exceeds {limit}')


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("plugin.json", json.dumps(manifest())),
        ("mcp.json", json.dumps(mcp())),
        ("skills/a/SKILL.md", skill("a")),
    ],
)
def test_a_parsed_file_may_reach_its_limit_but_not_pass_it(tmp_path, path, text):
    found = verdict(bundle(tmp_path, {path: text.ljust(MAX_DOCUMENT)}))
    assert found["ok"] and not found["warnings"]
    found = verdict(bundle(tmp_path, {path: text.ljust(MAX_DOCUMENT + 1)}))
    message = found["error"] or found["warnings"][0]
    assert message.endswith(f"{os.path.basename(path)} is larger than 1048576 bytes")


@pytest.mark.parametrize(
    "replace",
    [
        lambda path: os.mkfifo(path / "file"),
        lambda path: (path / "file").symlink_to("../moved/file"),
        lambda path: (path.rmdir(), path.symlink_to("moved")),
        lambda path: (path / "file").write_text("longer"),
        lambda path: (path / "file").write_text(""),
    ],
    ids=["fifo", "link", "linked parent", "grown", "shrunk"],
)
def test_a_file_replaced_after_the_survey_is_refused(tmp_path, monkeypatch, replace):
    survey = BundleFolder.complete

    def survey_then_replace(*args):
        found = survey(*args)
        (tmp_path / "sub").rename(tmp_path / "moved")
        (tmp_path / "sub").mkdir()
        replace(tmp_path / "sub")
        return found

    monkeypatch.setattr(BundleFolder, "complete", survey_then_replace)
    with pytest.raises(Rejected, match=r"sub/file (changed while it was being read|cannot be read)"):
        load(bundle(tmp_path, {"sub/file": "text"}))


def test_a_stage_that_cannot_write_is_not_the_bundles_fault(tmp_path):
    class FullDisk(Stage):
        def add_stream(self, chunks):
            next(iter(chunks))
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        load_bundle(bundle(tmp_path, {"file": "text"}), FullDisk(), Origin(path="."))


@linux_names
def test_names_that_differ_only_by_case(tmp_path):
    [warning] = verdict(bundle(tmp_path, {"A/x": "", "a/x": ""}))["warnings"]
    assert "names differ only by case, and would be one on macOS: A, a;" in warning


@linux_names
def test_undecodable_names_are_staged_and_never_reach_the_record(tmp_path):
    odd = os.fsdecode(b"caf\xe9")
    folder = bundle(tmp_path / odd, {odd: "", f"skills/{odd}/SKILL.md": skill('"caf\\udce9"')})
    (folder / f"{odd}\x1b").symlink_to(".")
    loaded, files = load(folder)
    assert odd in files and not loaded.skills
    assert Bundle.from_json(loaded.to_json()) == loaded
    assert all(warning.isprintable() for warning in loaded.warnings)
