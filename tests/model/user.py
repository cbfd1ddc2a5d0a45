"""Someone who works in the agent's home and remembers all that they wrote there. Each piece has its own mark."""

import itertools
import json
import os
import re
from pathlib import Path

from controller.simulation.authoring import erase, write
from tests.harnesses import FACTS
from tests.harnesses.facts import OURS, dashed, fill
from tests.support.files import parse, setting

MARK = re.compile(r"mark-[0-9]+-")
GARBAGE = "\n]] {{ : not done typing\n"


def files_below(*folders):
    found = (Path(above, name) for folder in folders for above, _, names in os.walk(folder) for name in names)
    return sorted(file for file in found if not file.is_symlink())


def marks_below(*folders):
    """The draft of a registry that a crash left behind is not the user's."""
    files = (file for file in files_below(*folders) if not file.name.endswith(".plugkeep"))
    return {mark for file in files for mark in MARK.findall(file.read_text())}


def has_users_file(folder):
    """In the mirror that a killed update left in the folder's place, it is a link."""
    return bool(marks_below(folder)) or any(path.is_symlink() for path in folder.rglob("*"))


class User:
    def __init__(self, home):
        self.home = home
        self.marks = set()  # may move, but must be somewhere in the home
        self.files = {}  # must stay where and as they are
        self.settings = {}  # registry -> the marks that are keys and comments in it
        self.broken = {}  # registry -> its text before it was broken
        self._numbers = itertools.count()

    def take_stock(self):
        """What they have changed or deleted themselves is not lost."""
        self.marks = marks_below(self.home)
        self.files = {file: file.read_text() for file in self.files if file.is_file()}

    def check(self):
        lost = self.marks - marks_below(self.home)
        assert not lost, f"user bytes lost: {sorted(lost)}"
        for file, text in self.files.items():
            assert file.is_file() and file.read_text() == text, f"user's file changed: {file}"
        for file, marks in self.settings.items():
            for mark in marks if file not in self.broken else ():
                assert setting(file, mark) == "kept", f"user's setting lost: {file}"
                assert file.suffix == ".json" or f"# {mark}" in file.read_text(), (
                    f"user's comment lost: {file}"
                )

    def edit(self, file):
        with file.open("a") as text:
            text.write(f"\n{self._mark()}\n")

    def leave_output(self, file):
        if not os.path.lexists(file) and not any(
            above.is_file() or above.is_symlink() for above in file.parents
        ):
            write(file, self._mark())

    def keep_data(self, plugin):
        self._own(self.home / OURS / "data" / plugin / "state")

    def install_own(self, harness, name):
        view = FACTS[harness]
        root = self.home / fill(view.skills_apart or view.roots[0], name, "0.1.0")
        self._own(root / "plugin.json")
        self._own(root / "skills" / f"my-{dashed(name)}" / "SKILL.md")

    def add_setting(self, file):
        """A JSON file is also reformatted."""
        if file in self.broken:
            return
        mark, text = self._mark(), file.read_text() if file.exists() else ""
        if file.suffix == ".json":
            write(file, json.dumps({mark: "kept"} | parse(file), indent="\t"))
        else:
            line = f'{mark} = "kept"' if file.suffix == ".toml" else f"{mark}: kept"
            write(file, f"# {mark}\n{line}\n{text}")
        self.settings.setdefault(file, set()).add(mark)

    def break_or_mend(self, file):
        if file in self.broken:
            write(file, self.broken.pop(file))
            del self.files[file]
        elif file.exists():
            self.broken[file] = file.read_text()
            write(file, self.broken[file] + GARBAGE)
            self.files[file] = None

    def delete_registry(self, file):
        erase(file)
        self.settings.pop(file, None)
        self.broken.pop(file, None)

    def _own(self, file):
        write(file, self._mark())
        self.files[file] = None

    def _mark(self):
        return f"mark-{next(self._numbers)}-"
