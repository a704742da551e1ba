"""Lyapunov exponents by repeated QR factorisation.

With Jacobians J_t, the exponents are the growth rates of the singular values of J_T ⋯ J_1. Vectors are
carried along the trajectory and orthonormalised now and then, and λ_i = mean log |R_ii|.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from chaomata.arrays import Doubles, Integers
from chaomata.backends.cpu.tangents import single
from chaomata.backends.numpy import step as double
from chaomata.graph.structure import Structure
from chaomata.resources import single_threaded_blas

BATCHES = 10
DOUBLE_RANGE = 30.0  # an exponent this far below the largest is float64's rounding error


class Exponents(NamedTuple):
    values: Doubles
    errors: Doubles
    """The standard error of the mean over `BATCHES` consecutive stretches."""
    unbounded: bool


def total_steps(steps: int, discard: int) -> int:
    """`discard` steps come before those measured, and as many after for vectors that go backwards."""
    return discard + steps + max(discard, 1)


def batch_of_each(steps: int, discard: int) -> Integers:
    """For each of `total_steps`, its stretch: −1 before those measured, and one past the last after them."""
    used = min(BATCHES, steps)
    lengths = [(steps + batch) // used for batch in range(used)]
    return np.arange(-1, used + 1, dtype=np.int32).repeat([discard, *lengths, max(discard, 1)])


def from_growth(logs: Doubles, batches: Integers, unbounded: bool = False) -> Exponents:
    """From the sums of log |R_ii| [stretch, vector]."""
    lengths = np.bincount(batches + 1)[1:-1]
    logs, used = logs[: len(lengths)], len(lengths)
    values = logs.sum(axis=0) / lengths.sum()
    values[values < values.max() - DOUBLE_RANGE] = -np.inf
    with np.errstate(invalid="ignore"):
        errors = np.sqrt(((logs / lengths[:, None] - values) ** 2).sum(axis=0) / (used * (used - 1)))
    errors[np.isinf(values)] = 0
    order = np.argsort(-values, kind="stable")
    return Exponents(values[order], errors[order], unbounded)


def exponents(
    structure: Structure,
    weights: Mapping[str, Any],
    symbols: Integers | None,
    count: int,
    steps: int,
    discard: int,
    start_range: float,
    random: np.random.Generator,
) -> Exponents:
    """The `count` largest exponents of finite weights, under `total_steps` valid `symbols` or no input."""
    size, network = structure.wiring.size, (structure, weights, symbols is None)
    if symbols is None:
        symbols = np.zeros(total_steps(steps, discard), np.int32)
    start, vectors = random.uniform(-start_range, start_range, size), random.normal(size=(count, size))
    if not discard:  # Otherwise the first discarded step makes them orthonormal.
        with single_threaded_blas():
            vectors = np.linalg.qr(vectors.T)[0].T
    batches = batch_of_each(steps, discard)
    attempt = partial(
        single.log_growth, *network, start, vectors, symbols[: discard + steps], batches[: discard + steps]
    )
    found = attempt() or attempt(longest=1)
    if found is None:
        step = double.Step(*network)
        with single_threaded_blas():
            found = double.log_growth(step, start, vectors, symbols, batches), step.unbounded
    return from_growth(found[0], batches, found[1])
