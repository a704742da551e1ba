"""Run a model that can go on from a state. Between calls, a word's state is one row of numbers."""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaomata import limits
from chaomata.backends.cpu.inference import Activity, Keep
from chaomata.errors import LimitError
from chaomata.models.foreign.arrays import inference
from chaomata.models.foreign.packing import Integers, compacted
from chaomata.models.foreign.probes import Scores
from chaomata.models.vocabulary import Vocabulary

States = NDArray[Any]

BATCH_WORDS = 1_024
BATCH_NUMBERS = 2**21  # in the states of all the steps of one call


class Steps(ABC):
    every_step = True
    """Any step's answer comes at the cost of that step."""
    gives_each = True
    """Whether `advance` returns every step's scores, and not only the last."""
    work = 0.0
    """Nothing is read twice."""
    vocabulary: Vocabulary
    n_outputs: int
    function: Any
    """The user's, to be run in evaluation mode if it is a module."""
    dtype: np.dtype[Any]
    """Of the scores."""
    precision: float
    """The spacing near 1 of the state's coarsest numbers; 0 if some are integers."""
    state_shape: tuple[int, int]

    @abstractmethod
    def begin(self) -> tuple[States, Scores]:
        """The state [1, number] and the scores [1, output] after the prefix. NaN is no answer."""

    @abstractmethod
    def advance(self, states: States, indices: Integers) -> tuple[States, Scores]:
        """From states [word, number] along the user's indices [step, word]; scores are [step, word, _]."""

    def _set_size(self, start: States) -> None:
        self.state_shape, self._state_dtype = (1, start.shape[1]), start.dtype
        if not 1 <= start.shape[1] <= limits.MODEL_STATE_SIZE:
            raise LimitError(
                f"The state has {start.shape[1]:,} numbers; it must have 1 to {limits.MODEL_STATE_SIZE:,}."
            )

    @property
    def finest(self) -> "Steps":
        """The same step, on the same states, in the finest arithmetic that it can be run in."""
        return self

    def longest(self, wanted: int) -> int:
        return wanted

    def word_work(self, length: int) -> float:
        return length

    def run(self, symbols: Integers, start: States | None, keep: Keep) -> Activity:
        """As `Engine.run`. The longest words come first, so those that go on are always the first rows."""
        count, size = symbols.shape[1], self.state_shape[1]
        words, read = compacted(symbols.T)
        ragged = words.shape[1] < len(symbols) or read[:, -1].min(initial=len(symbols)) < len(symbols)
        order: Any = np.argsort(-read[:, -1], kind="stable") if ragged else slice(None)
        lengths, indices = read[order, -1], self.vocabulary.indices.take(words[order].T)
        # Row t is for t symbols, as far as it is kept.
        scores = np.empty((1 + len(indices) * (keep != "last"), count, self.n_outputs), self.dtype)
        states = np.empty((1 + len(indices) * (keep == "states"), count, size), self._state_dtype)
        with inference(self.function):
            if start is None:
                states[0], scores[0] = self.begin()
            else:
                states[0], scores[0] = start.reshape(count, size)[order], np.nan
            for first in range(0, count, BATCH_WORDS):
                some = slice(first, first + BATCH_WORDS)
                self._fill(indices[:, some], lengths[some], states[:, some], scores[:, some], keep)
        place: Any = np.argsort(order) if ragged else slice(None)

        def kept(array: Any, each: bool) -> Any:
            if each and ragged:
                return array.reshape(-1, array.shape[2]).take(read[:, 1:].T * count + place, axis=0)
            return array[1:] if each else array[0, place]

        return Activity(kept(scores, keep != "last"), kept(states, keep == "states")[..., None, :])

    def _fill(self, indices: Integers, lengths: Integers, states: States, scores: Scores, keep: Keep) -> None:
        single = keep == "states" or (keep == "outputs" and not self.gives_each)
        span = 1 if single else max(1, BATCH_NUMBERS // states[0].size)
        stops = sorted({0, *range(0, lengths[0], span), *np.unique(lengths).tolist()})
        going = np.searchsorted(-lengths, -np.array(stops)).tolist()
        now = states[0]
        for (first, stop), rows in zip(pairwise(stops), going, strict=False):
            now, found = self.advance(now[:rows], indices[first:stop, :rows])
            if keep == "last":
                scores[0, :rows] = found[-1]
            else:
                scores[first + 1 : stop + 1, :rows] = found
            if keep == "states":
                states[stop, :rows] = now
            elif stop == lengths[rows - 1]:
                states[0, :rows] = now
