"""Affine arithmetic, which does a graph's elementwise operations on whole sets of states."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from chaomata.graph.values import FUNCTIONS

# Each is twice the checker's allowance, so that its enclosures fit inside those made here.
SUMMAND_ERROR = 2.0**-22
OPERATION_ERROR = 2.0**-20
FUNCTION_ERROR = 2.0**-17
FLOOR = 2.0**-39  # for underflow
NEAREST_ZERO = 2.0**-29


class Unbounded(Exception):
    """Its text says why a term has no enclosure."""


@dataclass(eq=False)
class Unknown:
    """From −1 to 1 for each item.

    With `generators` [source, k, ...], a row's is ε @ those of its source ÷ their `radius`.
    """

    generators: Any = None
    radius: Any = None
    sources: Any = None


@dataclass(eq=False)
class Form:
    """Values [row, ...] centre + Σ terms[k] · k ± error, which also lie in [low, high].

    A sum has `count` summands, whose sizes add up to `bulk`.
    """

    centre: Any
    error: Any = 0.0
    terms: dict[Unknown, Any] = field(default_factory=dict)
    low: Any = None
    high: Any = None
    count: int = 1
    bulk: Any = None
    generators: Any = None
    """Given if it is exactly the zonotope with these."""

    def __post_init__(self) -> None:
        self.radius = sum(map(abs, self.terms.values()), self.error)
        self.size = abs(self.centre) + self.radius
        low, high = self.centre - self.radius, self.centre + self.radius
        self.low = low if self.low is None else np.maximum(self.low, low)
        self.high = high if self.high is None else np.minimum(self.high, high)
        self.bulk = self.size if self.bulk is None else self.bulk

    @classmethod
    def between(cls, low: Any, high: Any, **more: Any) -> Form:
        return cls((high + low) / 2, 0.0, {Unknown(): (high - low) / 2}, **more)

    def unlinked(self) -> Form:
        return replace(self, error=self.radius, terms={})

    def mapped(self, pick: Callable[[Any], Any], follow: Callable[[Unknown], Unknown]) -> Form:
        """With `pick` done to every array, and `follow` to every unknown that has generators."""
        terms = {
            Unknown() if key.generators is None else follow(key): pick(term)
            for key, term in self.terms.items()
        }
        error = pick(self.error) if np.ndim(self.error) else self.error
        return Form(
            pick(self.centre), error, terms, pick(self.low), pick(self.high), self.count, pick(self.bulk)
        )

    def rows(self, rows: Any) -> Form:
        return self.mapped(
            lambda array: array[rows], lambda key: Unknown(key.generators, key.radius, key.sources[rows])
        )

    def scaled_terms(self, factor: Any) -> dict[Unknown, Any]:
        return {key: factor * term for key, term in self.terms.items()}

    def __add__(self, other: Form) -> Form:
        rounding = SUMMAND_ERROR * (self.count * other.bulk + other.count * self.bulk)
        rounding += OPERATION_ERROR * (self.size + other.size) + FLOOR
        return Form(
            self.centre + other.centre,
            self.error + other.error + rounding,
            _summed(self.terms, other.terms),
            self.low + other.low - rounding,
            self.high + other.high + rounding,
            self.count + other.count,
            self.bulk + other.bulk,
        )

    def __sub__(self, other: Form) -> Form:
        terms = other.scaled_terms(-1)
        return self + Form(
            -other.centre, other.error, terms, -other.high, -other.low, other.count, other.bulk
        )

    def __mul__(self, other: Form) -> Form:
        rounding = OPERATION_ERROR * self.size * other.size + FLOOR
        corners = [mine * its for mine in (self.low, self.high) for its in (other.low, other.high)]
        error = abs(self.centre) * other.error + abs(other.centre) * self.error + self.radius * other.radius
        return Form(
            self.centre * other.centre,
            error + rounding,
            _summed(self.scaled_terms(other.centre), other.scaled_terms(self.centre)),
            np.min(corners, axis=0) - rounding,
            np.max(corners, axis=0) + rounding,
        )


def _summed(first: dict[Unknown, Any], second: dict[Unknown, Any]) -> dict[Unknown, Any]:
    return first | {key: first[key] + term if key in first else term for key, term in second.items()}


def _along_chord(function: Any, derivative: Any, turn: Any, floor: float, share: float, x: Form) -> Form:
    """function(x) ± (floor + share × its size). The derivative equals a slope only at ± `turn(slope)`.

    The gap from the chord gets an unknown of its own, so that it cancels where a cell uses the result twice.
    The two uses may differ by the error of x, and the more that costs, the less of the gap is so treated.
    """
    points = np.array([x.low, x.high, np.minimum(np.maximum(x.low, 0), x.high)])
    values = function(points)
    low, high = values.min(0), values.max(0)
    rounding = floor + (share and share * np.maximum(high, -low))
    if not x.terms:
        return Form((high + low) / 2, (high - low) / 2 + rounding)
    slopes = derivative(points, values)
    flattest, steepest = slopes.min(0), slopes.max(0)
    slope = np.minimum(np.maximum((values[1] - values[0]) / (x.high - x.low + 1e-300), flattest), steepest)
    gaps = values - slope * points
    if turn:
        where = turn(slope)
        points = np.minimum(np.maximum([where, -where], x.low), x.high)
        gaps = np.concatenate([gaps, function(points) - slope * points])
    least, most = gaps.min(0), gaps.max(0)
    gap, error = (most - least) / 2, x.error + OPERATION_ERROR * x.size
    cost = np.minimum((np.maximum(steepest, -flattest) - abs(slope)) * error, gap)
    error = abs(slope) * error + cost * (2 - cost / (gap + 1e-300)) + rounding
    terms = x.scaled_terms(slope) | {Unknown(): gap - cost}
    return Form(slope * x.centre + (least + most) / 2, error, terms, low - rounding, high + rounding)


def _sigmoid(x: Any) -> Any:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


# The derivative at x, where the value is y; the turn for a slope; the absolute and the relative error.
_CURVES: dict[str, tuple[Any, Any, float, float]] = {
    "tanh": (lambda x, y: 1 - y * y, lambda m: np.arctanh(np.sqrt(1 - m)), FUNCTION_ERROR, 0),
    "sigmoid": (
        lambda x, y: y * (1 - y),
        lambda m: 2 * np.arctanh(np.sqrt(1 - 4 * m)),
        FUNCTION_ERROR / 2,
        0,
    ),
    "relu": (lambda x, y: np.sign(y), None, FLOOR, 0),
    "abs": (lambda x, y: np.sign(x), None, FLOOR, 0),
    "softplus": (lambda x, y: _sigmoid(x), lambda m: np.log(m / (1 - m)), FUNCTION_ERROR, FUNCTION_ERROR),
    "exp": (lambda x, y: y, np.log, FLOOR, FUNCTION_ERROR),
    "log": (lambda x, y: 1 / x, lambda m: 1 / m, FUNCTION_ERROR, FUNCTION_ERROR),
    "sqrt": (lambda x, y: 0.5 / y, lambda m: (2 * m) ** -2, 0, OPERATION_ERROR),
}


def _curve(name: str, x: Form) -> Form:
    if name in ("log", "sqrt") and not x.low.min() > NEAREST_ZERO:
        raise Unbounded(f"the argument of {name} may be 0 or less")
    return _along_chord(_sigmoid if name == "sigmoid" else FUNCTIONS[name], *_CURVES[name], x)


def _divide(x: Form, y: Form) -> Form:
    if not np.maximum(y.low, -y.high).min() > NEAREST_ZERO:
        raise Unbounded("a divisor may be 0")
    return x * _along_chord(np.reciprocal, lambda _, z: -z * z, lambda m: (-m) ** -0.5, 0, OPERATION_ERROR, y)


def _maximum(x: Form, y: Form) -> Form:
    larger = y + _curve("relu", x - y)
    low, high = np.maximum(x.low, y.low) - FLOOR, np.maximum(x.high, y.high) + FLOOR
    return Form(larger.centre, larger.error, larger.terms, low, high)


def _select(one: Form, other: Form, yes: Form, no: Form) -> Form:
    takes_yes, takes_no = one.low > other.high + FLOOR, one.high <= other.low
    low = np.minimum(np.where(takes_no, np.inf, yes.low), np.where(takes_yes, np.inf, no.low)) - FLOOR
    high = np.maximum(np.where(takes_no, -np.inf, yes.high), np.where(takes_yes, -np.inf, no.high)) + FLOOR
    unsure = ~(takes_yes | takes_no)
    centre = takes_yes * yes.centre + takes_no * no.centre + unsure * (high + low) / 2
    error = takes_yes * yes.error + takes_no * no.error + unsure * (high - low) / 2
    terms = _summed(yes.scaled_terms(takes_yes), no.scaled_terms(takes_no))
    return Form(centre, error + FLOOR * (1 + yes.size + no.size), terms, low, high)


RULES: dict[str, Callable[..., Form]] = {
    **{name: partial(_curve, name) for name in _CURVES},
    "add": Form.__add__,
    "subtract": Form.__sub__,
    "multiply": Form.__mul__,
    "divide": _divide,
    "maximum": _maximum,
    "select": _select,
}
