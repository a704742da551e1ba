"""Equivalence by Hopcroft and Karp's union-find search, in nearly linear time."""

import numpy as np

from chaomata.errors import SettingError
from chaomata.machines.automaton import UNDEFINED, Automaton


def distinguishing_word(first: Automaton, second: Automaton) -> tuple[str, ...] | None:
    """A shortest word on which the machines' outputs differ, or None if there is none.

    Symbols and outputs are matched by name. A symbol that a machine lacks is a missing transition, and an
    undefined output equals only another undefined one. The empty word counts unless either is Mealy.
    """
    if not isinstance(second, Automaton):
        raise SettingError(f"Cannot compare a machine with {second!r}. Load it with load_machine first.")
    symbols = list(dict.fromkeys(first.symbols + second.symbols))
    numbers: dict[str, int] = {}
    next_state: list[list[int]] = []
    label: list[list[int]] = []
    starts, start_labels = [], []
    for machine in (first, second):
        # Both go into one table, each followed by a sink for whatever it leaves undefined.
        table, offset = machine.table, len(next_state)
        names = [*machine.outputs, "reject" if machine.kind == "dfa" else UNDEFINED]
        shared = np.array([numbers.setdefault(name, len(numbers)) for name in names])
        own = {symbol: column for column, symbol in enumerate(machine.symbols)}
        columns = [own.get(symbol, -1) for symbol in symbols]
        targets, labels = (np.pad(part, (0, 1), constant_values=-1)[:, columns] for part in table[:2])
        next_state += (offset + targets % len(targets)).tolist()
        label += shared[labels].tolist()
        starts.append(offset + table.start)
        start_labels.append(shared[table.start_label])
    if "mealy" not in (first.kind, second.kind) and start_labels[0] != start_labels[1]:
        return ()

    parent = list(range(len(next_state)))

    def root(state: int) -> int:
        while parent[state] != state:
            parent[state] = state = parent[parent[state]]
        return state

    # Breadth first. A pair is skipped only if pairs at most as deep already link its states, and any
    # suffix that separates it separates one of those, so the first difference found is a shortest one.
    parent[starts[0]] = starts[1]
    pairs = [(starts[0], starts[1], -1, -1)]
    for position, (left, right, _, _) in enumerate(pairs):
        if label[left] != label[right]:
            word = [next(a for a in range(len(symbols)) if label[left][a] != label[right][a])]
            while position > 0:
                _, _, position, symbol = pairs[position]
                word.append(symbol)
            return tuple(symbols[symbol] for symbol in reversed(word))
        for symbol, (one, other) in enumerate(zip(next_state[left], next_state[right], strict=True)):
            if (one_root := root(one)) != (other_root := root(other)):
                parent[one_root] = other_root
                pairs.append((one, other, position, symbol))
    return None
