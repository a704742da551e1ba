"""CSV as spreadsheets save it, and cells that they cannot run as formulas."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from chaomata.errors import FileError

Row = tuple[int, list[str]]
"""A line number and the trimmed cells of the row that ends there."""

HEADER_SEARCH_ROWS = 30
_SEPARATORS = "\t,;|"
# Apostrophes are skipped so that a cell which looks protected already is protected again.
_UNSAFE = re.compile(r"'*[\s=+@-]|.*\s'*\Z|''+\Z", re.DOTALL)
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?")
_EMPTY = "''"


def protect(cell: str) -> str:
    """`cell` with an apostrophe in front if a spreadsheet would run it or a reader would trim it."""
    if not _UNSAFE.match(cell) or _NEGATIVE_NUMBER.fullmatch(cell):
        return cell
    return f"'{cell}'" if cell[-1].isspace() or cell[-1] == "'" else f"'{cell}"


def restore(cell: str) -> str:
    """Undo `protect`. An apostrophe that it would not have added is kept."""
    if not cell.startswith("'"):
        return cell
    original = cell[1:].removesuffix("'")
    return original if cell == _EMPTY or protect(original) == cell else cell


def write_rows(rows: Iterable[Iterable[object]], *, mark_empty: bool = False) -> str:
    """CSV text with every string protected. None is a blank cell; so is "", unless `mark_empty`."""
    empty = _EMPTY if mark_empty else ""
    text = io.StringIO()
    csv.writer(text).writerows(
        [(protect(cell) or empty) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    return text.getvalue()


def read_rows(text: str, source: object) -> Iterator[Row]:
    """The rows that hold anything, without blank cells at their ends. Cells are not yet restored.

    The separator is the one that Excel's `sep=` line names, or else the one among tab, comma, semicolon
    and bar that gives most of the first rows one width.
    """
    if named := re.match(r"sep=([^\w\r\n\" ])(?=[\r\n])", text):
        return _rows(text[named.end() :], named[1], source)
    sample = text[: 2**20]
    return _rows(text, max(_SEPARATORS, key=lambda separator: _regularity(sample, separator)), source)


def column_name(cell: str) -> str:
    """A header cell in a form that ignores letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", cell).casefold()


def _regularity(sample: str, separator: str) -> tuple[bool, int]:
    """Whether the separator divides all of the first rows, and how many of them share a width."""
    widths: Counter[int] = Counter()
    with suppress(FileError):  # A wrong separator can break the quoting; the rows before that still count.
        for _, cells in islice(_rows(sample, separator, ""), 2 * HEADER_SEARCH_ROWS):
            widths[len(cells)] += len(cells) > 1
    return bool(widths) and 1 not in widths, max(widths.values(), default=0)


def _rows(text: str, separator: str, source: object) -> Iterator[Row]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # A long word is one cell.
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
    try:
        for row in reader:
            cells = list(map(str.strip, row))
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield reader.line_num, cells
    except csv.Error as error:
        raise FileError(f"{source}, line {reader.line_num}: broken quoting ({error}).") from error
