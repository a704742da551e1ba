"""What each operation means, in NumPy. Values may have leading axes, for many words at once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from chaomata.graph.access import Access, strided
from chaomata.graph.terms import Term

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("tanh", "exp", "log", "sqrt", "abs", "sin", "cos", "maximum")},
    **{name: getattr(np, name) for name in ("add", "subtract", "multiply", "divide")},
    "sigmoid": lambda x: 1 / (1 + np.exp(np.minimum(-x, 709))),
    "relu": lambda x: np.maximum(x, 0),
    "softplus": lambda x: np.logaddexp(0, x),
    "select": lambda one, other, yes, no: np.where(one > other, yes, no),
    "linear": lambda matrix, operand: operand @ matrix.T,
    "back": lambda matrix, error: error @ matrix,
}


def compute(term: Term, *values: Any) -> Any:
    """The `apply` of `evaluate` for float64 arrays."""
    if term.op in FUNCTIONS:
        return FUNCTIONS[term.op](*values)
    if term.op == "view":
        if term.data.strides == (1,) and term.args[0].ndim == 1:  # The usual case, at a third of the cost.
            return values[0][..., term.data.offset : term.data.offset + term.shape[0]]
        return strided(np.asarray(values[0], order="C"), term.args[0].ndim, term.data, term.shape)
    if term.op != "place":
        return np.broadcast_to(np.asarray(term.data, np.float64), term.shape)
    leads = (
        np.shape(value)[: np.ndim(value) - arg.ndim] for value, arg in zip(values, term.args, strict=True)
    )
    result = np.zeros(np.broadcast_shapes(*leads) + term.shape)
    for value, arg, (offset, strides) in zip(values, term.args, term.data, strict=True):
        if strides == (1,) and term.ndim == 1:
            result[..., offset : offset + arg.shape[0]] += value
            continue
        summed = tuple(axis - arg.ndim for axis, stride in enumerate(strides) if not stride)
        total = np.sum(value, summed, keepdims=True) if summed else value
        shape = tuple(size if stride else 1 for size, stride in zip(arg.shape, strides, strict=True))
        strided(result, term.ndim, Access(offset, strides), shape)[...] += total
    return result
