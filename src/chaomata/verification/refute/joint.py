"""A network and a machine that read the same words, with every step compared and its work counted."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chaomata.arrays import Doubles, Floats, Integers
from chaomata.backends.cpu.inference import Keep
from chaomata.machines.machine import Machine
from chaomata.machines.minimize import is_sink
from chaomata.models.model import Model, answer, start_states
from chaomata.progress import Report, silent
from chaomata.verification.compare import first_wrong, follow
from chaomata.verification.work import HELD_OUTPUTS, answers_every_step, metered


class Points(NamedTuple):
    """Where some words have led."""

    hidden: NDArray[Any]
    """[word, part, unit], as `Model.run` gives it."""
    state: Integers
    margin: Floats
    """The right output's lead after the last symbol."""
    length: NDArray[np.int64]
    trail: NDArray[Any]
    """None for the empty word, or (the trail before, symbols [step, word], column): prefixes are shared."""

    @property
    def size(self) -> int:
        return len(self.state)

    def take(self, chosen: Any) -> Points:
        return Points(*(part[chosen] for part in self))

    def keys(self, grain: float) -> Doubles:
        """A number that two points share if they have one machine state and one cell of a grid."""
        cells = np.rint(self.hidden.reshape(self.size, -1) / np.float32(grain)).astype(np.float64)
        # Whole numbers, so that the sum is exact in any order.
        factors = np.random.default_rng(0).integers(2**36, size=cells.shape[1] + 1).astype(np.float64)
        return np.asarray(cells @ factors[1:] + factors[0] * self.state)

    def distinct(self, grain: float) -> NDArray[np.intp]:
        """The first point for each of their `keys`, in their order."""
        return np.sort(np.unique(self.keys(grain), return_index=True)[1])


def join(groups: Sequence[Points]) -> Points:
    return Points(*map(np.concatenate, zip(*groups, strict=True)))


class WrongAnswer(Exception):
    """Ends a search at the first wrong answer. `word` holds the machine's symbol indices."""

    def __init__(self, trail: Any) -> None:
        pieces = []
        while trail is not None:
            trail, symbols, column = trail
            pieces.append(symbols[:, column])
        word = np.concatenate(pieces[::-1]).astype(np.int32)
        self.word: Integers = word[word >= 0]


class Joint:
    """Words are in the machine's symbol indices. A symbol that is undefined where it stands is skipped."""

    def __init__(
        self, network: Model, machine: Machine, report: Report = silent, tolerant: bool = False
    ) -> None:
        symbols, outputs = network.indices_for(machine.symbols, machine.outputs)
        self.network, self.machine = network, machine
        self.n_symbols = len(symbols)
        self.next_state = np.array(machine.table.next_state, np.int32)
        self.live_next_state = np.where(
            is_sink(self.next_state)[self.next_state], np.int32(-1), self.next_state
        )
        """The table without the ways into sinks, where uniform words would spend nearly all their time."""
        self.work, self.every_step, self._report = 0.0, answers_every_step(network), report
        self.replays = True
        """Whether a wrong answer counts only once the user's own model has given it too."""
        self.tolerant = tolerant
        """Whether wrong answers only show in the margins, and raise nothing."""
        self.false_alarms, self._slack, self.longest = 0, np.inf if tolerant else 0.0, 0
        self._start = start_states(network)
        self._symbols = np.append(symbols, np.int32(-1))
        self._label = outputs[machine.table.label]
        self._stored = np.min_scalar_type(-self.n_symbols)

    def start(self, count: int = 1) -> Points:
        """`count` copies of the empty word."""
        return Points(
            np.repeat(self._start, count, axis=0),
            np.full(count, self.machine.table.start, np.int32),
            np.full(count, np.inf, np.float32),
            np.zeros(count, np.int64),
            np.full(count, None, object),
        )

    def walk(self, states: Integers, words: Any, live: bool = False) -> tuple[Integers, Integers, Integers]:
        """The machine alone: (`words` [step, word] with −1 where skipped, their labels, the last states)."""
        words, states = np.array(words, np.int32, order="C"), np.array(states, np.int32)
        labels = np.empty_like(words)
        follow(self.live_next_state if live else self.next_state, self._label, words, states, labels)
        return words, labels, states

    def visited(self, word: Integers) -> Integers:
        """The machine's state before each symbol of a defined word, and after the last."""
        states = np.full((len(word) + 1, 1), self.machine.table.start, np.int32)
        follow(self.next_state, self.next_state, word[:, None].copy(), states[0].copy(), states[1:])
        return states[:, 0]

    def advance(self, points: Points, words: Any) -> Points:
        """Go on from each point with its column of `words` [step, word]; raise `WrongAnswer` at the first.

        Where each answer costs a whole word, only the last is compared.
        """
        hidden, state, margin, length, trail = points._replace(margin=points.margin.copy())
        block = max(1, HELD_OUTPUTS // (max(points.size, 1) * len(self.network.outputs)))
        for first in range(0, len(words), block):
            piece, labels, state = self.walk(state, words[first : first + block])
            keep: Keep = "outputs" if self.every_step else "last"
            (outputs, hidden), work = metered(self.network, self._symbols[piece], hidden, keep)
            self.work += work
            self._report(self.work, "")
            length = length + (piece >= 0).sum(axis=0)
            self.longest = max(self.longest, int(length.max(initial=0)))
            if not self.every_step:
                last = len(labels) - 1 - (labels[::-1] >= 0).argmax(axis=0)
                outputs, labels = outputs[None], np.take_along_axis(labels, last[None], axis=0)
            while (place := first_wrong(outputs, labels, margin, self._slack))[0] >= 0:
                step, column = place
                wrong = WrongAnswer((trail[column], piece[: step + 1 if self.every_step else None], column))
                if not self.replays or self.replayed(wrong.word):
                    raise wrong
                # Rounding has misled the search, so from now on an answer must be wrong by more.
                self.false_alarms += 1
                self._slack = 4 * max(self._slack, float(np.nan_to_num(-margin[column], nan=np.inf)), 1e-7)
            links = zip(trail.tolist(), repeat(piece.astype(self._stored)), range(points.size))
            trail = np.fromiter(links, object, points.size)
        return Points(hidden, state, margin, length, trail)

    def replayed(self, word: Integers) -> tuple[str, str | None] | None:
        """The machine's answer and that of the user's own model, if they differ when `word` runs alone."""
        label = self.walk(np.array([self.machine.table.start]), word[:, None])[1][-1, 0]
        given = answer(self.network.origin.own or self.network, self._symbols[word])
        return None if given == self.network.outputs[label] else (self.network.outputs[label], given)

    def branch(self, points: Points, words: Integers) -> Points:
        """Go on from every point with every column of `words`."""
        sources = np.repeat(np.arange(points.size), words.shape[1])
        return self.advance(points.take(sources), np.tile(words, points.size))
