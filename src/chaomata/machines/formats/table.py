"""CSV files of machines: one transition a row, or a table of states by symbols."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain, product

from chaomata.csv_text import HEADER_SEARCH_ROWS, Row, column_name, read_rows, restore, write_rows
from chaomata.machines.automaton import Automaton
from chaomata.machines.formats.draft import EMPTY_MOVES, Draft
from chaomata.machines.formats.table_states import ROLE_OF_COLUMN, States, unmarked
from chaomata.machines.formats.writing import state_outputs

_EXPECTED = "expected the columns state, input and next, or a table of states by symbols."
_UNDEFINED = ("", "-", "–", "—", "∅", "{}")
_ANSWER_COLUMN = {"dfa": "accepting", "moore": "state_output", "mealy": "output"}


def read(text: str, draft: Draft) -> None:
    rows = list(read_rows(text, draft.path))
    opening = list(enumerate(cells for _, cells in rows[:HEADER_SEARCH_ROWS]))
    named = [index for index, cells in opening if {"state", "input", "next"} <= set(_roles(cells))]
    # Titles and notes fill one cell of their row.
    headers = named or [index for index, cells in opening if len(cells) > 1]
    if not headers:
        draft.refuse(_EXPECTED)
    head, *body = rows[headers[0] :]
    widths = [len(cells) for _, cells in (head, *body)]
    if body and not text.endswith(("\n", "\r", ",", ";", "\t")) and widths[-1] < min(widths[:-1]):
        draft.refuse("the last row is short and has no line end. Is the file cut short?", body[-1][0])
    (_read_transitions if named else _read_grid)(head, body, draft)
    _refuse_notes(body, draft)


def write(machine: Automaton) -> str:
    """One row for each state and symbol, so that order and unused symbols survive."""
    rows: list[list[str | None]] = [[*_header(_ANSWER_COLUMN[machine.kind])]]
    targets, emissions = machine.transitions.tolist(), machine.emissions.tolist()
    outputs = state_outputs(machine)
    for (source, state), (column, symbol) in product(enumerate(machine.states), enumerate(machine.symbols)):
        target = targets[source][column]
        if machine.kind == "mealy":
            output = machine.outputs[emissions[source][column]] if target >= 0 else None
        else:
            output = outputs[source] if machine.kind == "moore" else _yes(outputs[source] == "accept")
        following = machine.states[target] if target >= 0 else None
        rows.append([state, symbol, following, output, _yes(source == machine.start)])
    return write_rows(rows, mark_empty=True)


def _header(answer: str) -> list[str]:
    return ["state", "input", "next", answer, "start"]


def _is_as_written(header: list[str], rows: list[Row]) -> bool:
    """Whether the table has the header that we write, and a row for each state and symbol in order."""
    if header not in map(_header, _ANSWER_COLUMN.values()) or any(len(cells) != 5 for _, cells in rows):
        return False
    states, symbols = (dict.fromkeys(cells[side] for _, cells in rows) for side in (0, 1))
    return len(rows) == len(states) * len(symbols) and all(
        pair == (cells[0], cells[1]) for pair, (_, cells) in zip(product(states, symbols), rows, strict=True)
    )


def _refuse_strays(rows: list[Row], draft: Draft, grid: bool = False) -> None:
    """Refuse a row of descriptions or totals. `rows` holds the cells with states or symbols, state first.

    Such a row shares no name with another. In a grid, so does a state that leads only to itself.
    """
    counts = Counter(chain.from_iterable(cells for _, cells in rows))
    if all(counts[cells[0]] > cells.count(cells[0]) or unmarked(cells[0]) != cells[0] for _, cells in rows):
        return
    parts = {cell: re.findall(r"[^\s/,{}][^/,{}]*", unmarked(cell)) for cell in counts}
    names = [{part.strip() for cell in cells for part in parts[cell]} for _, cells in rows]
    uses = Counter(chain.from_iterable(names))
    for (line, cells), own in zip(rows, names, strict=True):
        alone = all(uses[name] == 1 or name in _UNDEFINED for name in own) and unmarked(cells[0]) == cells[0]
        is_loop = grid and len(own - {*_UNDEFINED}) == 1 and cells[0][:1].isalnum()
        if alone and cells[0] and len(rows) > 2 and not is_loop:
            draft.doubt(
                "the row is not a transition: no other has its names. If it is a note, remove it.", line
            )


def _notes_columns(columns: dict[int, str], body: list[Row], draft: Draft, line: int) -> list[int]:
    """The columns of a grid that hold remarks. A symbol's column holds states."""
    states = {unmarked(cells[0]) for _, cells in body} | set(_UNDEFINED[1:])
    stateless = {}
    for index, title in columns.items():
        cells = {restore(cells[index]) for _, cells in body} - {""}
        is_notes = ROLE_OF_COLUMN.get(column_name(title)) == "notes"
        leads = (not states.isdisjoint([cell, *re.findall(r"[^\s/,{}]+", cell)[:1]]) for cell in cells)
        if is_notes and not (cells and all(cell.partition("/")[0].strip() in states for cell in cells)):
            stateless[index] = True
        elif not any(leads) and (cells or len(title) > 1) and title not in EMPTY_MOVES:
            stateless[index] = False
    for index in (index for index, is_notes in stateless.items() if not is_notes and len(columns) > 1):
        if len(stateless) == len(columns):
            draft.refuse(
                f"the cells name no states: {_EXPECTED} Labelled words need the header word, label.", line
            )
        draft.doubt(
            f"the column {columns[index]!r} names no state. If it holds notes, name it notes; if outputs, "
            "output; if it is a symbol, write - where it has no transition.",
            line,
        )
    return [index for index, is_notes in stateless.items() if is_notes]


