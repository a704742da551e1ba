"""Elementwise functions. Those that cells are made of take a `Vector` or a NumPy array."""

import math
from collections.abc import Sequence
from functools import reduce, singledispatch
from typing import Any

import numpy as np

from chaomata.compiler.vectors import Vector

Values = Sequence[Any]

# tanh x ≈ x P(x²) / Q(x²), highest power first: a minimax fit of the relative error up to the clamp, where
# float32 rounds the ratio to 1. P(0) = Q(0) = 1 makes the slope at 0, which sets where chaos begins, exact.
TANH_NUMERATOR = (1.4146659e-08, 2.1171556e-05, 0.00352952676, 0.134095564, 1.0)
TANH_DENOMINATOR = (8.09772757e-07, 0.000334128214, 0.0260059424, 0.467428833, 1.0)
TANH_CLAMP = 8.5

FRACTION_BITS, EXPONENT_BIAS = 23, 127
# Adding this to a small float32 rounds it to a whole number k, and leaves k + 127 in the lowest bits.
ROUNDER = 1.5 * 2**FRACTION_BITS + EXPONENT_BIAS


def _polynomial(coefficients: Sequence[Any], x: Vector) -> Vector:
    return reduce(lambda total, coefficient: total * x + coefficient, coefficients)


@singledispatch
def tanh(x: Any) -> Any:
    return np.tanh(x)


@tanh.register
def _(x: Vector) -> Vector:
    # Comparisons with NaN are false, so NaN passes the clamp and divergence is seen.
    x = (x > TANH_CLAMP).choose(TANH_CLAMP, x)
    x = (x < -TANH_CLAMP).choose(-TANH_CLAMP, x)
    square = x * x
    return x * _polynomial(TANH_NUMERATOR, square) / _polynomial(TANH_DENOMINATOR, square)


def sigmoid(x: Any) -> Any:
    return 0.5 * tanh(0.5 * x) + 0.5


def where(condition: Any, yes: Any, no: Any) -> Any:
    return np.where(condition, yes, no) if isinstance(condition, np.ndarray) else condition.choose(yes, no)


def maximum(one: Vector, other: Vector) -> Vector:
    return (one > other).choose(one, other)


def exp(x: Vector) -> Vector:
    """2^k exp(x − k ln 2) for x ≤ 0, by Taylor's series."""
    x = (x < -80).choose(-80, x)
    rounded = x * (1 / math.log(2)) + ROUNDER
    series = [1 / math.factorial(power) for power in range(6, -1, -1)]
    return _polynomial(series, x - (rounded - ROUNDER) * math.log(2)) * rounded.shifted(FRACTION_BITS)


def log(x: Vector) -> Vector:
    """k ln 2 + 2 artanh((m − 1) / (m + 1)) for x = 2^k m ≥ 1, by Taylor's series."""
    power = x.shifted(-FRACTION_BITS) - EXPONENT_BIAS
    fraction = x * (ROUNDER - power).shifted(FRACTION_BITS)
    ratio = (fraction - 1) / (fraction + 1)
    return power * math.log(2) + ratio * _polynomial([2 / odd for odd in range(11, 0, -2)], ratio * ratio)
