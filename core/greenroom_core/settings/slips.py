"""The slips that people make in writing TOML, and what to tell them."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb"
NUMBERS = "Write a number with a point for decimals, and no commas or spaces: 0.5, 100_000 or 1e5"
WHOLE_NUMBERS = "Write a whole number with no commas or spaces: 5000, 100_000 or 1e5"
BACKSLASHES = "In double quotes a backslash begins an escape, so put a Windows path in 'single quotes'."
_STRING = re.compile(r"""("(?:\\.|[^"\\])*"|'[^']*')|#.*""")
# Each is looked for in the line without its strings' contents and its comment. The first that fits is said.
_SYNTAX = (
    (f"[{CURLY_QUOTES}]", 'These are curly quotes, as a word processor makes them. Use straight ones: ".'),
    (r"^```", "This is a code fence from Markdown. Remove it."),
    (r"^[^=]*(;|//)|\s(;|//)", "A comment begins with #."),
    (r"^[\w.-]+\s*:|\{[^=]*:", "Write key = value, with an equals sign and not a colon."),
    (r"=\s*$", "The value is missing. Give one, or remove the line."),
    (r"""["']""", "A quote on this line is never closed."),
    (
        r"(^|[=\[,])\s*(True|False|TRUE|FALSE|(?i:yes|no|on|off))\s*($|[,\]}])",
        "Write true or false, in lower case.",
    ),
    (r"=\s*(None|null|nil)\s*$", "TOML has no null. Remove the line to get the default."),
    (r"=\s*[+-]?\d[\d.]*[, ]\d", f"{NUMBERS}. A list goes in [brackets]."),
    (r"(^|[=\[,])\s*[+-]?(\.\d|\d+\.(?!\d))", "A decimal point needs a digit on each side: 0.5 or 5.0."),
    (r"[=\[,]\s*[+-]?0\d", "A number cannot begin with 0. If it is text, put it in quotes."),
    (r"=\s*\d[\d._]*\s*([kKmM]\b|[*^%])", f"{NUMBERS}."),
    (r"=\s*\(", "A list goes in [square brackets]."),
    (r"=\s*\[?\s*(?!true\b|false\b|inf\b|nan\b)([^\W\d]|[./~\\])", "Text goes in quotes."),
)
_ESCAPE = "[\b\t\n\f\r]"
# A drive, a dot or a file's ending makes it a path. Other text may well mean its tab or its new line.
_MANGLED_PATH = re.compile(
    rf"^([A-Za-z]:|\.\.?){_ESCAPE}[\w.-]|^[\w .:/\\-]*({_ESCAPE}[\w ./\\-]*)+\.[A-Za-z]\w{{0,10}}(:[\w.]+)?\Z"
)


def in_syntax(line: str, column: int, cause: str) -> str | None:
    """For a line that the parser refuses, at that column and for that cause."""
    if cause.startswith("Cannot declare"):
        return "This table has begun above already. Put its settings together, under one heading."
    if cause.startswith(("Cannot overwrite", "Cannot mutate", "Duplicate")):
        return "This is set twice. Keep one of the two."
    if cause.startswith(("Unescaped", "Invalid hex", "Escaped character")) or '\\"' in line:
        return BACKSLASHES
    if (
        not (found := line[column : column + 1]).isascii()
        and found not in CURLY_QUOTES
        and not found.isalpha()
    ):
        name = unicodedata.name(found, f"U+{ord(found):04X}").lower()
        return f"Column {column + 1} holds a {name}, as in text copied from a page. Type that part again."
    bare = _STRING.sub(lambda match: "0" if match[1] else "", line).strip()
    return next((advice for pattern, advice in _SYNTAX if re.search(pattern, bare)), None)


def mangled_paths(value: Any, key: tuple[str | int, ...] = ()) -> Iterator[tuple[str | int, ...]]:
    """The keys of paths such as "data\\train.csv", which TOML reads as holding a tab."""
    if isinstance(value, dict | list):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from mangled_paths(item, (*key, part))
    elif isinstance(value, str) and len(value) < 500 and _MANGLED_PATH.search(value):
        yield key
