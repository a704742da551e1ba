"""A data set as a task: listed words, each with one label."""

import logging
from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import NDArray

from chaomata.arrays import Integers
from chaomata.backends.cpu.sampling import LISTED, Policy, Source
from chaomata.errors import SettingError
from chaomata.seeds import generator
from chaomata.tasks.dataset import Dataset
from chaomata.tasks.sides import set_aside, word_hashes
from chaomata.tasks.task import Parts, Task
from chaomata.tasks.trials import BLOCK_SYMBOLS, Sampling, Words
from chaomata.tasks.walks import Walks

MOST_GROUPS = 30  # of lengths
VALIDATION_SHARE = 0.1  # of the training words, which are checked but not trained on


class DataTask(Task):
    given: Dataset
    kind, machine, listed = "data", None, True

    def __init__(self, data: Dataset) -> None:
        self.given, self.name, self.symbols, self.outputs = data, data.name, data.symbols, data.outputs
        self.longest, self.nbytes = max(1, int(data.lengths.max())), data.tokens.nbytes
        self.settings = {
            "supervision": "last",
            "lengths": (self.longest,),
            "mix_lengths": False,
            "verification": "none",
            "window": 0,
            "saturation": 0.0,
        }

    def source(self, sampling: Sampling, length: int, explore: bool = False) -> Walks:
        # Numba would compile the loop again for read-only arrays.
        labels, offsets, tokens = (
            np.require(getattr(self.given, name), requirements="W")
            for name in ("labels", "offsets", "tokens")
        )
        return Walks(Source(LISTED, len(self.symbols), labels, offsets=offsets, tokens=tokens), self.longest)

    def policy(self, window: int) -> Policy:
        raise SettingError(
            f"window needs a machine to draw endless words from, and {self.name} is a data set."
        )

    def drawn_length(self, length: int, sampling: Sampling) -> None:
        return None

    def usual_lengths(self, longest: int, sampling: Sampling, empty: Callable[[], bool]) -> list[int]:
        own = np.unique(self.given.lengths)
        own = own[(own <= longest) & ((own > 0) | empty())]
        return own[np.linspace(0, len(own) - 1, min(len(own), MOST_GROUPS)).round().astype(int)].tolist()

    def split(self, test: Dataset | None, held_out: float, checked: bool) -> Parts:
        if test is None:
            known, test = set_aside(self.given, held_out)
        else:
            known, test = self.given, test.recode(self.symbols, self.outputs)
        validated = checked and len(known) * VALIDATION_SHARE >= 5
        trained = set_aside(known, VALIDATION_SHARE, 1)[0] if validated else known
        overlap = int(np.isin(word_hashes(test), word_hashes(known)).sum())
        return Parts(DataTask(trained), DataTask(known), DataTask(test), overlap)

    def band(self, shorter: int, length: int, most: int | None, random: np.random.Generator) -> Task | None:
        group = np.flatnonzero((self.given.lengths > shorter) & (self.given.lengths <= length))
        return DataTask(self.given.select(random.permutation(group)[:most])) if group.size else None

    def sample(self, count: int, length: int, seed: int, sampling: Sampling, purpose: str) -> Words:
        """Whole words, at random from those that are long enough or else from the `count` longest."""
        lengths = self.given.lengths
        enough = np.flatnonzero(lengths >= min(length, np.sort(lengths)[-min(count, len(lengths))]))
        return _words(self.given, generator(seed, purpose).permutation(enough)[:count])

    def stream(self, steps: int, seed: int, sampling: Sampling) -> Integers:
        if not (filled := np.flatnonzero(lengths := self.given.lengths)).size:
            raise SettingError(f"{self.name} has empty words only, so it gives no input.")
        chosen = generator(seed, "stream").choice(filled, steps)
        enough = np.searchsorted(np.cumsum(lengths[chosen]), steps) + 1
        return self.given.select(chosen[:enough]).tokens[:steps]

    def exam(
        self, length: int | None, count: int, seed: int, sampling: Sampling, empty: Callable[[], bool]
    ) -> Iterator[Words]:
        data = self.given
        if length is not None:
            if not (chosen := data.lengths == length).any():
                raise SettingError(
                    f"length is {length}, but the test words of {self.name} have no such length."
                )
            data = data.select(chosen)
        if not data.lengths.all() and not empty():
            unanswered = "The model has no answer to the empty word"
            if not data.lengths.any():
                raise SettingError(f"{unanswered}, and {self.name} has no other here.")
            logging.getLogger("chaomata").warning(f"{unanswered}, so that is left out.")
            data = data.select(data.lengths > 0)
        return _blocks(data)

    def checks(
        self, count: int, length: int | None, seed: int, sampling: Sampling, purpose: str
    ) -> Iterator[tuple[int, int, Words]]:
        return ((0, len(self.given), words) for words in _blocks(self.given))


def _words(data: Dataset, chosen: NDArray[np.integer]) -> Words:
    """The words at these indices, padded in front so that they end together."""
    starts, stops = data.offsets[chosen], data.offsets[chosen + 1]
    places = stops + np.arange(-(stops - starts).max(), 0)[:, None]
    inside = places >= starts
    symbols = np.full(places.shape, -1, np.int32)
    symbols[inside] = data.tokens[places[inside]]
    return Words(symbols, data.labels[chosen][None])


def _blocks(data: Dataset) -> Iterator[Words]:
    """All the words, longest first, with those of like length together."""
    order = np.argsort(data.lengths, kind="stable").astype(np.int32)[::-1]
    first = 0
    while first < len(order):
        length = int(data.offsets[order[first] + 1] - data.offsets[order[first]])
        chosen = order[first : first + max(1, min(256, BLOCK_SYMBOLS // max(length, 1)))]
        yield _words(data, chosen)
        first += len(chosen)
