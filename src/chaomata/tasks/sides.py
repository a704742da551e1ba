"""Which of a data set's words are trained on. A word's side depends on its symbols' names and nothing else.

So no seed, order of rows or added row can move a word that a network has learned into its test set.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray

from chaomata.backends.cpu.sampling import hash_words
from chaomata.errors import SettingError
from chaomata.tasks.dataset import Dataset


def word_hashes(data: Dataset) -> NDArray[np.uint64]:
    names = b"".join(hashlib.sha256(name.encode()).digest()[:8] for name in data.symbols)
    hashes = np.empty(len(data), np.uint64)
    tokens, offsets = np.require(data.tokens, requirements="W"), np.require(data.offsets, requirements="W")
    hash_words(np.frombuffer(names, "<u8").astype(np.uint64), tokens, offsets, hashes)
    return hashes


def set_aside(data: Dataset, share: float, purpose: int = 0) -> tuple[Dataset, Dataset]:
    """(the rest, about `share` of the distinct words), with a word on each side however few there are."""
    hashes = word_hashes(data)
    if hashes.min() == hashes.max():
        raise SettingError(f"{data.name} has only one distinct word, so none can be held out.")
    places = hashes << np.uint64(32 * purpose)  # Each purpose has bits of its own.
    aside = ((places < share * 2.0**64) | (places == places.min())) & (places != places.max())
    return data.select(~aside), data.select(aside)
