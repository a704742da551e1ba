"""What the labels of DOT files mean in the dialects of automata tools.

Punctuation is interpreted first and character references after, so `&#47;` is a slash that divides nothing.
"""

import re

from chaomata.label_text import unescape
from chaomata.machines.formats.dot_tokens import Html

_TAG = re.compile(r"<[^<>]*>")
_BREAK = re.compile(r"<br\b[^<>]*>", re.IGNORECASE)
_ROW_END = re.compile(r"</tr>", re.IGNORECASE)


def plain(text: str) -> str:
    """One part of a label as the name that it stands for."""
    return unescape(text.strip())


def lines(label: str) -> list[str]:
    """The lines of a label that hold text, without markup."""
    if isinstance(label, Html):
        found = [_TAG.sub("", part) for row in _ROW_END.split(label) for part in _BREAK.split(row)]
    else:
        found = re.sub(r"\\(.)", _backslashed, label).split("\n")
    return [line.strip() for line in found if line.strip()]


def transition_lines(label: str) -> list[str]:
    """The lines of an edge label, each of which describes transitions of its own."""
    found = lines(label)
    # The Automata Wiki's TLS models have inputs on one line and their output on the next.
    if isinstance(label, Html) and len(found) == 2 and "/" not in found[0] and not _ROW_END.search(label):
        return [f"{found[0]} / {found[1]}"]
    return found


def input_and_output(line: str) -> tuple[str, str]:
    """The two sides of "input/output". A slash with spaces around it goes before a bare one."""
    symbols, _, output = line.partition(" / " if " / " in line else "/")
    return symbols, plain(output)


def alternatives(text: str, *, commas: bool) -> list[str]:
    """The symbols in "a | b" and, with `commas`, in "a, b". Commas in brackets divide nothing."""
    parts = text.split(" | ")
    if commas and len(parts) == 1 and not re.search(r"[(\[{].*,", text[:1000]):
        parts = text.split(",")
    return parts if all(map(str.strip, parts)) else [text]


def name_and_output(label: str) -> tuple[str, str | None]:
    """A node's caption, and the output in "name|output", "{name|output}" or "name / output"."""
    text = " ".join(lines(label))
    if "|" in text:
        name, _, output = (text[1:-1] if text[0] + text[-1] == "{}" else text).partition("|")
        return plain(name), plain(output)
    if "/" in text:
        name, output = input_and_output(text)
        return plain(name), output
    return plain(text), None


def _backslashed(match: re.Match[str]) -> str:
    if match[1] in "nlr":
        return "\n"
    return f"&#{ord(match[1])};" if match[1] in "\\|{}<> " else match[0]
