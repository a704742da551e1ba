"""Words on which to try a function, and what its scores on them show."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaomata.errors import ModelError

Words = NDArray[Any]
Scores = NDArray[Any]
Scorer = Callable[[Words], Scores]
"""From symbols [word, step] to scores [word, ...]."""

WORDS, LENGTH = 16, 6
MIXED = (
    "A word's scores depend on the other words of its batch. The first axis must be the word, and nothing "
    "may be averaged over it."
)


def probe_words(symbols: Words, count: int, length: int, seed: int = 0) -> Words:
    """Random words [word, step]. Every other one repeats one symbol, but for a quarter of its steps."""
    random, n_symbols = np.random.default_rng([seed, length]), len(symbols)
    words = random.integers(n_symbols, size=(count, length))
    repeated = (np.arange(count) % 2 == 0)[:, None] & (random.random(length) < 0.75)
    return symbols[np.where(repeated, np.arange(count)[:, None] // 2 % n_symbols, words)]


def gap(one: Scores, other: Scores) -> float:
    """The largest difference, as a share of the largest finite number. NaN equals only NaN."""
    if one.shape != other.shape:
        return np.inf
    one, other = one.astype(np.float64), other.astype(np.float64)
    if not (unequal := (one != other) & ~(np.isnan(one) & np.isnan(other))).any():
        return 0.0
    size = np.abs(one[np.isfinite(one)]).max(initial=1e-300)
    return float(np.nan_to_num(np.abs(one[unequal] - other[unequal]).max() / size, nan=np.inf))


def tolerance(precision: float) -> float:
    """The `gap` that rounding explains, for numbers of this spacing."""
    return max(1e-3, 16 * precision)


def mixing(scorer: Scorer, symbols: Words, length: int = LENGTH) -> tuple[float, float]:
    """How far words' scores move when the other words change, and when a word runs alone."""
    words, others = (
        probe_words(one, WORDS, length, seed) for seed, one in enumerate([symbols, np.roll(symbols, -1)])
    )
    first, scores = scorer(words), scorer(words)
    if gap(first, scores) > 1e-5:
        raise ModelError(
            "The model gives different scores for the same words, so no verdict would last. The usual causes "
            "are dropout or noise that stays on, and a hidden state that is kept from one call to the next."
        )
    kept = np.arange(WORDS) % 4 < 2
    beside = scorer(np.where(kept[:, None], words, others))
    alone = np.concatenate([*(scorer(words[word : word + 1]) for word in range(3)), scores[3:]])
    return gap(scores[kept], beside[kept]), gap(scores, alone)
