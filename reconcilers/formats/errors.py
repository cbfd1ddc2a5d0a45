"""Why a config file cannot be read or edited, in words that are safe to log."""

import re

from store.errors import PlugkeepError

MAX_DEPTH = 100

# Parsers put the file's text in quotes or parentheses. Quoted punctuation is what they expected instead.
_OWN_WORDS = re.compile(r"(?:[A-Za-z ,/<>\\-]|(?:(?<=xpected )|(?<=xpecting )|(?<= or ))'[-:=,\]}]+')*")


class FormatError(PlugkeepError):
    """Never quotes the file: registries hold credentials, and the message is logged."""

    def __init__(self, problem: str, line: int | None = None) -> None:
        super().__init__(problem if line is None else f"line {line}: {problem}")


def too_deep(line: int | None = None) -> FormatError:
    return FormatError(f"nested more than {MAX_DEPTH} levels deep", line)


def invalid(language: str, message: str, line: int | None) -> FormatError:
    """A parser's complaint, cut off where it starts to quote the file."""
    words = _OWN_WORDS.match(message)
    reason = re.sub(r"(?:, but .*| starting at| at)$", "", words[0].strip()) if words else ""
    return FormatError(f"not valid {language} ({reason[:1].lower()}{reason[1:]})", line)
