"""Make a counterexample shorter by deleting parts of it, with bounded work."""

import numpy as np

from chaomata.arrays import Integers
from chaomata.backends.cpu.inference import ROWS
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
    if not joint.every_step:  # Each length is a call of its own, so there are few sizes.
        few = {size - size % 12 if size > 12 else max(size, 1) for size in (largest // 2, largest // 8)}
        places = (np.append(random.integers(length - size, size=ROWS - 1), length - size) for size in few)
        return [(int(at), int(at) + size) for size, some in zip(few, places, strict=True) for at in some]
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


def shorten(joint: Joint, word: Integers, work: float, random: np.random.Generator) -> list[Integers]:
    """`word`, and ever shorter words that seem to be answered wrongly too. They have not been replayed."""
    end, largest, idle, found = joint.work + work, len(word), 0, [word]
    joint.replays = False
    while len(word) > 1 and joint.work < end and idle < (1 if len(word) <= EXHAUSTIVE else PATIENCE):
        deletions = _deletions(joint, word, min(largest, len(word) - 1), random)
        shorter = padded([np.concatenate([word[:first], word[stop:]]) for first, stop in deletions])
        try:
            joint.advance(joint.start(len(deletions)), shorter)
            largest, idle = max(largest // 8, 1), idle + 1
        except WrongAnswer as wrong:
            word, largest, idle = wrong.word, 4 * (len(word) - len(wrong.word)), 0
            found.append(word)
    return found
