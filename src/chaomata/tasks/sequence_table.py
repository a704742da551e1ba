"""Tables of words and labels: CSV, and MLRegTest's tab-separated text, which has no header."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from chaomata.csv_text import HEADER_SEARCH_ROWS, Row, column_name, read_rows, restore, write_rows
from chaomata.errors import FileError
from chaomata.files import PathLike
from chaomata.tasks.dataset import VERDICT_OF_LABEL, VERDICTS, Dataset
from chaomata.tasks.word_cells import read_words, speller

# In order of preference, for a table that has several.
_WORD_COLUMNS = ["word", "sequence", "string", "symbols", "tokens", "seq", "trace", "text", "input"]
_LABEL_COLUMNS = ["label", "class", "target", "output", "accepted", "accept", "result"]
_STATE_COLUMNS = {"state", "from", "source", "src", "currentstate", "presentstate", "next", "nextstate"}
_BLANKS = {"-", "?", "na", "n/a", "#n/a", "nan", "null"}
_FORMULA_ERRORS = {"#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}


class _Layout(NamedTuple):
    first_row: int
    word: int = 0
    label: int = 1
    header: Sequence[str] = ()


def recognises(text: str, path: PathLike) -> bool:
    """Whether a table holds words and labels, and not a machine."""
    rows = list(islice(read_rows(text, path), HEADER_SEARCH_ROWS))
    layout = _layout(rows)
    if layout is None or layout.header:
        return layout is not None
    # A machine with one symbol also has two columns, but it marks its start or heads a column "state".
    firsts = [cells[0] for _, cells in rows[layout.first_row :]]
    marked = sum(cell.startswith((">", "->", "→")) for cell in firsts) == 1
    return _is_verdict(rows[-1][1][-1]) or not (marked or column_name(firsts[0]) in _STATE_COLUMNS)


def read(text: str, path: PathLike) -> tuple[Sequence[Sequence[str]], list[str]]:
    """The words and their labels."""
    rest = read_rows(text, path)
    opening = list(islice(rest, HEADER_SEARCH_ROWS))
    if (layout := _layout(opening)) is None:
        raise FileError(
            f"{path} holds no labelled sequences: expected columns named word and label, "
            "just two columns, or the Abbadingo format."
        )
    lines, words, labels = _columns(chain(opening[layout.first_row :], rest), layout, path)
    if not layout.header and _begins_with_header(words, labels):
        del lines[0], words[0], labels[0]
    spaced = bool(layout.header) and column_name(layout.header[layout.word]) in ("symbols", "tokens")
    if labels:
        _check_labels(labels, lines, path, headless=not layout.header, whole=text.endswith(("\n", "\r")))
        if words[-1].lower() in ("total", "sum") and labels.count(labels[-1]) == 1 and labels[-1].isdigit():
            raise FileError(f"{path}, line {lines[-1]}: the last row seems to be a total. Remove it.")
    return read_words(words, lines, path, spaced), labels


def write_csv(dataset: Dataset) -> str:
    spell = speller(dataset.symbols)
    rows = ((spell(word) or None, label) for word, label in dataset.spelled(dataset.symbols, dataset.outputs))
    return write_rows(chain([("symbols", "label")], rows), mark_empty=True)


def write_mlregtest(dataset: Dataset) -> str:
    for symbol in dataset.symbols:
        if not re.fullmatch(r"[^\s\"',]", symbol):
            raise FileError(
                f"MLRegTest text has one character a symbol, and no spaces, quotes or commas, so it cannot "
                f"hold {symbol!r}. Write .csv or .abbadingo instead."
            )
    for output in dataset.outputs:
        if not re.fullmatch(r"[^\s\"']+( [^\s\"']+)*", output):
            raise FileError(f"MLRegTest text cannot hold the label {output!r}. Write .csv instead.")
    rows = dataset.spelled(
        dataset.symbols, ("FALSE", "TRUE") if dataset.outputs == VERDICTS else dataset.outputs
    )
    # Labels other than TRUE and FALSE are no longer MLRegTest's, and a header says which column is which.
    header = "" if dataset.outputs == VERDICTS else "word\tlabel\n"
    return header + "".join(f"{''.join(word)}\t{label}\n" for word, label in rows)


def _layout(rows: list[Row]) -> _Layout | None:
    for position, (_, cells) in enumerate(rows):
        names = [column_name(cell).removesuffix("s") for cell in cells]
        word = [names.index(name) for known in _WORD_COLUMNS if (name := known.removesuffix("s")) in names]
        label = [names.index(name) for known in _LABEL_COLUMNS if (name := known.removesuffix("s")) in names]
        if word and label:
            return (
                None
                if _STATE_COLUMNS.intersection(names)
                else _Layout(position + 1, word[0], label[0], cells)
            )
    wide = [position for position, (_, cells) in enumerate(rows) if len(cells) > 1]
    if not wide or len(rows[wide[0]][1]) > 2 or sum(len(rows[i][1]) == 2 for i in wide) * 2 <= len(wide):
        return None
    verdicts = [all(_is_verdict(rows[i][1][side]) for i in wide[1:] or wide) for side in (0, 1)]
    first = next(index for index, (_, cells) in enumerate(rows) if len(cells) > 1 or _is_verdict(cells[0]))
    return _Layout(first, 1, 0) if verdicts == [True, False] else _Layout(first)


def _is_verdict(label: str) -> bool:
    return label.lower() in VERDICT_OF_LABEL


def _columns(rows: Iterator[Row], layout: _Layout, path: PathLike) -> tuple[list[int], list[str], list[str]]:
    """The line, the word and the label of each row."""
    lines, words, labels = [], [], []
    width = len(layout.header) or 2
    for line, cells in rows:
        if len(cells) > width:
            raise FileError(f"{path}, line {line}: the row has {len(cells)} cells; expected {width}.")
        if cells == layout.header:  # Files that were joined end to end repeat it.
            continue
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
    if not others or _is_verdict(labels[0]) or not labels[0][:1].isalpha():
        return False
    uniform = all(map(_is_verdict, others)) or all(label.lstrip("-").isdigit() for label in others)
    return uniform and not set(words[0]) <= set("".join(words[1:]))


def _check_labels(labels: list[str], lines: list[int], path: PathLike, headless: bool, whole: bool) -> None:
    distinct, last = set(labels), labels[-1]
    if not whole and labels.count(last) == 1 and any(other.startswith(last) for other in distinct - {last}):
        raise FileError(f"{path}, line {lines[-1]}: the label {last!r} is incomplete. Is the file cut short?")
    if errors := distinct & _FORMULA_ERRORS:
        index = min(map(labels.index, errors))
        raise FileError(f"{path}, line {lines[index]}: the label is a spreadsheet's error, {labels[index]}.")
    blanks = {label for label in distinct if label.lower() in _BLANKS}
    others = distinct - blanks
    if blanks and len(others) > 1 and all(_is_verdict(label) or label.isdigit() for label in others):
        index = min(map(labels.index, blanks))
        raise FileError(f"{path}, line {lines[index]}: the row has no label, only {labels[index]!r}.")
    for label in sorted(others):
        if f"{label}.0" in others:
            line = lines[labels.index(f"{label}.0")]
            raise FileError(f"{path}, line {line}: the label {label} is also spelled {label}.0. Use one.")
        if (composed := unicodedata.normalize("NFC", label)) != label and composed in others:
            raise FileError(
                f"{path}, line {lines[labels.index(label)]}: the label {label!a} is also spelled "
                f"{composed!a}, which looks the same. Use one."
            )
    if not headless:
        return
    advice = "If it is a label, add the header word, label."
    if any(map(_is_verdict, distinct)):
        for line, label in zip(lines, labels, strict=True):
            if not _is_verdict(label):
                raise FileError(f"{path}, line {line}: {label!r} is neither TRUE nor FALSE. {advice}")
    elif labels.count(labels[0]) == 1 and len(labels) > 2 * len(distinct):
        raise FileError(f"{path}, line {lines[0]}: {labels[0]!r} may be a label or a column's name. {advice}")
