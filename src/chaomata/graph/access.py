"""Where the items of one array lie within another. Arrays are dense, with their last axis fastest."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

Shape = tuple[int, ...]


class Access(NamedTuple):
    """Item i of an array is item `offset` + i · `strides` of another, flattened."""

    offset: int
    strides: tuple[int, ...]


def whole(shape: Shape, offset: int = 0) -> Access:
    """All items in their order. An axis of one item always has the stride 0."""
    return Access(offset, tuple(prod(shape[axis + 1 :]) * (size > 1) for axis, size in enumerate(shape)))


def probe(shape: Shape) -> NDArray[np.int8]:
    """An array with no memory behind it, for NumPy to take views of and `access_of` to read them."""
    return as_strided(np.zeros(1, np.int8), shape, whole(shape).strides, writeable=False)


def access_of(view: NDArray[np.int8], base: NDArray[np.int8]) -> Access:
    strides = tuple(stride * (size > 1) for size, stride in zip(view.shape, view.strides, strict=True))
    return Access(view.ctypes.data - base.ctypes.data, strides)


def _range(first: int, steps: list[int], shape: Shape) -> tuple[int, int]:
    spans = [step * (size - 1) for step, size in zip(steps, shape, strict=True)]
    return first + sum(min(span, 0) for span in spans), first + sum(max(span, 0) for span in spans)


def is_valid(access: Access, shape: Shape, size: int) -> bool:
    """Whether it stays within `size` items, and repeats one only along axes of stride 0."""
    if len(access.strides) != len(shape):
        return False
    span = 0
    for stride, count in sorted(zip(map(abs, access.strides), shape, strict=True)):
        if stride and (stride <= span or count == 1):
            return False
        span += stride * (count - 1)
    low, high = _range(access.offset, list(access.strides), shape)
    return low >= 0 and high < size


def repeats(access: Access, shape: Shape) -> bool:
    return any(size > 1 and not stride for size, stride in zip(shape, access.strides, strict=True))


def compose(outer: Access, shape: Shape, inner: Access, middle: Shape) -> Access | None:
    """`outer` finds `shape` in `middle`, which `inner` finds in a third array. None if no strides do both."""
    if inner == whole(middle, inner.offset):
        return Access(inner.offset + outer.offset, outer.strides)
    offset, strides = inner.offset, [0] * len(shape)
    for size, unit, stride in zip(middle, whole(middle).strides, inner.strides, strict=True):
        if size > 1:
            first = outer.offset // unit % size
            steps = [abs(step) // unit % size * (1 if step > 0 else -1) for step in outer.strides]
            low, high = _range(first, steps, shape)
            if low < 0 or high >= size:
                return None
            offset += first * stride
            strides = [total + step * stride for total, step in zip(strides, steps, strict=True)]
    return Access(offset, tuple(strides))


def strided(array: NDArray[Any], axes: int, access: Access, shape: Shape) -> NDArray[Any]:
    """The view that `access` gives of the last `axes` axes of a contiguous array."""
    lead, item = array.ndim - axes, array.itemsize
    strides = *array.strides[:lead], *(item * stride for stride in access.strides)
    return np.ndarray(array.shape[:lead] + shape, array.dtype, array, item * access.offset, strides)
