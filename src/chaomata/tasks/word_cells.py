"""How a cell of a table spells a word."""

import json
import re
from ast import literal_eval
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain

from chaomata.errors import FileError
from chaomata.files import PathLike

_QUOTED = r""""(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'"""
_BARE = r"""[^\s,'"\[\](){}]++"""
# NumPy's scalars show their type inside a list, as in np.int64(3).
_ITEM = re.compile(rf"np\.\w+\(({_QUOTED}|{_BARE})\)|({_QUOTED}|{_BARE})")
_ONE = f"(?:{_ITEM.pattern})"
_COMMAS = rf"\s*+(?:{_ONE}(?:\s*+,\s*+{_ONE})*+\s*+,?\s*+)?"
# An array's items are padded on one side only, which tells it from a word between the symbols [ and ].
_SPACES = rf"(?!\s.*\s\]\Z)\s*+{_ONE}(?:\s++{_ONE})*+\s*+"
_LIST = re.compile(rf"\[(?:{_COMMAS}|{_SPACES})\]|\({_COMMAS}\)", re.DOTALL)
_ARRAY = re.compile(r"[^\s\[]\s+[^\s\[\]]+\]|\d\.\d*\s+\]")
_CALL = re.compile(r"(?:array|tensor)\((\[.*\])(?:,\s+dtype=[^,]+)?\)", re.DOTALL)

Spelled = Callable[[Sequence[str], Sequence[str]], Iterator[tuple[list[str], str]]]
"""`Dataset.spelled`, from which a format's writer takes its rows."""


def speller(symbols: Sequence[str]) -> Callable[[list[str]], str]:
    """How to write words over `symbols`. Spaces also keep a spreadsheet from reading 0011 as eleven."""
    if all(re.fullmatch(r"[^\s\"',]+", symbol) for symbol in symbols):
        return " ".join
    return json.JSONEncoder(ensure_ascii=False).encode


def read_words(
    cells: list[str], lines: list[int], path: PathLike, spaced: bool, plain: bool
) -> Sequence[Sequence[str]]:
    """Each cell as symbols: a list in brackets, names between commas or spaces, or else characters.

    One rule serves the whole column. `spaced` says that the header has ruled out characters, and `plain`
    is the user's word that the cells hold no arrays and no slips.
    """
    whole = "".join(cells)
    # Without commas, quotes or an array's spaces, brackets are symbols.
    if whole.endswith(("]", ")")) and (re.search("[\"',]", whole) or (not plain and _ARRAY.search(whole))):
        bare = [call[1] if cell[-1:] == ")" and (call := _CALL.fullmatch(cell)) else cell for cell in cells]
        if all(map(_LIST.fullmatch, filter(None, bare))):
            return _read_lists(bare, lines, path)
    if "," in whole and all(all(map(str.strip, cell.split(","))) for cell in cells if cell):
        words = [compact(list(map(str.strip, cell.split(",")))) if cell else "" for cell in cells]
    elif spaced or re.search(r"\s", whole):
        words = [compact(cell.split()) for cell in cells]
    else:
        return cells
    if not (spaced or plain):
        _refuse_mixed_spelling(words, lines, path)
    return words


def _read_lists(cells: list[str], lines: list[int], path: PathLike) -> list[Sequence[str]]:
    @cache
    def symbol(groups: tuple[str, str]) -> str:
        if (item := "".join(groups)) == "...":
            raise ValueError("NumPy has left out the middle of the word; save lists instead of arrays")
        if item[0] in "\"'":
            return str(literal_eval(item))
        if item in ("np.True_", "np.False_"):
            return item[3:-1]
        return f"{item}0" if re.fullmatch(r"-?\d+\.", item) else item

    words: list[Sequence[str]] = []
    for line, cell in zip(lines, cells, strict=True):
        try:
            words.append(list(map(symbol, _ITEM.findall(cell))))
        except (ValueError, SyntaxError) as error:
            raise FileError(f"{path}, line {line}: the list has an invalid item ({error}).") from error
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
