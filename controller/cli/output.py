"""The terminal: results on standard output, warnings and progress on standard error."""

import json
import shutil
import sys
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import click

from controller.cli import layout
from controller.cli.grouping import by_cause
from store.notice import Notice
from store.text import printable

ABSENT = "-"  # in a table of plugins: this harness is not meant to have it

_COLOURS = {
    "green": ("in sync", "installed", "updated", "restored", "repaired", "added", "changed"),
    "yellow": (
        "removed",
        "dropped",
        "deferred",
        "skipped",
        "stale",
        "blocked",
        "given up",
        "pending",
        "drifted",
        "partial",
        "nothing to install",
        "not loaded",
    ),
    "red": ("failed",),
}
_COLOUR_OF = {word: colour for colour, words in _COLOURS.items() for word in words}
_PATCH_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_ERASE_LINE = "\r\x1b[K"
_VERBOSE, _FITTED = "verbose", "fitted"  # keys of the context's `meta`


@dataclass(eq=False)
class _Warnings:
    """Those of the whole command."""

    waiting: list[str] = field(default_factory=list)
    lines: set[str] = field(default_factory=set)  # as they were printed
    told: list[Notice] = field(default_factory=list)
    untold: set[str] = field(default_factory=set)


def _set_verbose(context: click.Context, _: click.Parameter, on: bool) -> None:
    context.meta[_VERBOSE] = on


verbose_option = click.Option(
    ["--verbose", "-v"],
    is_flag=True,
    expose_value=False,
    callback=_set_verbose,
    help="Also print what needs no action, and group nothing.",
)


def is_verbose() -> bool:
    """Beside JSON too: nothing is kept from a program."""
    context = click.get_current_context()
    return bool(context.meta.get(_VERBOSE) or context.params.get("as_json"))


def print_json(value: Any) -> None:
    _print(json.dumps(value, indent=2))


def warn(warnings: Iterable[str], everywhere: Collection[str] = ()) -> None:
    """Those that need action, in a line for each cause, and no line twice. `everywhere` is the agent's harnesses."""
    kept = _warnings()
    notices, kept.waiting = list(map(Notice.of, [*kept.waiting, *warnings])), []
    lines: Iterable[str] = notices
    if not is_verbose():
        kept.untold.update(notice for notice in notices if notice.minor)
        kept.told += (pressing := [notice for notice in notices if not notice.minor])
        lines = by_cause(pressing, everywhere)
    for line in lines:
        if line not in kept.lines:
            kept.lines.add(line)
            _print(f"{click.style('warning:', fg='yellow')} {printable(line)}", err=True)


def warn_in_full(warnings: Iterable[str]) -> None:
    """For a plugin's author, to whom no fault of it is minor."""
    warn(Notice(warning) for warning in warnings)


def warn_later(warnings: Iterable[str]) -> None:
    """Together with the next ones, which may have the same causes, or else as the command ends."""
    _warnings().waiting += warnings
    click.get_current_context().call_on_close(lambda: warn(()))


def not_yet_told(notices: Iterable[Notice]) -> list[Notice]:
    """Less those whose plugin, part and cause a warning has named."""
    told = {(each.plugins, part, each.cause) for each in _warnings().told for part in each.parts}
    return [
        each for each in notices if any((each.plugins, part, each.cause) not in told for part in each.parts)
    ]


def say_causes(notices: Iterable[Notice], everywhere: Collection[str] = (), indent: str = "  ") -> None:
    """As `warn`, for what is a command's result."""
    for line in notices if is_verbose() else by_cause(notices, everywhere):
        say(f"{indent}{line}")


def conclude(line: str, *, notes_in: str = "--verbose", **style: Any) -> None:
    """The line of summary. It says how many warnings have been kept back since the last, and what shows them."""
    kept = _warnings()
    untold, kept.untold = kept.untold, set()
    say(line + f" ({count(len(untold), 'note')} in {notes_in})" * bool(untold), **style)


def _warnings() -> _Warnings:
    kept: _Warnings = click.get_current_context().meta.setdefault("warnings", _Warnings())
    return kept


def say(line: str = "", **style: Any) -> None:
    _print(click.style(printable(line), **style) if style else printable(line))


