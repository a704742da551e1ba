"""How a cell of a table spells a word."""

import json
import re
from ast import literal_eval
from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain

from chaomata.errors import FileError
from chaomata.files import PathLike

_ITEM = re.compile(r"""-?\d+|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'""")
_LIST = re.compile(rf"\[\s*(?:(?:{_ITEM.pattern})(?:\s*,\s*(?:{_ITEM.pattern}))*+\s*)?\]")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d+")


def speller(symbols: Sequence[str]) -> Callable[[list[str]], str]:
    """How to write words over `symbols`. Spaces also keep a spreadsheet from reading 0011 as eleven."""
    if all(re.fullmatch(r"[^\s\"',]+", symbol) for symbol in symbols):
        return " ".join
    return json.JSONEncoder(ensure_ascii=False).encode


def read_words(cells: list[str], lines: list[int], path: PathLike, spaced: bool) -> Sequence[Sequence[str]]:
    """Each cell as symbols: a list in brackets, names between commas or spaces, or else characters.

    One rule serves the whole column. `spaced` says that the header has ruled out characters.
    """
    whole = "".join(cells)
    if "E+" in whole and all(cell.isdigit() or _ROUNDED.fullmatch(cell) for cell in cells if cell):
        line, cell = next(pair for pair in zip(lines, cells, strict=True) if "E" in pair[1])
        raise FileError(f"{path}, line {line}: a spreadsheet has rounded a word to {cell}.")
    if re.search("[\"',]", whole) and all(map(_LIST.fullmatch, cells)):
        item = cache(lambda text: str(literal_eval(text)))
        try:
            return [list(map(item, _ITEM.findall(cell))) for cell in cells]
        except (ValueError, SyntaxError) as error:
            raise FileError(f"{path}: a list of symbols has an invalid item ({error}).") from error
    if "," in whole and all(all(map(str.strip, cell.split(","))) for cell in cells if cell):
        words = [compact(list(map(str.strip, cell.split(",")))) if cell else "" for cell in cells]
    elif spaced or re.search(r"\s", whole):
        words = [compact(cell.split()) for cell in cells]
    else:
        return cells
    if not spaced:
        _refuse_mixed_spelling(words, lines, path)
    return words


def compact(symbols: list[str]) -> Sequence[str]:
    """A word of one-character symbols as a string, which takes far less memory than a list."""
    return joined if len(joined := "".join(symbols)) == len(symbols) else symbols


def _refuse_mixed_spelling(words: list[Sequence[str]], lines: list[int], path: PathLike) -> None:
    """One stray space must not turn every other word into a single long symbol."""
    unbroken = [(line, word[0]) for line, word in zip(lines, words, strict=True) if len(word) == 1]
    separated = [word for word in words if len(word) > 1]
    known = set(chain.from_iterable(separated))
    strange = [(line, name) for line, name in unbroken if len(name) > 1 and name not in known]
    if len(strange) >= len(separated) or all(len(name) == 1 and name.isalpha() for name in known):
        for line, name in strange:
            other = next(at for at, word in zip(lines, words, strict=True) if len(word) > 1)
            raise FileError(
                f"{path}, line {line}: {name[:40]!r} may be one symbol or several, since line {other} has "
                "separators. Spell all words one way, or name the column symbols if it is one."
            )