def _refuse_notes(rows: list[Row], draft: Draft) -> None:
    """A remark below the table would otherwise become a state. A marked state is no remark."""
    used = {state for move in draft.transitions for state in (move.source, move.target)}
    for line, cells in rows:
        if len(cells) == 1 and restore(cells[0]) not in used and not cells[0].startswith(tuple("->→*@")):
            draft.refuse(
                f"{cells[0][:40]!r} stands alone, in no transition. If it is a note, remove it.", line
            )


def _yes(flag: bool) -> str:
    return "yes" if flag else "no"


def _roles(header: Iterable[str]) -> list[str | None]:
    return [ROLE_OF_COLUMN.get(column_name(cell)) for cell in header]


def _padded(row: Row, header: list[str], draft: Draft) -> list[str]:
    line, cells = row
    if len(cells) > len(header):
        draft.refuse(f"the row has {len(cells)} cells, but the header has {len(header)}.", line)
    return cells + [""] * (len(header) - len(cells))


def _read_transitions(head: Row, rows: list[Row], draft: Draft) -> None:
    header_line, header = head
    roles = _roles(header)
    for title, role in zip(header, roles, strict=True):
        if role in ("probabilistic machine", "pushdown automaton"):
            draft.refuse(f"{role}: the table has the column {title!r}.", header_line)
        if role == "guard":
            draft.doubt(
                f"the column {title!r} puts conditions on transitions, which would be lost.", header_line
            )
        if role not in (None, "notes") and roles.count(role) > 1:
            draft.refuse(f"more than one column gives the {role}, {title!r} among them.", header_line)
    if None in roles and not {"output", "accepting", "state_output"} & set(roles):
        for title in (title for title, role in zip(header, roles, strict=True) if title and not role):
            draft.refuse(
                f"if {title!r} holds outputs, name the column output; if not, remove it.", header_line
            )
    if _is_as_written(header, rows):
        draft.literal = True
    named = [roles.index(role) for role in ("state", "input", "next")]
    if not draft.literal:
        wide = ((row[0], _padded(row, header, draft)) for row in rows if row[1] != header and len(row[1]) > 1)
        _refuse_strays([(line, [cells[index] for index in named]) for line, cells in wide], draft)
    states = States(draft, marks="start" not in roles)
    symbols: Counter[str] = Counter()
    for row in rows:
        if row[1] == header:
            continue
        line, record = row[0], dict(zip(roles, _padded(row, header, draft), strict=True))
        source = states.describe(record["state"], line, record)
        if record["input"]:
            symbols[restore(record["input"])] += 1
        elif record["next"]:
            draft.refuse_empty_move(source, line)
        if record["next"]:
            target = states.describe(record["next"], line, {}, declares=False)
            output = restore(record["output"]) if record.get("output") else None
            draft.add_transition(source, restore(record["input"]), target, line, output)
    for move in draft.transitions:
        # A Greek letter that has a row for every state is a symbol like any other.
        if move.symbol in EMPTY_MOVES and symbols[move.symbol] < len(states.declared):
            draft.refuse_empty_move(move.source, move.line)
    draft.symbols = list(symbols)
    states.declare(mealy="output" in roles)


