"""Affine arithmetic, which runs any cell's own equations on whole sets of states."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from chaomata.compiler.functions import tanh

# Each is twice the checker's allowance, so that its enclosures fit inside those made here.
OPERATION_ERROR = 2.0**-20
TANH_ERROR = 2.0**-17


@dataclass(eq=False)
class Form:
    """Arrays of values centre + Σ terms[k] ε_k ± error, with each |ε_k| ≤ 1, that also lie in [low, high]."""

    centre: Any
    error: Any = 0.0
    terms: dict[Hashable, Any] = field(default_factory=dict)
    low: Any = -np.inf
    high: Any = np.inf

    def __post_init__(self) -> None:
        self.radius = sum(map(abs, self.terms.values()), self.error)
        self.size = abs(self.centre) + self.radius
        self.low = np.maximum(self.low, self.centre - self.radius)
        self.high = np.minimum(self.high, self.centre + self.radius)

    def scaled_terms(self, factor: Any) -> dict[Hashable, Any]:
        return {key: factor * term for key, term in self.terms.items()}

    def __add__(self, other: Form | float) -> Form:
        other = other if isinstance(other, Form) else Form(other)
        rounding = OPERATION_ERROR * (self.size + other.size)
        return Form(
            self.centre + other.centre,
            self.error + other.error + rounding,
            _summed(self.terms, other.terms),
            self.low + other.low - rounding,
            self.high + other.high + rounding,
        )

    def __sub__(self, other: Form) -> Form:
        return self + Form(-other.centre, other.error, other.scaled_terms(-1), -other.high, -other.low)

    def __mul__(self, other: Form | float) -> Form:
        other = other if isinstance(other, Form) else Form(other)
        rounding = OPERATION_ERROR * self.size * other.size
        corners = [mine * its for mine in (self.low, self.high) for its in (other.low, other.high)]
        error = abs(self.centre) * other.error + abs(other.centre) * self.error + self.radius * other.radius
        return Form(
            self.centre * other.centre,
            error + rounding,
            _summed(self.scaled_terms(other.centre), other.scaled_terms(self.centre)),
            np.min(corners, axis=0) - rounding,
            np.max(corners, axis=0) + rounding,
        )

    __rmul__ = __mul__

    def __lt__(self, bound: float) -> _Below:
        return _Below(self, bound)

    def along_line(self, slope: Any, least: Any, most: Any, low: Any, high: Any) -> Form:
        """f(x), given that least ≤ f(x) − slope · x ≤ most and low ≤ f(x) ≤ high.

        The gap gets a term of its own, so that it cancels where a cell uses the result twice.
        """
        terms = self.scaled_terms(slope) | {object(): (most - least) / 2}
        error = slope * (self.error + OPERATION_ERROR * self.size)
        return Form(slope * self.centre + (least + most) / 2, error, terms, low, high)


def _summed(first: dict[Hashable, Any], second: dict[Hashable, Any]) -> dict[Hashable, Any]:
    return first | {key: first[key] + term if key in first else term for key, term in second.items()}


def _chord(x: Form, low: Any, high: Any) -> Any:
    return np.clip((high - low) / np.maximum(x.high - x.low, 1e-30), 1e-30, 1)


@tanh.register
def _(x: Form) -> Form:
    low, high = np.tanh(x.low), np.tanh(x.high)
    slope = _chord(x, low, high)
    turn = np.arccosh(1 / np.sqrt(slope))  # where tanh is as steep as the chord
    dip, peak = (np.minimum(np.maximum(point, x.low), x.high) for point in (-turn, turn))
    ends = low - slope * x.low
    least = np.minimum(ends, np.tanh(dip) - slope * dip) - TANH_ERROR
    most = np.maximum(ends, np.tanh(peak) - slope * peak) + TANH_ERROR
    return x.along_line(slope, least, most, low - TANH_ERROR, high + TANH_ERROR)


class _Below(NamedTuple):
    """The condition of a rectifier, where(x < bound, bound, x), which is the only choice that cells make."""

    x: Form
    bound: float

    def choose(self, yes: float, no: Form) -> Form:
        x, bound = self
        assert yes == bound and no is x
        low, high = np.maximum(x.low, bound), np.maximum(x.high, bound)
        slope, corner = _chord(x, low, high), np.minimum(low, x.high)
        return x.along_line(slope, low - slope * corner, low - slope * x.low, low, high)
