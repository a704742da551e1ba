"""The tokens of Graphviz's DOT language."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple, NoReturn

Refuse = Callable[[str, int], NoReturn]

_KEYWORDS = frozenset({"strict", "graph", "digraph", "subgraph", "node", "edge"})
# A no-break space, as text copied from a page has, would be part of a name for Graphviz.
_TOKEN = re.compile(
    r"""(?: [\s\xa0]+ | //[^\r\n]* | \#[^\r\n]* | /\*.*?\*/ )*+
    (?: (?P<mark> -> | -- | [][{}=;,:+] )
      | (?P<name> [A-Za-z_\xa1-\U0010ffff][\w\xa1-\U0010ffff]* | -?(?:\.\d+|\d+(?:\.\d*)?)\w* )
      | "(?P<quoted> (?:[^"\\]+|\\.)*+ )"
      | (?P<html> < )
      | (?P<end> \Z )
      | (?P<stray> . ) )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_ANGLE = re.compile("[<>]")
_LEXICAL_ESCAPES = {'\\"': '"', "\\\n": "", "\\\r\n": ""}


class Html(str):
    """Text that stood between angle brackets."""


class Token(NamedTuple):
    kind: str
    """"name", "quoted", "html" or "end", or else the keyword or punctuation itself."""
    text: str
    line: int


def tokens(text: str, refuse: Refuse) -> Iterator[Token]:
    """The tokens of `text`, followed by "end" tokens for ever."""
    position = counted = 0
    line = 1
    while match := _TOKEN.match(text, position):
        kind = str(match.lastgroup)
        begin, position, value = match.start(kind), match.end(), match[kind]
        line += text.count("\n", counted, begin)
        counted = begin
        if kind == "mark" or (kind == "name" and value.lower() in _KEYWORDS):
            kind = value.lower()
        elif kind == "quoted" and "\\" in value:
            value = re.sub(r"(?s)\\(?:\r\n|.)", lambda pair: _LEXICAL_ESCAPES.get(pair[0], pair[0]), value)
        elif kind == "html":
            position = _closing_angle(text, position) or refuse("an HTML label is never closed.", line)
            value = Html(text[begin + 1 : position - 1])
        elif kind == "stray":
            unclosed = text.startswith(('"', "/*"), begin)
            refuse(
                "a string or comment is never closed." if unclosed else f"{value!r} is not valid DOT.", line
            )
        yield Token(kind, value, line)


def _closing_angle(text: str, position: int) -> int | None:
    depth = 1
    for angle in _ANGLE.finditer(text, position):
        depth += 1 if angle[0] == "<" else -1
        if depth == 0:
            return angle.end()
    return None
