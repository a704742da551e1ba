"""Tables of words and labels: CSV, and MLRegTest's tab-separated text, which has no header."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice

from chaomata import literal
from chaomata.csv_text import HEADER_SEARCH_ROWS, Row, column_name, read_rows, restore, write_rows
from chaomata.errors import FileError
from chaomata.files import PathLike
from chaomata.tasks import table_doubts as doubts
from chaomata.tasks.table_layout import VERDICTS, Layout, find_layout, is_event_log, is_verdict, why_no_layout
from chaomata.tasks.word_cells import Spelled, read_words, speller

_CSV_HEADER = ("symbols", "label")
_TEXT_HEADER = "word\tlabel\n"
_BLANKS = {"-", "?", "na", "n/a", "#n/a", "nan", "null"}


def read(text: str, path: PathLike, plain: bool) -> tuple[Sequence[Sequence[str]], list[str]]:
    """The words and their labels. If `plain`, or if we wrote the file, nothing in them is doubted."""
    rest = read_rows(text, path)
    opening = list(islice(rest, HEADER_SEARCH_ROWS))
    if not plain and is_event_log(opening):
        cause = "this is a log with one event a row. Give each word one row, with its last label."
        raise FileError(f"{path}: {cause} {literal.advice(path)}")
    if (layout := find_layout(opening)) is None:
        raise FileError(f"{path} holds no labelled sequences: {why_no_layout(opening)}")
    lines, words, labels = _columns(chain(opening[layout.first_row :], rest), layout, path)
    if not layout.header and _begins_with_header(words, labels):
        del lines[0], words[0], labels[0]
    spaced = bool(layout.header) and column_name(layout.header[layout.word]) in ("symbols", "tokens")
    if not labels:
        return [], []
    trusted, exact = plain or _is_as_written(text, words), text.startswith(_TEXT_HEADER)
    table = doubts.Columns(
        words, labels if trusted else doubts.one_case(labels, exact), not layout.header, exact
    )

    def check(checks: Iterable[Callable[[doubts.Columns], doubts.Doubt]]) -> None:
        for row, cause in filter(None, (check(table) for check in (() if trusted else checks))):
            raise FileError(f"{path}, line {lines[row]}: {cause} {literal.advice(path)}")

    _check_labels(table.labels, lines, path, whole=text.endswith(("\n", "\r")))
    if words[-1].lower() in ("total", "sum") and labels.count(labels[-1]) == 1 and labels[-1].isdigit():
        raise FileError(f"{path}, line {lines[-1]}: the last row seems to be a total. Remove it.")
    check(doubts.BEFORE_SPLITTING)
    if not layout.header and not plain:
        _check_headless(table.labels, lines, path)
    table.words = read_words(words, lines, path, spaced, plain)
    check(doubts.AFTER_SPLITTING)
    return table.words, table.labels


def write_csv(symbols: tuple[str, ...], outputs: tuple[str, ...], spelled: Spelled) -> str:
    spell = speller(symbols)
    rows = ((spell(word) or None, label) for word, label in spelled(symbols, outputs))
    return write_rows(chain([_CSV_HEADER], rows), mark_empty=True)


def write_mlregtest(symbols: tuple[str, ...], outputs: tuple[str, ...], spelled: Spelled) -> str:
    for symbol in symbols:
        if not re.fullmatch(r"[^\s\"',]", symbol):
            raise FileError(
                f"MLRegTest text has one character a symbol, and no spaces, quotes or commas, so it cannot "
                f"hold {symbol!r}. Write .csv or .abbadingo instead."
            )
    for output in outputs:
        if not re.fullmatch(r"[^\s\"']+( [^\s\"']+)*", output):
            raise FileError(f"MLRegTest text cannot hold the label {output!r}. Write .csv instead.")
    if doubts.one_case(list(outputs), exact=True) != list(outputs):
        raise FileError("MLRegTest text cannot hold answers that differ only in case. Write .csv instead.")
    rows = spelled(symbols, ("FALSE", "TRUE") if outputs == VERDICTS else outputs)
    # Labels other than TRUE and FALSE are no longer MLRegTest's, and a header says which column is which.
    header = "" if outputs == VERDICTS else _TEXT_HEADER
    return header + "".join(f"{''.join(word)}\t{label}\n" for word, label in rows)


def _is_as_written(text: str, cells: list[str]) -> bool:
    """Whether the file begins as `write_csv`'s do, and spells its words in one of the same two ways."""
    return text.startswith(write_rows([_CSV_HEADER])) and (
        not re.search("[\"',]", "".join(cells)) or all(cell.startswith(('["', "[]")) for cell in cells)
    )


