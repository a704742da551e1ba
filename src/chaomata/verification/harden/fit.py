"""The weights nearest to a network's own that take every code to the next with a margin."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from chaomata.arrays import Doubles
from chaomata.models.network import Network
from chaomata.verification.harden.codes import TOLERANCE, Codes

ITERATIONS = 300
PENALTY = 1.0


class Fit(NamedTuple):
    network: Network
    shortfall: Doubles
    """[transition, unit or output]: how far the feedback and the outputs miss their bounds, in margins."""

    @property
    def succeeded(self) -> bool:
        return bool(abs(self.shortfall).max(initial=0) <= TOLERANCE)


def nearest(
    inputs: Doubles, weights: Doubles, low: Doubles, high: Doubles, tolerance: float
) -> tuple[Doubles, Doubles]:
    """Minimise |w − weights|² subject to low ≤ inputs @ w ≤ high, for every column at once, by ADMM.

    Returns w and what it lacks of the bounds, which stays large in a column that has no solution.
    """
    gram = inputs.T @ inputs + np.eye(inputs.shape[1]) / PENALTY
    solver = scipy.linalg.solve(gram, inputs.T, assume_a="pos")
    base = inputs @ weights
    low, high = low - base, high - base
    values, dual = np.zeros((2, *base.shape))
    for _ in range(ITERATIONS):
        goal = np.clip(values + dual, low, high)
        dual += values - goal
        change = solver @ (goal - dual)
        values = inputs @ change
        if abs(values - goal).max() <= tolerance:
            break
    return weights + change, np.clip(values, low, high) - values


def fit(network: Network, codes: Codes, margin: float) -> Fit:
    """From each code, give every pre-activation its next sign, and the label a lead, by `margin`."""
    units, old = len(codes.own), network.hidden_size
    own = np.flatnonzero(codes.own)
    # Row 0 is the start, where h = 0. The last input is the bias, and the outputs follow the units.
    inputs = np.pad(np.pad(codes.signs, ((1, 0), (0, 0))), ((0, 0), (0, 1)), constant_values=1)
    weights = np.zeros((units + 1, units + len(network.outputs)))
    weights[np.ix_(own, own)] = network.feedback_weights.T[np.ix_(own, own)]
    weights[-1, own] = network.feedback_bias[own]
    weights[own, units:], weights[-1, units:] = network.readout_weights.T[own], network.readout_bias

    drive, least, most = codes.requirements(margin)
    states = np.append(codes.table.start, codes.targets)
    low, high = (
        np.pad(bound[states], ((0, 0), (0, len(network.outputs))), constant_values=free)
        for bound, free in ((least, -np.inf), (most, np.inf))
    )
    outputs = inputs[1:] @ weights[:, units:]
    is_label = codes.labels[:, None] == np.arange(len(network.outputs))
    between = (outputs[is_label] + np.where(is_label, outputs.min(initial=0), outputs).max(axis=1))[
        :, None
    ] / 2
    low[1:, units:] = np.where(is_label, between + margin / 2, -np.inf)
    high[1:, units:] = np.where(is_label, np.inf, between - margin / 2)
    weights, shortfall = nearest(inputs, weights, low, high, TOLERANCE * margin / 2)

    input_weights, input_bias = np.zeros((units, len(network.symbols))), np.zeros(units)
    input_weights[:old], input_bias[:old] = network.input_weights, network.input_bias
    input_weights[:, codes.columns] = (drive - input_bias).T
    fitted: dict[str, Any] = {
        "input_weights": input_weights,
        "input_bias": input_bias,
        "feedback_weights": weights[:-1, :units].T,
        "feedback_bias": weights[-1, :units],
        "readout_weights": weights[:-1, units:].T,
        "readout_bias": weights[-1, units:],
    }
    return Fit(replace(network, **fitted, hardened=True), shortfall[1:] / margin)