def _read_grid(head: Row, rows: list[Row], draft: Draft) -> None:
    header_line, header = head
    # Blank columns to the left of the table are dropped.
    margin = min((next(i for i, cell in enumerate(cells) if cell) for _, cells in rows), default=0)
    header, rows = header[margin:], [(line, cells[margin:]) for line, cells in rows]
    roles = [None, *_roles(header[1:])]
    facts = {
        "output": "state_output",
        "state_output": "state_output",
        "accepting": "accepting",
        "start": "start",
    }
    fact_columns = {index: facts[role] for index, role in enumerate(roles) if role in facts}
    columns = {
        index: restore(cell) for index, cell in enumerate(header) if index and index not in fact_columns
    }
    if not rows or not columns:
        draft.refuse("expected a header of symbols and then a row for each state.", header_line)
    if not rows[0][1][0]:
        draft.refuse("the table has a second header row, as notes or a pushdown automaton do.", rows[0][0])
    if any(cells[0] == header[0].lstrip("->→*@") for _, cells in rows):
        draft.refuse(f"the header is missing or repeated: {_EXPECTED}", header_line)
    if len(set(columns.values())) < len(columns) or "" in columns.values():
        draft.refuse("each column needs a symbol of its own in the header.", header_line)
    rows = [(row[0], _padded(row, header, draft)) for row in rows]
    for index in _notes_columns(columns, rows, draft, header_line):
        del columns[index]
    draft.symbols = list(columns.values())
    targets = [(line, [cells[0], *(cells[i].partition("/")[0] for i in columns)]) for line, cells in rows]
    _refuse_strays(targets, draft, grid=True)

    states = States(draft, marks=True)
    body = []
    for line, cells in rows:
        record = {fact: cells[index] for index, fact in fact_columns.items()}
        body.append((states.describe(cells[0], line, record, once=True), line, cells))
    for (source, line, cells), (index, symbol) in product(body, columns.items()):
        if cells[index] in _UNDEFINED and cells[index] not in states.declared:
            continue
        if symbol in (*EMPTY_MOVES, "&"):
            draft.refuse_empty_move(source, line)
        for target, output in _destinations(restore(cells[index]), states):
            draft.add_transition(source, symbol, target, line, output)
    draft.symbols = [symbol for symbol in draft.symbols if symbol not in (*EMPTY_MOVES, "&")]
    states.declare(mealy=any(transition.output is not None for transition in draft.transitions))


def _destinations(cell: str, states: States) -> list[tuple[str, str | None]]:
    """(target, output) for a cell such as "q1", "q1/out" or "{q1, q2}"."""
    if cell in states.declared:
        return [(cell, None)]
    target, slash, output = cell.partition("/")
    if slash:
        return [(target.strip(), output.strip())]
    return [(part.strip(), None) for part in re.sub(r"^\{(.*)\}$", r"\1", cell).split(",")]
