"""How the parts of the loader report what is wrong."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from store.errors import PlugkeepError
from store.model.bundle import Skipped
from store.notice import Notice
from store.text import printable

if TYPE_CHECKING:
    from controller.bundles.codes import Code

_LONGEST_QUOTE = 200


class Fault(PlugkeepError):
    """An error in what an author wrote. It has no `code` until its kind is known."""

    def __init__(self, text: str, code: "Code | None" = None) -> None:
        super().__init__(text)
        self.code = code


class Invalid(Fault):
    """Only a reason. The caller decides what to skip: a server, a component or the plugin."""


class WithheldError(PlugkeepError):
    """A server needs a file that was left out. This rejects the plugin, since the user can include it."""


class Rejected(Fault):
    """A plugin that cannot be loaded. `name` is empty where its manifest gives none."""

    def __init__(self, reason: object, *, name: str = "", path: str = "", code: "Code | None" = None) -> None:
        subject = f"plugin {quoted(name)}" if name else f'plugin at "{printable(path)}"'
        super().__init__(f"{subject}: {reason}", code_of(reason) or code)
        self.name = name
        self.reason = reason


class CodedWarning(Notice):
    """One that sums up faults of several kinds has their warnings as `details`."""

    code: "Code"
    details: "tuple[CodedWarning, ...]" = ()


@dataclass(eq=False)
class Findings:
    """What is wrong with a plugin that still loads."""

    plugin: str
    warnings: list[str] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    def warn(self, code: "Code", text: str, *, minor: bool = False) -> CodedWarning:
        """A `minor` fault is its author's concern, and costs the plugin's user no skill or server."""
        self.warnings.append(warning := with_code(code, about_plugin(self.plugin, text, minor=minor)))
        return warning

    def skip(
        self, code: "Code", kind: Literal["skill", "server"], name: str, reason: object, *, text: str = ""
    ) -> None:
        """`code` is for a reason that has none of its own."""
        self.skipped.append(skip := Skipped(kind=kind, name=printable(name), reason=str(reason)))
        text = text or f"{'mcp server' if kind == 'server' else kind} {quoted(name)} skipped: {reason}"
        notice = skip.notice(about_plugin(self.plugin, text), self.plugin)
        self.warnings.append(with_code(code_of(reason) or code, notice))


def with_code(code: "Code", text: str) -> CodedWarning:
    warning = CodedWarning(text)
    vars(warning).update(vars(Notice.of(text)), code=code)
    return warning


def code_of(reason: object) -> "Code | None":
    return reason.code if isinstance(reason, Fault | CodedWarning) else None


@contextmanager
def checking(code: "Code") -> Iterator[None]:
    """A fault that is raised inside is of this kind, unless it names a finer one."""
    try:
        yield
    except Fault as fault:
        fault.code = fault.code or code
        raise


def about_plugin(name: str, text: str, *, minor: bool = False) -> Notice:
    return Notice(f"plugin {quoted(name)}: {text}", text, plugins=[name], minor=minor)


def quoted(text: str) -> str:
    """An author's text, as a message may show it."""
    return f'"{printable(text[:_LONGEST_QUOTE])}{"..." if len(text) > _LONGEST_QUOTE else ""}"'
