"""Words with skipped steps, as functions that know no padding need them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.integer]


def compacted(symbols: Integers) -> tuple[Integers, Integers]:
    """`symbols` [word, step] with each −1 taken out and 0 added behind, and the symbols read by each step.

    The counts are [word, step + 1], from before the first step.
    """
    count, steps = symbols.shape
    if (real := symbols >= 0).all():
        return symbols, np.broadcast_to(np.arange(steps + 1), (count, steps + 1))
    read = np.zeros((count, steps + 1), np.int32)
    np.cumsum(real, axis=1, out=read[:, 1:])
    words = np.zeros((count, read[:, -1].max()), symbols.dtype)
    words[np.arange(words.shape[1]) < read[:, -1:]] = symbols[real]
    return words, read


def filled(rows: NDArray[Any]) -> NDArray[Any]:
    """`rows` repeated up to a power of 4, because JAX compiles again for every new shape."""
    count = 4 ** -(-(len(rows) - 1).bit_length() // 2)
    return rows[np.arange(count) % len(rows)] if count > len(rows) else rows
