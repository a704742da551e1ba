"""The functions that cells are made of. Each takes a `Vector` or a NumPy array."""

from collections.abc import Sequence
from functools import reduce, singledispatch
from typing import Any

import numpy as np

from chaomata.kernels.vectors import Vector

Values = Sequence[Any]

# tanh x ≈ x P(x²) / Q(x²), highest power first: a minimax fit of the relative error up to the clamp, where
# float32 rounds the ratio to 1. P(0) = Q(0) = 1 makes the slope at 0, which sets where chaos begins, exact.
TANH_NUMERATOR = (1.4146659e-08, 2.1171556e-05, 0.00352952676, 0.134095564, 1.0)
TANH_DENOMINATOR = (8.09772757e-07, 0.000334128214, 0.0260059424, 0.467428833, 1.0)
TANH_CLAMP = 8.5


@singledispatch
def tanh(x: Any) -> Any:
    return np.tanh(x)


@tanh.register
def _(x: Vector) -> Vector:
    # Comparisons with NaN are false, so NaN passes the clamp and divergence is seen.
    x = (x > TANH_CLAMP).choose(TANH_CLAMP, x)
    x = (x < -TANH_CLAMP).choose(-TANH_CLAMP, x)
    square = x * x

    def polynomial(coefficients: tuple[Any, ...]) -> Vector:
        return reduce(lambda total, coefficient: total * square + coefficient, coefficients)

    return x * polynomial(TANH_NUMERATOR) / polynomial(TANH_DENOMINATOR)


def sigmoid(x: Any) -> Any:
    return 0.5 * tanh(0.5 * x) + 0.5


def where(condition: Any, yes: Any, no: Any) -> Any:
    return np.where(condition, yes, no) if isinstance(condition, np.ndarray) else condition.choose(yes, no)
