"""Builds the checkout's .venv for environment.sh: `environment.py FINGERPRINT SET`. Standard library only."""

import fcntl
import importlib.util
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PYTHON = VENV / "bin/python"
# Each set holds the ones before it.
EXTRAS = {"run": "", "test": "[test]", "lint": "[test,lint]", "bench": "[test,lint,bench]"}


def is_ready(name: str, fingerprint: str) -> bool:
    stamp = VENV / f"ready-{name}"
    return PYTHON.exists() and stamp.exists() and stamp.read_text() == fingerprint + "\n"


def build(name: str, fingerprint: str, lock: int) -> None:
    # Debian ships Python without ensurepip; its pip, if installed, can fill the environment from outside.
    own_pip = importlib.util.find_spec("ensurepip") is not None
    if not own_pip and importlib.util.find_spec("pip") is None:
        sys.exit("This Python cannot install packages. On Debian and Ubuntu, run: apt install python3-venv")
    print(f"Setting up {VENV} (once)", file=sys.stderr)
    # This names the folder, and is absent while pip runs: a moved or half-written environment is redone.
    intact = VENV / "intact"
    if not (PYTHON.exists() and intact.exists() and intact.read_bytes() == bytes(ROOT)):
        for stamp in VENV.glob("ready-*"):
            stamp.unlink()
        venv.create(VENV, clear=True, symlinks=True, with_pip=own_pip)
    intact.unlink(missing_ok=True)
    pip = [f"{PYTHON}", "-I", "-m", "pip"] if own_pip else [sys.executable, "-m", "pip", f"--python={PYTHON}"]
    options = ["--quiet", "--disable-pip-version-check", "--constraint", "ops/constraints.txt"]
    # pip inherits the lock, so that no other build starts while it outlives a killed parent.
    install = subprocess.run([*pip, "install", *options, "-e", f".{EXTRAS[name]}"], cwd=ROOT, pass_fds=[lock])
    if install.returncode >= 0:
        intact.write_bytes(bytes(ROOT))
    if install.returncode:
        sys.exit("Could not install plugkeep's dependencies; the next run tries again.")
    for included in EXTRAS:
        (VENV / f"ready-{included}").write_text(fingerprint + "\n")
        if included == name:
            break


def main(fingerprint: str, name: str) -> None:
    lock = os.open(ROOT / "ops", os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    if not is_ready(name, fingerprint):
        build(name, fingerprint, lock)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"Could not set up {VENV}: {error}")