def _columns(rows: Iterator[Row], layout: Layout, path: PathLike) -> tuple[list[int], list[str], list[str]]:
    """The line, the word and the label of each row."""
    lines: list[int] = []
    words, labels = [], []
    width = len(layout.header) or 2
    for line, cells in rows:
        if len(cells) > width:
            raise FileError(f"{path}, line {line}: the row has {len(cells)} cells; expected {width}.")
        if cells == layout.header:  # Files that were joined end to end repeat it.
            continue
        if not lines and re.fullmatch(r"\|?:?--+:?(?:\|:?--+:?)+", "|".join(cells)):
            continue  # Markdown's rule below the header.
        cells += [""] * (width - len(cells))
        if not cells[layout.label]:
            raise FileError(f"{path}, line {line}: the row has no label.")
        lines.append(line)
        words.append(restore(cells[layout.word]))
        labels.append(restore(cells[layout.label]))
    return lines, words, labels


def _begins_with_header(words: list[str], labels: list[str]) -> bool:
    """Whether the first row has names of its own above labels that are all verdicts or all numbers."""
    others = set(labels[1:])
    if not others or is_verdict(labels[0]) or not labels[0][:1].isalpha():
        return False
    uniform = all(map(is_verdict, others)) or all(label.lstrip("-").isdigit() for label in others)
    return uniform and not set(words[0]) <= set("".join(words[1:]))


def _check_labels(labels: list[str], lines: list[int], path: PathLike, whole: bool) -> None:
    distinct, last = set(labels), labels[-1]
    if not whole and labels.count(last) == 1 and any(other.startswith(last) for other in distinct - {last}):
        raise FileError(f"{path}, line {lines[-1]}: the label {last!r} is incomplete. Is the file cut short?")
    if errors := distinct & doubts.FORMULA_ERRORS:
        index = min(map(labels.index, errors))
        raise FileError(f"{path}, line {lines[index]}: the label is a spreadsheet's error, {labels[index]}.")
    blanks = {label for label in distinct if label.lower() in _BLANKS}
    others = distinct - blanks
    if blanks and len(others) > 1 and all(is_verdict(label) or label.isdigit() for label in others):
        index = min(map(labels.index, blanks))
        raise FileError(f"{path}, line {lines[index]}: the row has no label, only {labels[index]!r}.")
    for label in sorted(others):
        if f"{label}.0" in others:
            line = lines[labels.index(f"{label}.0")]
            raise FileError(f"{path}, line {line}: the label {label} is also spelled {label}.0. Use one.")
        composed = unicodedata.normalize("NFKC" if label.isdecimal() else "NFC", label)
        if composed != label and composed in others:
            raise FileError(
                f"{path}, line {lines[labels.index(label)]}: the label {label!a} is also spelled "
                f"{composed!a}, which looks the same. Use one."
            )


def _check_headless(labels: list[str], lines: list[int], path: PathLike) -> None:
    distinct = set(labels)
    advice = "If it is a label, add the header word, label."
    if any(map(is_verdict, distinct)):
        for line, label in zip(lines, labels, strict=True):
            if not is_verdict(label):
                raise FileError(f"{path}, line {line}: {label!r} is neither TRUE nor FALSE. {advice}")
    elif labels.count(labels[0]) == 1 and len(labels) > 2 * len(distinct):
        raise FileError(f"{path}, line {lines[0]}: {labels[0]!r} may be a label or a column's name. {advice}")
