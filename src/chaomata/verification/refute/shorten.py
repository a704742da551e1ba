"""Make a counterexample shorter by deleting parts of it, with bounded work."""

import numpy as np

from chaomata.kernels.inference import ROWS
from chaomata.kernels.sampling import Integers
from chaomata.verification.refute.joint import Joint, WrongAnswer
from chaomata.verification.refute.words import padded

EXHAUSTIVE = 48  # Up to this length, every stretch is tried.
BATCH_SYMBOLS = 100_000
PATIENCE = 6


def _deletions(
    joint: Joint, word: Integers, largest: int, random: np.random.Generator
) -> list[tuple[int, int]]:
    """Stretches (first, stop) to delete, of up to about `largest` symbols."""
    length = len(word)
    if length <= EXHAUSTIVE:
        return [(first, stop) for first in range(length) for stop in range(first + 1, length + (first > 0))]
    count = ROWS * max(1, BATCH_SYMBOLS // (ROWS * length))
    sizes = np.geomspace(max(largest / (4 * count), 1), largest, count).astype(np.int64)
    states, deletions = joint.visited(word), []
    for first, size in zip(random.integers(length - sizes).tolist(), sizes.tolist(), strict=True):
        # A stretch that is a loop of the machine leaves the later labels alone, and one that ends as it began
        # leaves a repeat whole.
        stops = np.arange(first + size, min(first + size + 64, length))
        fits = 64 * (states[stops] == states[first])
        for shift in range(16):
            fits += word.take(stops + shift, mode="clip") == word.take(first + shift, mode="clip")
        deletions.append((first, int(stops[fits.argmax()])))
    return deletions


def shorten(joint: Joint, word: Integers, work: float, random: np.random.Generator) -> Integers:
    """A word no longer than `word` that is also answered wrongly, and none of whose prefixes is."""
    end, largest, idle = joint.work + work, len(word), 0
    while len(word) > 1 and joint.work < end and idle < (1 if len(word) <= EXHAUSTIVE else PATIENCE):
        deletions = _deletions(joint, word, min(largest, len(word) - 1), random)
        shorter = padded([np.concatenate([word[:first], word[stop:]]) for first, stop in deletions])
        try:
            joint.advance(joint.start(len(deletions)), shorter)
            largest, idle = max(largest // 8, 1), idle + 1
        except WrongAnswer as wrong:
            word, largest, idle = wrong.word, 4 * (len(word) - len(wrong.word)), 0
    return word
