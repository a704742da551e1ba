"""Build a Mealy table by merging the words after which a network goes on to give the same answers.

A state is a few hidden vectors, and its row is their vote on the answer at each step of some suffixes.
Breadth first, each symbol takes a state's vectors to new ones, whose row joins the nearest state or founds a
new one. The vote keeps a rare mistake from founding a state.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chaomata.arrays import Floats, Integers
from chaomata.verification.extract.oracle import Oracle

VOTERS = 5
HELD_WORDS = 2**14
COMPARISONS_A_STEP = 64  # Comparing this many cells of two rows is charged as one step of the network.


class Rule(NamedTuple):
    """When two rows count as one state."""

    doubt: float
    """A cell counts only if both votes are stronger than this, where a sure, unanimous vote is 1."""
    tolerance: float
    """The share of cells that may differ."""
    warm_up: int
    """Answers to words of at most this length have no vote."""


class Merged(NamedTuple):
    next_state: Integers
    """[state, symbol]; state 0 is the start."""
    label: Integers
    separators: list[tuple[int, ...]]
    """Suffixes that told states apart."""


class _Voters(NamedTuple):
    hidden: Floats
    depth: Integers
    """The lengths of the words that led there."""


class _Row(NamedTuple):
    answer: Integers
    lead: Floats
    """The confidence of the votes for that answer, less that of the others."""
    votes: Floats


def _tally(one: _Row, other: _Row) -> _Row:
    lead = one.lead + np.where(one.answer == other.answer, other.lead, -other.lead)
    return _Row(np.where(lead > 0, one.answer, other.answer), np.abs(lead), one.votes + other.votes)


def _vote(answers: Integers, confidences: Floats, counted: Floats) -> _Row:
    """The rows [voter, ...] as one, by Boyer and Moore's running majority."""
    rows = map(_Row, answers, confidences * counted, counted)
    total = next(rows)
    for row in rows:
        total = _tally(total, row)
    return total


class _States:
    def __init__(self, oracle: Oracle, suffixes: Integers, rule: Rule, most: int) -> None:
        self.oracle, self.suffixes, self.rule = oracle, suffixes, rule
        self.steps, self.columns = np.nonzero(suffixes >= 0)
        self.voters: list[_Voters] = []
        self.rows: list[_Row] = []
        self.separating: set[int] = set()
        self._answers = np.empty((most + 1, len(self.steps)), np.min_scalar_type(oracle.n_outputs))
        self._sure = np.empty(self._answers.shape, bool)

    def rows_of(self, hidden: Floats, depth: Integers) -> list[_Row]:
        """A row for each group in `hidden` [voter, group, part, unit]."""
        voters, groups = hidden.shape[:2]
        start = np.repeat(hidden.reshape(-1, *hidden.shape[2:]), self.suffixes.shape[1], axis=0)
        words = np.tile(self.suffixes, voters * groups)
        room = self.oracle.network.longest(int(depth.max()) + len(words)) - depth
        words[np.arange(len(words))[:, None] >= np.repeat(room, words.shape[1] // voters)] = -1
        asked = self.oracle.ask(words, start)

        def cells(part: NDArray[Any]) -> NDArray[Any]:
            by_group = part.reshape(len(part), voters, groups, -1)
            return np.moveaxis(by_group, 0, 2)[..., self.steps, self.columns]

        answers, confidences = cells(asked.answer), cells(asked.confidence)
        counted = (depth[:, None, None] + self.steps >= self.rule.warm_up) & (
            self.steps < room[:, None, None]
        )
        total = _vote(answers, confidences, np.broadcast_to(counted, answers.shape).astype(np.float32))
        return list(map(_Row, *total))

    def place(self, row: _Row, voters: _Voters) -> int:
        """The state that these vectors belong to, which may be new."""
        state = known = len(self.rows)
        sure = row.lead > self.rule.doubt * row.votes
        differing = (
            (self._answers[:known] != row.answer.astype(self._answers.dtype)) & self._sure[:known] & sure
        )
        counts = np.count_nonzero(differing, axis=1)
        self.oracle.work += differing.size / COMPARISONS_A_STEP
        if known and counts.min() <= self.rule.tolerance * np.count_nonzero(row.votes):
            # Where doubt hides the difference between several states, the unsure cells decide.
            nearest = np.flatnonzero(counts == counts.min())
            state = int(nearest[((self._answers[nearest] != row.answer) @ row.lead).argmin()])
            self.rows[state] = _tally(self.rows[state], row)
            # One newcomer at a time, so that the voters have come by different ways.
            self.voters[state] = _Voters(
                np.concatenate([voters.hidden[:1], self.voters[state].hidden])[:VOTERS],
                np.concatenate([voters.depth[:1], self.voters[state].depth])[:VOTERS],
            )
        else:
            self.separating.update(differing.argmax(axis=1).tolist())
            self.rows.append(row)
            self.voters.append(voters)
        answer, lead, votes = self.rows[state]
        self._answers[state], self._sure[state] = answer, lead > self.rule.doubt * votes
        return state


def merge(oracle: Oracle, suffixes: Integers, rule: Rule, most_states: int, budget: float) -> Merged | None:
    """The table for `suffixes` [step, suffix], or None past `most_states` or the oracle's `budget`."""
    states, n_symbols = _States(oracle, suffixes, rule, most_states), oracle.n_symbols
    start = _Voters(oracle.start, np.zeros(1, np.int32))
    states.place(states.rows_of(start.hidden[:, None], start.depth)[0], start)
    next_state: list[int] = []
    label: list[int] = []
    block = max(1, HELD_WORDS // (VOTERS * suffixes.shape[1]))
    while len(next_state) < len(states.rows) * n_symbols:
        state, first = divmod(len(next_state), n_symbols)
        hidden, depth = states.voters[state]
        # The model's greatest length must leave room for this symbol and one more.
        if not (fitting := depth + 2 <= oracle.network.longest(int(depth.max()) + 2)).any():
            return None
        hidden, depth = hidden[fitting], depth[fitting]
        symbols = np.arange(first, min(first + block, n_symbols), dtype=np.int32)
        asked = oracle.ask(np.tile(symbols, len(depth))[None], np.repeat(hidden, len(symbols), axis=0))
        shape = len(depth), len(symbols)
        answers, confidences = asked.answer.reshape(shape), asked.confidence.reshape(shape)
        moved = asked.hidden.reshape(*shape, *hidden.shape[1:])
        label += _vote(answers, confidences, np.ones_like(confidences)).answer.tolist()
        for group, row in enumerate(states.rows_of(moved, depth + 1)):
            next_state.append(states.place(row, _Voters(moved[:, group], depth + 1)))
            if len(states.rows) > most_states or oracle.work > budget:
                return None
    separators = {
        tuple(suffixes[: states.steps[cell] + 1, states.columns[cell]].tolist()) for cell in states.separating
    }
    tables = (np.array(flat, np.int32).reshape(-1, n_symbols) for flat in (next_state, label))
    return Merged(next(tables), next(tables), sorted(separators))
