"""Arrays for vector code, and places within them."""

from math import ceil, prod
from typing import NamedTuple

import numpy as np

from chaomata.arrays import Floats

LINE = 16  # float32 items in a cache line, and in the widest vector


def zeros(*shape: int) -> Floats:
    """A float32 array that starts on a cache line, with room for a vector that reaches past its end."""
    memory = np.zeros(prod(shape) + 2 * LINE, np.float32)
    skip = -memory.ctypes.data % (4 * LINE) // 4
    return memory[skip : skip + prod(shape)].reshape(shape)


def padded(size: int, unit: int) -> int:
    return ceil(size / unit) * unit


def skewed(size: int) -> int:
    """Tiles walk down columns, and rows a multiple of four lines apart would share too few cache sets."""
    return size + LINE if size > 4 * LINE and size % (4 * LINE) == 0 else size


class Place(NamedTuple):
    """Where a term's items begin, in each row of a named array. Zeros follow them up to a whole vector."""

    array: str
    offset: int
    by_symbol: int = 0
    """How much further they lie for each higher symbol."""


class Record:
    """Hands out places in the rows of one array."""

    def __init__(self, array: str, lanes: int) -> None:
        self.array, self.lanes, self.size = array, lanes, 0

    def take(self, size: int) -> Place:
        place = Place(self.array, self.size)
        self.size += padded(size, self.lanes)
        return place

    @property
    def stride(self) -> int:
        return skewed(self.size)
