"""Where a table keeps its words and labels, and whether it holds them or a machine."""

import re
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from chaomata.csv_text import HEADER_SEARCH_ROWS, Row, column_name, read_rows
from chaomata.files import PathLike

VERDICTS = ("reject", "accept")
VERDICT_OF_LABEL = {"false": 0, "reject": 0, "true": 1, "accept": 1}

# In order of preference, for a table that has several.
_WORD_COLUMNS = ["word", "sequence", "string", "symbols", "tokens", "seq", "trace", "text", "input"]
_LABEL_COLUMNS = ["label", "class", "target", "output", "accepted", "accept", "result"]
_STATE_COLUMNS = {"state", "from", "source", "src", "currentstate", "presentstate", "next", "nextstate"}
_TRACE_COLUMN = re.compile(
    r"(?:ff|word)?id|(?:case|trace|seq|sequence|session|run|episode)(?:id|conceptname)?"
)
_NOTES = re.compile(r"(?:note|comment|remark|description|explanation|memo)s?")
_EVENT_COLUMNS = {"symbol", "symb", "ffsymb", "event", "activity", "action", "token", "input", "conceptname"}


class Layout(NamedTuple):
    first_row: int
    word: int = 0
    label: int = 1
    header: Sequence[str] = ()


def recognises(text: str, path: PathLike) -> bool:
    """Whether a table holds words, labelled or not, and not a machine."""
    rows = list(islice(read_rows(text, path), HEADER_SEARCH_ROWS))
    layout = find_layout(rows)
    if (layout and layout.header) or is_event_log(rows):
        return True
    marked = sum(cell.lstrip("*@ ").startswith((">", "->", "→")) for _, cells in rows for cell in cells[:2])
    if layout is None:
        named = any(column_name(cell) in _STATE_COLUMNS for _, cells in rows for cell in cells)
        return not (named or marked) and _has_column_of_words_or_verdicts(rows)
    # A machine with one symbol also has two columns, but it marks its start or heads a column "state".
    firsts = [cells[0] for _, cells in rows[layout.first_row :]]
    marked = sum(cell.startswith((">", "->", "→")) for cell in firsts)
    return is_verdict(rows[-1][1][-1]) or not (marked == 1 or column_name(firsts[0]) in _STATE_COLUMNS)


def find_layout(rows: list[Row]) -> Layout | None:
    """The layout that a table's first rows show, if it has one word and one label a row."""
    for position, (_, cells) in enumerate(rows):
        word, label = _place(cells, _WORD_COLUMNS), _place(cells, _LABEL_COLUMNS)
        if word is not None and label is not None:
            is_machine = any(column_name(cell).removesuffix("s") in _STATE_COLUMNS for cell in cells)
            return None if is_machine else Layout(position + 1, word, label, cells)
    wide = [position for position, (_, cells) in enumerate(rows) if len(cells) > 1]
    if not wide or len(rows[wide[0]][1]) > 2 or sum(len(rows[i][1]) == 2 for i in wide) * 2 <= len(wide):
        return None
    # One known name above two columns tells what the other is.
    head, *body = (rows[i][1] for i in wide)
    word, label = _place(head, _WORD_COLUMNS[:-1]), _place(head, _LABEL_COLUMNS[:2])
    is_new = not any(map(is_verdict, head)) and not any(set(head) & set(cells) for cells in body)
    if is_new and (word, label) != (None, None) and column_name(head[0]) not in _STATE_COLUMNS:
        word = word if word is not None else 1 - (label or 0)
        names = [column_name(cell) for cell in head]
        unlabelled = names[1 - word] in ("", "id", "index", "length") or any(map(_NOTES.fullmatch, names))
        return None if unlabelled else Layout(wide[0] + 1, word, 1 - word, head)
    verdicts = [all(is_verdict(rows[i][1][side]) for i in wide[1:] or wide) for side in (0, 1)]
    first = next(index for index, (_, cells) in enumerate(rows) if len(cells) > 1 or is_verdict(cells[0]))
    return Layout(first, 1, 0) if verdicts == [True, False] else Layout(first)


def why_no_layout(rows: list[Row]) -> str:
    width = max((len(cells) for _, cells in rows), default=0)
    if width > 2:
        return f"it has {width} columns, and no header that names one of them word and another label."
    if rows and _has_column_of_words_or_verdicts(rows):
        return "the words have no labels. Give them a second column, under the header word, label."
    return "expected columns named word and label, just two columns, or the Abbadingo format."


def is_verdict(label: str) -> bool:
    return label.lower() in VERDICT_OF_LABEL


def _place(header: list[str], known: list[str]) -> int | None:
    names = [column_name(cell).removesuffix("s") for cell in header]
    return next((names.index(name) for title in known if (name := title.removesuffix("s")) in names), None)


def _has_column_of_words_or_verdicts(rows: list[Row]) -> bool:
    wide = [cells for _, cells in rows if len(cells) > 1]
    if not wide:
        return bool(rows)
    named = _place(wide[0], _WORD_COLUMNS[:3]) is not None
    return named or any(all(map(is_verdict, column)) for column in zip(*wide[1:], strict=False))


def is_event_log(rows: list[Row]) -> bool:
    """Whether a column of single events stands beside one that names their trace, and so repeats itself."""
    table = [cells for _, cells in rows if len(cells) > 1]
    named = (row for row, cells in enumerate(table) if _EVENT_COLUMNS.intersection(map(column_name, cells)))
    head, *body = table[next(named, len(table)) :] or [[]]
    columns = dict(zip(map(column_name, head), zip(*body, strict=False), strict=False))
    if not {"next", "nextstate", "to", "from", "source"}.isdisjoint(map(column_name, head)):
        return False
    inputs = columns.get("input", ())
    has_words = " " in "".join(inputs) or (
        len(set(inputs)) == len(inputs) and len("".join(inputs)) > len(inputs)
    )
    events = _EVENT_COLUMNS.intersection(columns) - ({"input"} if has_words else set())
    traces = {
        name
        for name, cells in columns.items()
        if _TRACE_COLUMN.fullmatch(name)
        and (any(a == b for a, b in pairwise(cells)) or 2 * len(set(cells)) <= len(cells))
    }
    return bool(events and traces) and (columns.keys() - traces).isdisjoint(_WORD_COLUMNS[:4])