def say_patch(patch: str) -> None:
    for line in patch.split("\n"):
        say(line.expandtabs(4), fg=_PATCH_COLOURS.get(line[:1]))


def table(header: Sequence[str], rows: Iterable[Sequence[str]], indent: str = "  ") -> None:
    """Aligned columns that fit the terminal. A cell that is a state gets its colour. Empty titles print no heading."""
    cells = [[title.upper() for title in header], *([printable(cell) for cell in row] for row in rows)]
    printed = []
    for number, lines in enumerate(layout.laid_out(cells, _room(indent))):
        for line in filter(None, lines):
            text, end = indent, 0
            for start, piece in line:
                text += " " * (start - end) + _styled(piece, heading=not number)
                end = start + len(piece)
            printed.append(text)
    _print("\n".join(printed))


def plugin_table(harnesses: Sequence[str], states: Mapping[tuple[str, str], Sequence[str]]) -> None:
    """For each plugin and version, a state in each harness. They get a column each only if that fits."""
    header, rows = ("plugin", "version", *harnesses), [(*plugin, *row) for plugin, row in states.items()]
    if layout.fits([header, *rows], _room("  ")):
        table(header, rows)
    else:
        table(("", ""), [("harnesses:", ", ".join(harnesses))])
        folded = ((*plugin, _in_words(harnesses, row)) for plugin, row in states.items())
        table(("plugin", "version", "state"), folded)


def _in_words(harnesses: Sequence[str], states: Sequence[str]) -> str:
    """The exceptions by name, then the rule: "partial in hermes; installed in the other 6"."""
    where: dict[str, list[str]] = {}
    for harness, state in zip(harnesses, states, strict=True):
        where.setdefault(state, []).append(harness)
    if len(where) == 1:
        return states[0]
    groups = sorted(where.items(), key=lambda group: len(group[1]))
    clauses = [f"{state} in {', '.join(names)}" for state, names in groups if state != ABSENT]
    usual, others = groups[-1]
    if ABSENT not in where and len(others) > 2:
        clauses[-1] = f"{usual} in the other {len(others)}"
    return "; ".join(clauses)


def _room(indent: str) -> int:
    """$COLUMNS, else the terminal's width, else 80."""
    click.get_current_context().meta[_FITTED] = True
    return shutil.get_terminal_size().columns - len(indent)


def transcript() -> list[tuple[bool, str]]:
    """From now on, what is printed is added to this list, with whether it goes to standard error."""
    printed: list[tuple[bool, str]] = click.get_current_context().meta.setdefault("transcript", [])
    return printed


def is_repeatable() -> bool:
    """Whether all that was printed would be the same in a terminal of another width."""
    return _FITTED not in click.get_current_context().meta


def _print(text: str, *, err: bool = False) -> None:
    Progress.erase()
    click.echo(text, err=err)
    if (context := click.get_current_context(silent=True)) and "transcript" in context.meta:
        context.meta["transcript"].append((err, text))


def _styled(text: str, *, heading: bool) -> str:
    if heading:
        return click.style(text, dim=True)
    return click.style(text, fg=_COLOUR_OF.get(text.partition(" in ")[0]))


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


class Progress:
    """One line that is rewritten on a terminal. Elsewhere, a line every few seconds."""

    _QUIET_SECONDS = 2.0
    _BAR = 20  # columns
    _showing = False

    def __init__(self) -> None:
        self._last = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.erase()

    def __call__(self, label: str, done: int, total: int) -> None:
        line = printable(f"{label} {done}/{total}" if total > 1 else label)
        if sys.stderr.isatty():
            filled = "#" * (self._BAR * done // max(total, 1))
            tail = f"[{filled:<{self._BAR}}]" if total > 1 else "..."
            click.echo(f"{_ERASE_LINE}{line} {tail}", err=True, nl=False)
            Progress._showing = True
        elif time.monotonic() - self._last >= self._QUIET_SECONDS:
            self._last = time.monotonic()
            click.echo(line, err=True)

    @classmethod
    def erase(cls) -> None:
        if cls._showing:
            cls._showing = False
            click.echo(_ERASE_LINE, err=True, nl=False)
