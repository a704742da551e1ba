"""The checker's arithmetic: float64 bounds on every value that float32 can give a term of a graph.

`docs/verification.md` derives the allowances. Each is at least twice what float32 needs, and the spare half
covers float64's own rounding. Arrays are [row, item], with a term's items flattened.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chaomata.graph.access import Access, Shape
from chaomata.graph.terms import Term

ROUNDING = 2.0**-24  # of one float32 operation, relative to its result
ELEMENTWISE = 8 * ROUNDING  # for a sum, a product or a quotient, relative to its operands
FUNCTION_ERROR = 2.0**-18
UNDERFLOW = 2.0**-40
HUGE = 2.0**60  # for any value, so that nothing overflows and UNDERFLOW covers a flushed factor
TINY = 2.0**-30  # for a divisor, and the argument of a root or a logarithm
LONGEST_SUM = 2**21
MOST_NUMBERS = 2**28  # in one array of generators


class Rejected(Exception):
    pass


def require(condition: Any, reason: str) -> None:
    if not np.all(condition):  # A comparison with NaN is false, so NaN is rejected.
        raise Rejected(reason)


@dataclass(eq=False)
class _Deviation:
    """An unknown of at most `reach` for each item, which is the same in every use of a term.

    With `generators` [source, k, item], a row's is ε @ generators[sources[row]], where each |ε_k| ≤ 1.
    """

    reach: Any
    generators: Any = None
    sources: Any = None


def _picked(array: Any, index: Any) -> Any:
    return array[..., index] if np.ndim(array) else array


class Values:
    """Values in [low, high] that equal middle + Σ slopes[k] · δ_k ± loose, where |δ_k| ≤ k.reach.

    `loose` never cancels, since a term that is computed twice may be rounded in two ways. A sum has `terms`
    summands whose sizes add up to `bulk`, and a larger sum may take them in any order.
    """

    generators: Any = None
    """Given if it is exactly the zonotope with these."""
    diagonal: slice | None = None
    """For a part of a box: the one generator of each item."""

    def __init__(
        self, middle: Any, slopes: dict[_Deviation, Any], loose: Any, low: Any = -np.inf, high: Any = np.inf
    ) -> None:
        self.middle, self.slopes, self.loose = middle, slopes, loose
        self.reach = loose + sum(abs(slope) * deviation.reach for deviation, slope in slopes.items())
        self.magnitude = abs(middle) + self.reach
        require(self.magnitude <= HUGE, "a value is too large, or is not a number.")
        pad = self.reach + 2.0**-48 * self.magnitude
        self.low, self.high = np.maximum(low, middle - pad), np.minimum(high, middle + pad)
        self.terms, self.bulk = 1, self.magnitude

    def as_sum(self, terms: int, bulk: Any) -> Values:
        require(terms <= LONGEST_SUM and (bulk <= HUGE).all(), "a sum is too long or too large.")
        self.terms, self.bulk = terms, bulk
        return self

    @property
    def linked(self) -> dict[_Deviation, Any]:
        return {key: slope for key, slope in self.slopes.items() if key.generators is not None}

    @property
    def rest(self) -> Any:
        """The reach of all that has no generators."""
        own = (abs(slope) * key.reach for key, slope in self.slopes.items() if key.generators is None)
        return np.broadcast_to(sum(own, self.loose), self.middle.shape)

    def _mapped(self, pick: Callable[[Any], Any], link: Callable[[_Deviation], tuple[Any, Any]]) -> Values:
        slopes = {
            _Deviation(pick(key.reach), *link(key) if key.generators is not None else ()): pick(slope)
            for key, slope in self.slopes.items()
        }
        result = Values(pick(self.middle), slopes, pick(self.loose), pick(self.low), pick(self.high))
        return result.as_sum(self.terms, pick(self.bulk))

    def rows(self, chosen: Any) -> Values:
        return self._mapped(
            lambda array: np.broadcast_to(array, self.middle.shape)[chosen],
            lambda key: (key.generators, key.sources[chosen]),
        )

    def items(self, index: Any) -> Values:
        if not (np.diff(index) != 1).any():
            index = slice(index[0], index[-1] + 1)
        for key in self.linked if not isinstance(index, slice) else ():
            _require_room(*key.generators.shape[:2], len(index))
        return self._mapped(
            lambda array: _picked(array, index), lambda key: (key.generators[..., index], key.sources)
        )


def _require_room(*shape: int) -> None:
    require(np.prod(shape, dtype=float) <= MOST_NUMBERS, "the cell's arrays are too large to follow.")


def _centred(low: Any, high: Any) -> tuple[Any, Any]:
    middle = (low + high) / 2
    return middle, np.maximum(high - middle, middle - low) * (1 + ROUNDING)


def interval(low: Any, high: Any) -> Values:
    middle, reach = _centred(low, high)
    return Values(middle, {}, reach, low, high)


def hulls(x: Values, firsts: Any) -> Values:
    """The interval round each run of rows that begins at `firsts`."""
    low, high = np.minimum.reduceat(x.low, firsts), np.maximum.reduceat(x.high, firsts)
    return interval(low, high).as_sum(x.terms, np.maximum.reduceat(x.bulk, firsts))


def _spanning(generators: Any) -> dict[_Deviation, Any]:
    return {_Deviation(abs(generators).sum(axis=1), generators, np.arange(len(generators))): 1}


def zonotope(middle: Any, generators: Any) -> Values:
    """middle + ε @ generators [row, k, item]"""
    result = Values(middle, _spanning(generators), 0)
    result.generators = generators
    return result


def box(low: Any, high: Any) -> tuple[Any, Any]:
    """The middles and generators of boxes."""
    _require_room(*low.shape, low.shape[1])
    middle, reach = _centred(low, high)
    return middle, reach[:, None] * np.eye(low.shape[1])


def _mixed(x: Values, a: Any, y: Values, b: Any) -> dict[_Deviation, Any]:
    return {key: a * x.slopes.get(key, 0) + b * y.slopes.get(key, 0) for key in x.slopes | y.slopes}


def _plus(x: Values, y: Values, sign: int = 1) -> Values:
    # With the operands' own allowances, the first part makes 2 u × (terms − 1) × bulk for the whole sum.
    slip = 2 * ROUNDING * (x.terms * y.bulk + y.terms * x.bulk)
    slip = slip + ELEMENTWISE * (x.magnitude + y.magnitude) + UNDERFLOW
    low, high = (x.low + y.low, x.high + y.high) if sign > 0 else (x.low - y.high, x.high - y.low)
    loose = x.loose + y.loose + slip
    result = Values(x.middle + sign * y.middle, _mixed(x, 1, y, sign), loose, low - slip, high + slip)
    return result.as_sum(x.terms + y.terms, x.bulk + y.bulk)


def _times(x: Values, y: Values) -> Values:
    slip = ELEMENTWISE * x.magnitude * y.magnitude + UNDERFLOW
    ends = np.array([x.low * y.low, x.low * y.high, x.high * y.low, x.high * y.high])
    loose = x.loose * abs(y.middle) + y.loose * abs(x.middle) + x.reach * y.reach + slip
    slopes = _mixed(x, y.middle, y, x.middle)
    return Values(x.middle * y.middle, slopes, loose, ends.min(axis=0) - slip, ends.max(axis=0) + slip)


@dataclass(frozen=True)
class Curve:
    """A function whose value and derivative are monotonic on each side of 0."""

    function: Callable[[Any], Any]
    derivative: Callable[[Any], Any]
    turn: Callable[[Any], Any]
    """The derivative passes a given slope only here, or at minus this."""
    absolute: float
    relative: float = 0.0
    """The computed function errs by less than half of absolute + relative × |function|."""

    def __call__(self, x: Values) -> Values:
        marks = np.array([x.low, x.high, np.clip(0, x.low, x.high)])
        heights, steepness = self.function(marks), self.derivative(marks)
        chord = (heights[1] - heights[0]) / (x.high - x.low + 1e-300)
        slope = np.clip(chord, steepness.min(axis=0), steepness.max(axis=0))
        turns = np.clip(np.multiply.outer([-1, 1], self.turn(slope)), x.low, x.high)
        gaps = np.concatenate([heights - slope * marks, self.function(turns) - slope * turns])
        least, most = gaps.min(axis=0), gaps.max(axis=0)
        gap, loose = (most - least) / 2, x.loose + ELEMENTWISE * x.magnitude
        # The gap at the point of [low, high] nearest to x without its loose part is the same in every use, so
        # it can cancel. That costs `extra`, and the gap at x itself costs nothing. Any blend of them holds.
        extra = (abs(steepness).max(axis=0) - abs(slope)) * loose
        share = np.clip(1 - extra / (gap + 1e-300), 0, 1)
        slopes = {key: slope * value for key, value in x.slopes.items()} | {_Deviation(share * gap): 1}
        error = self.absolute + self.relative * abs(heights).max(axis=0)
        loose = abs(slope) * loose + share * extra + (1 - share) * gap + error
        low, high = heights.min(axis=0) - error, heights.max(axis=0) + error
        return Values(slope * x.middle + (most + least) / 2, slopes, loose, low, high)


def _logistic(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


CURVES = {
    "tanh": Curve(np.tanh, lambda x: np.cosh(x) ** -2, lambda slope: np.arccosh(slope**-0.5), FUNCTION_ERROR),
    "sigmoid": Curve(
        _logistic,
        lambda x: np.cosh(x / 2) ** -2 / 4,
        lambda slope: 2 * np.arccosh((4 * slope) ** -0.5),
        FUNCTION_ERROR / 2,
    ),
    "relu": Curve(lambda x: np.maximum(x, 0), lambda x: 1.0 * (x > 0), np.zeros_like, UNDERFLOW),
    "abs": Curve(np.abs, np.sign, np.zeros_like, UNDERFLOW),
    "softplus": Curve(
        lambda x: np.logaddexp(0, x),
        _logistic,
        lambda slope: np.log(slope) - np.log1p(-slope),
        FUNCTION_ERROR,
        FUNCTION_ERROR,
    ),
    "exp": Curve(np.exp, np.exp, np.log, UNDERFLOW, FUNCTION_ERROR),
    "log": Curve(np.log, np.reciprocal, np.reciprocal, FUNCTION_ERROR, FUNCTION_ERROR),
    "sqrt": Curve(np.sqrt, lambda x: 0.5 / np.sqrt(x), lambda slope: 0.25 / slope**2, 0, ELEMENTWISE),
}
_RECIPROCAL = Curve(np.reciprocal, lambda x: -(x**-2), lambda slope: (-slope) ** -0.5, 0, ELEMENTWISE)


def _divide(x: Values, y: Values) -> Values:
    require((y.low >= TINY) | (y.high <= -TINY), "a divisor may be 0.")
    return _times(x, _RECIPROCAL(y))


def _maximum(x: Values, y: Values) -> Values:
    larger = _plus(y, CURVES["relu"](_plus(x, y, -1)))
    low, high = np.maximum(x.low, y.low) - UNDERFLOW, np.maximum(x.high, y.high) + UNDERFLOW
    return Values(larger.middle, larger.slopes, larger.loose, low, high)


def _select(one: Values, other: Values, yes: Values, no: Values) -> Values:
    above, below = one.low > other.high + UNDERFLOW, one.high <= other.low
    either = interval(np.minimum(yes.low, no.low), np.maximum(yes.high, no.high))
    middle, loose, low, high = (
        np.where(above, getattr(yes, name), np.where(below, getattr(no, name), getattr(either, name)))
        for name in ("middle", "loose", "low", "high")
    )
    loose = loose + 2.0**-48 * (yes.magnitude + no.magnitude) + UNDERFLOW
    return Values(middle, _mixed(yes, above, no, below), loose, low - UNDERFLOW, high + UNDERFLOW)


_RULES: dict[str, Callable[..., Values]] = {
    **CURVES,
    "add": _plus,
    "subtract": lambda x, y: _plus(x, y, -1),
    "multiply": _times,
    "divide": _divide,
    "maximum": _maximum,
    "select": _select,
}


def _index(access: Access, shape: Shape) -> Any:
    index = np.array([access.offset])
    for size, stride in zip(shape, access.strides, strict=True):
        index = np.add.outer(index, stride * np.arange(size)).ravel()
    return index


def _spanned(x: Values, rows: Any, count: int) -> Any:
    """The first `count` generators of some rows."""
    _require_room(len(rows), count, x.middle.shape[1])
    result = np.zeros((len(rows), count, x.middle.shape[1]))
    for key, slope in x.linked.items():
        chosen = key.generators[key.sources[rows]]
        chosen *= np.broadcast_to(slope, x.middle.shape)[rows, None]
        result[:, : chosen.shape[1]] += chosen
    return result


class Arithmetic:
    """The `apply` of `evaluate`. `count` is the number of unknowns ε so far, to which products add.

    `input_terms` is as in `Coverage`.
    """

    def __init__(self, count: int = 0, input_terms: int = 0) -> None:
        self.count, self.input_terms = count, input_terms

    def __call__(self, term: Term, *args: Values) -> Values:
        if term.op in ("number", "constant"):
            return Values(np.broadcast_to(np.float64(term.data), term.shape).reshape(1, -1), {}, 0)
        if term.op == "view":
            return args[0].items(_index(term.data, term.shape))
        if term.op == "place":
            return self._place(term, args)
        if term.op == "linear":
            return self._linear(term, *args)
        if term.op in ("log", "sqrt"):
            require(args[0].low >= TINY, f"the argument of {term.op} may be 0 or less.")
        require(term.op in _RULES, f"the checker has no bound for {term.op}.")
        return _RULES[term.op](*args)

    def generators(self, parts: Sequence[Values], rows: Any) -> Any:
        """[row, k, item] for parts end to end: the unknowns so far, then a new one for each item's rest."""
        rest = np.hstack([part.rest[rows] for part in parts])
        items = np.arange(rest.shape[1])
        _require_room(len(rows), count := self.count + len(items), len(items))
        first, *others = (_spanned(part, rows, count) for part in parts)
        result = np.concatenate([first, *others], axis=2) if others else first
        result[:, self.count + items, items] = rest
        return result

    def _place(self, term: Term, pieces: Sequence[Values]) -> Values:
        indices = [_index(access, arg.shape) for access, arg in zip(term.data, term.args, strict=True)]
        rows = np.arange(max(len(piece.middle) for piece in pieces))

        def total(array_of: Callable[[Values], Any], *lead: int) -> Any:
            result = np.zeros((len(rows), *lead, term.size))
            for piece, index in zip(pieces, indices, strict=True):
                np.add.at(result.T, index, array_of(piece).T)
            return result

        terms, bulk = int(np.bincount(np.concatenate(indices)).max()), total(lambda x: x.magnitude)
        slip, slopes = 2 * terms * ROUNDING * bulk + UNDERFLOW, {}
        if any(piece.linked for piece in pieces):
            _require_room(len(rows), self.count, term.size)
            slopes = _spanning(total(lambda x: _spanned(x, rows, self.count), self.count))
        low, high = total(lambda x: x.low) - slip, total(lambda x: x.high) + slip
        result = Values(total(lambda x: x.middle), slopes, total(lambda x: x.rest) + slip, low, high)
        return result.as_sum(terms + 1, bulk)

    def _linear(self, term: Term, matrix: Values, x: Values) -> Values:
        shape, rows = term.args[0].shape, np.arange(len(x.middle))

        def product(array: Any, weights: Any = matrix.middle) -> Any:
            return (array.reshape(-1, shape[1]) @ weights.reshape(shape).T).reshape(*array.shape[:-1], -1)

        # All terms but one of a product with the input are 0.
        terms = 1 + self.input_terms if term.args[1].op == "input" else shape[1]
        bulk = product(x.magnitude, matrix.magnitude)
        slip = 2 * terms * ROUNDING * bulk + UNDERFLOW
        if np.any(matrix.reach):
            slip += product(x.magnitude, matrix.reach)
        middle, reach = _centred(x.low, x.high)
        middle, reach = product(middle), product(reach, matrix.magnitude) + slip
        if not x.linked:
            return Values(middle, {}, reach).as_sum(terms + 1, bulk)
        _require_room(len(rows), self.count + term.args[1].size, term.size)
        if x.diagonal and term.ndim == 1:  # That spares the matrix product.
            moved = np.zeros((len(rows), self.count, term.size))
            np.multiply(x.reach[..., None], matrix.middle.reshape(shape).T, out=moved[:, x.diagonal])
        elif x.generators is not None:
            moved = product(x.generators)
        else:  # The operand is one array, so its rest is the same in each of the sums.
            moved = product(self.generators([x], rows))
            self.count = moved.shape[1]
        result = Values(product(x.middle), _spanning(moved), slip, middle - reach, middle + reach)
        return result.as_sum(terms + 1, bulk)
