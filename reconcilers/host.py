"""The machine that we run on, as the engine meets it. A simulation supplies its own."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from store.text import printable

TIMED_OUT = 124
NOT_FOUND = 127


class Finished(NamedTuple):
    code: int
    stdout: str = ""
    stderr: str = ""

    @property
    def complaint(self) -> str:
        return f"exit {self.code}: {printable(' '.join((self.stderr or self.stdout).split())[:500])}"


def run_program(argv: Sequence[str], env: Mapping[str, str], timeout: float) -> Finished:
    """Run with no input. A time-out ends the program's children too."""
    import signal
    import subprocess

    try:
        process = subprocess.Popen(
            argv,
            env=env,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        )
    except OSError as error:
        return Finished(NOT_FOUND, stderr=f"{argv[0]}: {error.strerror}")
    with process:
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        except BaseException as interruption:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            if not isinstance(interruption, subprocess.TimeoutExpired):
                raise
            return Finished(TIMED_OUT, stderr=f"timed out after {timeout:.0f}s")
    return Finished(process.returncode, stdout, stderr)


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Host:
    env: Mapping[str, str] = field(default_factory=lambda: os.environ)
    clock: Callable[[], float] = field(default_factory=lambda: time.monotonic)
    run: Callable[[Sequence[str], Mapping[str, str], float], Finished] = run_program
    # Told (operation, host path) before each change to a home. It may raise, to play a fault or a crash.
    before_effect: Callable[[str, str], None] = _ignore
    # Told (what is being worked on, steps done, steps in all).
    progress: Callable[[str, int, int], None] = _ignore
