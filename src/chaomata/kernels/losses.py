"""Losses on one vector of outputs. Each replaces the outputs with its gradient, and returns its value."""

import math

import numpy as np

from chaomata.kernels.jit import inner
from chaomata.kernels.layout import Floats

SQUARED, CROSS_ENTROPY = range(2)
LOSSES = {"squared": SQUARED, "cross_entropy": CROSS_ENTROPY}


@inner
def is_correct(outputs: Floats, label: int, by_sign: bool) -> bool:
    """Whether the label's output is the first largest or, `by_sign`, the only positive one."""
    own = outputs[label]
    rivals = 0
    for output in range(len(outputs)):
        if by_sign:
            rivals += not outputs[output] < 0
        else:
            rivals += (outputs[output] > own) | ((outputs[output] == own) & (output <= label))
    return rivals == 1 and (own > 0 or not by_sign)


@inner
def squared(outputs: Floats, label: int, target: float, weight: float) -> float:
    """½ Σ (tanh y − t)², where t is +target for the label and −target elsewhere."""
    loss = np.float32(0)
    for output in range(len(outputs)):
        value = np.tanh(outputs[output])
        miss = value - np.float32(target if output == label else -target)
        loss += miss * miss
        outputs[output] = np.float32(weight) * miss * (np.float32(1) - value * value)
    return 0.5 * float(loss)


@inner
def _exp(x: np.float32) -> np.float32:
    """exp x for x ≤ 0, to about 1e-7, in a form that the compiler vectorises; libm's is a scalar call."""
    x = np.float32(-80) if x < np.float32(-80) else x
    whole = np.rint(x * np.float32(1 / math.log(2)))
    rest = x - whole * np.float32(math.log(2))
    series = np.float32(1)
    for power in range(7, 0, -1):
        series = series * rest * np.float32(1 / power) + np.float32(1)
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@inner
def cross_entropy(outputs: Floats, label: int, weight: float) -> float:
    """−log softmax(y)[label]"""
    largest = outputs[0]
    for output in range(len(outputs)):
        largest = outputs[output] if outputs[output] > largest else largest
    own, total = outputs[label] - largest, np.float32(0)
    for output in range(len(outputs)):
        outputs[output] = _exp(outputs[output] - largest)
        total += outputs[output]
    share = np.float32(weight) / total
    for output in range(len(outputs)):
        outputs[output] *= share
    outputs[label] -= np.float32(weight)
    return float(np.log(total) - own)
