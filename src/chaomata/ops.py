"""What a `Cell` is written with. Shapes and axes follow NumPy's rules.

A traced array also has `+ - * / ** @`, the comparisons `< <= > >=` (which give 1 or 0), slices, `shape`,
`reshape`, `transpose`, `swapaxes` and `T`. Numbers and NumPy arrays are constants. Given those alone, a
function returns its value, so a step can be tried on plain arrays.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import numpy as np

from chaomata.errors import SettingError
from chaomata.graph import terms
from chaomata.graph.layer import Initializer
from chaomata.graph.terms import Term, as_term, is_number
from chaomata.graph.values import FUNCTIONS
from chaomata.validation import number

__all__ = [
    "abs", "clip", "concatenate", "cos", "exp", "log", "max", "maximum", "mean", "minimum", "normal",
    "orthogonal", "outer", "relu", "sigmoid", "sin", "softmax", "softplus", "split", "sqrt", "stack", "sum",
    "tanh", "uniform", "where",
]  # fmt: skip

Axes = int | Sequence[int] | None


def _is_traced(*values: Any) -> bool:
    return any(_is_traced(*x) if isinstance(x, list | tuple) else isinstance(x, Term) for x in values)


def _array(value: Any) -> Any:
    if isinstance(value, list | tuple) and _is_traced(*value):
        return stack(value)
    return value if isinstance(value, Term) else np.asarray(value)


def _apply(op: str, *values: Any) -> Any:
    arrays = list(map(_array, values))
    return terms.elementwise(op, *arrays) if _is_traced(*arrays) else FUNCTIONS[op](*arrays)


def _elementwise(declared: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return wraps(declared)(lambda x: _apply(declared.__name__, x))


@_elementwise
def tanh(x: Any) -> Any:
    """The hyperbolic tangent."""


@_elementwise
def sigmoid(x: Any) -> Any:
    """1 / (1 + exp(−x))"""


@_elementwise
def relu(x: Any) -> Any:
    """max(x, 0)"""


@_elementwise
def exp(x: Any) -> Any:
    """e to the power x."""


@_elementwise
def log(x: Any) -> Any:
    """The natural logarithm."""


@_elementwise
def softplus(x: Any) -> Any:
    """log(1 + exp(x))"""


@_elementwise
def sqrt(x: Any) -> Any:
    """The square root."""


@_elementwise
def abs(x: Any) -> Any:
    """The absolute value."""


@_elementwise
def sin(x: Any) -> Any:
    """The sine."""


@_elementwise
def cos(x: Any) -> Any:
    """The cosine."""


def maximum(one: Any, other: Any) -> Any:
    """The larger, item by item."""
    return _apply("maximum", one, other)


def minimum(one: Any, other: Any) -> Any:
    """The smaller, item by item."""
    return -maximum(-_array(one), -_array(other))


def clip(x: Any, low: Any, high: Any) -> Any:
    """x, kept from `low` to `high`. Either may be None."""
    capped = x if high is None else where(_array(x) > high, high, x)
    return capped if low is None else where(_array(x) < low, low, capped)


def where(condition: Any, yes: Any, no: Any) -> Any:
    """`yes` where a comparison such as `x > 0` holds, and `no` elsewhere. Both are computed."""
    if isinstance(condition, Term) and condition.op == "select":
        one, other, above, below = condition.args
        if is_number(above, 1) and is_number(below, 0):
            return _apply("select", one, other, yes, no)
        if is_number(above, 0) and is_number(below, 1):
            return _apply("select", one, other, no, yes)
    return _apply("select", abs(_array(condition) * 1.0), 0, yes, no)


def outer(one: Any, other: Any) -> Any:
    """[..., m, n] from [..., m] and [..., n]."""
    return _array(one)[..., :, None] * _array(other)[..., None, :]


def sum(x: Any, axis: Axes = None, keepdims: bool = False) -> Any:
    """The sum over `axis`, or of all items."""
    return _array(x).sum(axis, keepdims=keepdims)


def mean(x: Any, axis: Axes = None, keepdims: bool = False) -> Any:
    """The mean over `axis`, or of all items."""
    return _array(x).mean(axis, keepdims=keepdims)


def max(x: Any, axis: int | None = None, keepdims: bool = False) -> Any:
    """The largest along `axis`, or of all items."""
    x = _array(x)
    if axis is None:
        return max(x.reshape(-1), 0).reshape((1,) * x.ndim * keepdims)
    before = (slice(None),) * np.lib.array_utils.normalize_axis_index(axis, x.ndim)
    while (size := x.shape[axis]) > 1:
        x = maximum(x[(*before, slice(0, (size + 1) // 2))], x[(*before, slice(size // 2, size))])
    return x if keepdims else x[(*before, 0)]


def softmax(x: Any, axis: int = -1) -> Any:
    """exp(x), scaled to a sum of 1 along `axis`."""
    powers = exp(x - max(x, axis, keepdims=True))
    return powers / sum(powers, axis, keepdims=True)


def split(x: Any, count: int, axis: int = 0) -> list[Any]:
    """`count` equal parts."""
    x = _array(x)
    before = (slice(None),) * np.lib.array_utils.normalize_axis_index(axis, x.ndim)
    if not isinstance(count, int | np.integer) or count < 1 or x.shape[axis] % count:
        raise SettingError(f"{x.shape[axis]} items do not split into {count!r} equal parts. Use slices.")
    size = x.shape[axis] // count
    return [x[(*before, slice(part * size, (part + 1) * size))] for part in range(count)]


def concatenate(arrays: Sequence[Any], axis: int = 0) -> Any:
    """The arrays end to end."""
    if not _is_traced(*(arrays := list(arrays))):
        return np.concatenate(arrays, axis)
    return terms.concatenate([as_term(_array(array)) for array in arrays], axis)


def stack(arrays: Sequence[Any], axis: int = 0) -> Any:
    """The arrays along a new axis."""
    index = (*[slice(None)] * axis, None) if axis >= 0 else (..., None, *[slice(None)] * (-axis - 1))
    return concatenate([_array(array)[index] for array in arrays], axis)


def uniform(low: float, high: float) -> Initializer:
    """The initialiser that draws each item uniformly."""
    return Initializer("uniform", (number("low", low), number("high", high, low)))


def normal(mean: float = 0.0, deviation: float = 1.0) -> Initializer:
    """The initialiser that draws each item from a Gaussian."""
    return Initializer("normal", (number("mean", mean), number("deviation", deviation, 0)))


def orthogonal(gain: float = 1.0) -> Initializer:
    """The initialiser that draws orthonormal rows or columns over the last two axes, times `gain`."""
    return Initializer("orthogonal", (number("gain", gain),))
