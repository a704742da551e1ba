"""Reset words: those that leave a complete machine in one state, wherever it started.

Finding a shortest one is hard in general, so each method below gives way to a cheaper one when it has
spent its effort.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chaomata.machines.pairs import meeting_distances, pairs_fit

SUBSET_STEPS = 200_000  # Images of sets of states that the exact search may compute,
STATE_STEPS = 10_000_000  # and single states that any search may move.
LONGEST_WORD = 10_000


class Reset(NamedTuple):
    """`exists` is None if that is unknown, and `word` if none was found."""

    exists: bool | None
    word: list[int] | None = None
    shortest: bool = False


def find_reset(table: NDArray[np.int32]) -> Reset:
    """Search a complete [states, symbols] table for a short reset word."""
    if not pairs_fit(table):
        word = _random_word(table)
        return Reset(None if word is None else True, word)
    distances = meeting_distances(table)
    if np.isinf(distances).any():  # A reset word exists exactly if every pair can meet.
        return Reset(False)
    if (word := _shortest_word(table)) is not None:
        return Reset(True, word, shortest=True)
    return Reset(True, _greedy_word(table, distances))


def _shortest_word(table: NDArray[np.int32]) -> list[int] | None:
    """Breadth-first search over the sets of states that the machine may be in."""
    columns = table.T.tolist()
    queue = [(frozenset(range(len(table))), 0, 0)]
    seen = {queue[0][0]}
    moved = 0
    for position, (states, _, _) in enumerate(queue):
        if len(states) == 1:
            word = []
            while position:
                _, position, symbol = queue[position]
                word.append(symbol)
            return word[::-1]
        moved += len(states) * len(columns)
        if position * len(columns) > SUBSET_STEPS or moved > STATE_STEPS // 5:
            break
        for symbol, column in enumerate(columns):
            if (image := frozenset(map(column.__getitem__, states))) not in seen:
                seen.add(image)
                queue.append((image, position, symbol))
    return None


def _greedy_word(table: NDArray[np.int32], distances: NDArray[np.float64]) -> list[int] | None:
    """Merge the two nearest states, again and again."""
    states = np.arange(len(table))
    word: list[int] = []
    while len(states) > 1:
        # In a large set, looking at the pairs of a few states is nearly as good and much cheaper.
        among = distances[np.ix_(states[:64], states)]
        np.fill_diagonal(among, np.inf)
        first, second = states[list(np.unravel_index(among.argmin(), among.shape))]
        while first != second:
            if len(word) == LONGEST_WORD:
                return None
            word.append(int(distances[table[first], table[second]].argmin()))
            first, second = table[[first, second], word[-1]]
            states = table[states, word[-1]]
        states = np.unique(states)
    return word


def _random_word(table: NDArray[np.int32]) -> list[int] | None:
    states = np.arange(len(table))
    word = np.random.default_rng(0).integers(table.shape[1], size=LONGEST_WORD).tolist()
    moved = 0
    for length, symbol in enumerate(word, start=1):
        states = np.unique(table[states, symbol])
        if len(states) == 1:
            return list(word[:length])
        if (moved := moved + len(states)) > STATE_STEPS:
            break
    return None
