"""Optimiser steps, with PyTorch's equations. Each leaves the gradient at zero for the next batch."""

from typing import NamedTuple

import numpy as np

from chaomata.arrays import Floats
from chaomata.compiler.jit import inner

SGD, ADAM, ADAMW, MUON = range(4)
OPTIMIZERS = {"sgd": SGD, "adam": ADAM, "adamw": ADAMW, "muon": MUON}


class Optimizer(NamedTuple):
    kind: int
    momentum: float
    """SGD's momentum, or Adam's β₁."""
    beta2: float
    epsilon: float
    weight_decay: float
    clip: float
    """The largest norm of the whole gradient; 0 for no limit."""
    muon_momentum: float
    muon_steps: int


@inner
def squared_norm(values: Floats) -> float:
    total = 0.0
    for item in range(len(values)):
        total += float(np.float64(values[item]) ** 2)
    return total


@inner
def sgd(
    optimizer: Optimizer, rate: float, scale: float, weights: Floats, gradient: Floats, velocity: Floats
) -> None:
    """v ← μ v + scale · g + λ w, then w ← w − rate · v"""
    step, factor = np.float32(rate), np.float32(scale)
    momentum, decay = np.float32(optimizer.momentum), np.float32(optimizer.weight_decay)
    for item in range(len(weights)):
        change = factor * gradient[item] + decay * weights[item]
        if momentum != 0:
            change += momentum * velocity[item]
            velocity[item] = change
        weights[item] -= step * change
        gradient[item] = 0


@inner
def adam(
    optimizer: Optimizer,
    rate: float,
    scale: float,
    updates: int,
    weights: Floats,
    gradient: Floats,
    mean: Floats,
    square: Floats,
) -> None:
    """w ← w − rate · m̂ / (√v̂ + ε). Adam adds λ w to the gradient; AdamW shrinks w by rate · λ instead."""
    decoupled = optimizer.kind != ADAM
    shrink = np.float32(1 - rate * optimizer.weight_decay if decoupled else 1)
    factor, decay = np.float32(scale), np.float32(0 if decoupled else optimizer.weight_decay)
    step = np.float32(rate / (1 - optimizer.momentum**updates))
    unbias = np.float32(1 / (1 - optimizer.beta2**updates))
    mean_rate, square_rate = np.float32(1 - optimizer.momentum), np.float32(1 - optimizer.beta2)
    for item in range(len(weights)):
        slope = factor * gradient[item] + decay * weights[item]
        first = mean[item] + mean_rate * (slope - mean[item])
        second = square[item] + square_rate * (slope * slope - square[item])
        mean[item], square[item], gradient[item] = first, second, 0
        weights[item] = shrink * weights[item] - step * first / (
            np.sqrt(second * unbias) + np.float32(optimizer.epsilon)
        )


@inner
def muon_direction(optimizer: Optimizer, scale: float, gradient: Floats, mean: Floats) -> None:
    """Replace the gradient with Nesterov's mix of it and its running mean, scaled to a norm of 1."""
    factor, momentum = np.float32(scale), np.float32(optimizer.muon_momentum)
    for item in range(len(gradient)):
        slope = factor * gradient[item]
        mean[item] = slope + momentum * (mean[item] - slope)
        gradient[item] = slope + momentum * (mean[item] - slope)
    factor = np.float32(1 / max(np.sqrt(squared_norm(gradient)), 1e-7))
    for item in range(len(gradient)):
        gradient[item] *= factor


@inner
def muon(optimizer: Optimizer, rate: float, scale: float, weights: Floats, direction: Floats) -> None:
    """w ← (1 − rate · λ) w − rate · scale · the orthogonalised direction"""
    shrink, step = np.float32(1 - rate * optimizer.weight_decay), np.float32(rate * scale)
    for item in range(len(weights)):
        weights[item] = shrink * weights[item] - step * direction[item]
        direction[item] = 0
