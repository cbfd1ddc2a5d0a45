"""A text file as editors and shells save it."""

SAME_MEANING = {
    "byte-order mark": lambda text: text.encode("utf-8-sig"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "Notepad": lambda text: text.replace("\n", "\r\n").rstrip().encode("utf-8-sig"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 2).encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "blank lines around": lambda text: f"\n\n{text}\n \n".encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
}

# For a text with a letter that is not ASCII.
NOT_UTF8 = {
    "PowerShell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "Latin-1": lambda text: text.encode("latin-1"),
}
