"""Sensitivity adjustment learning (Shibata, Ejima, Tokumaru and Matsuki, arXiv 2012.13134), for tanh cells.

A unit with output o = tanh u and feedback weights w has the sensitivity s = (1 − o²) ‖w‖. At each step where
the running mean of s is under 1, it climbs ∂s/∂w = (1 − o²) (w / ‖w‖ − 2 o ‖w‖ h), where h is the previous
hidden state, and ∂s/∂b = −2 o (1 − o²) ‖w‖.
"""

import numpy as np

from chaomata.backends.cpu.plan import STOP, Memory, Passes, Plan
from chaomata.compiler.jit import inner
from chaomata.compiler.routines import call


@inner
def add_adjustment(plan: Plan, passes: Passes, memory: Memory, steps: int, count: int, weight: float) -> None:
    """Add the climb of the group that has just run to `adjustment`. It uses `deltas` as scratch."""
    size, rows = len(memory.sensitivity), memory.symbols.shape[1]
    stride = plan.blocks[0, STOP] // size
    rate, forgetting = np.float32(plan.sensitivity_rate * weight), np.float32(1 - plan.sensitivity_memory)
    norms, slopes, bends = memory.unit_sums[0], memory.unit_sums[1], memory.unit_sums[2]
    for unit in range(size):
        norms[unit] = slopes[unit] = bends[unit] = 0
    for source in range(size):
        for unit in range(size):
            norms[unit] += memory.weights[source * stride + unit] ** 2
    for unit in range(size):
        norms[unit] = max(np.sqrt(norms[unit]), np.float32(1e-30))
    for row in range(rows):
        for step in range(steps):
            active = np.float32(row < count and memory.symbols[step, row] >= 0)
            for unit in range(size):
                output = memory.states[step + 1, row, unit]
                slope = np.float32(1) - output * output
                memory.sensitivity[unit] += (
                    active * forgetting * (slope * norms[unit] - memory.sensitivity[unit])
                )
                slope *= active * np.float32(memory.sensitivity[unit] < 1)
                bend = np.float32(-2) * output * slope * norms[unit]
                slopes[unit] += slope
                bends[unit] += bend
                memory.deltas[step, row, unit] = bend
    states, saved, deltas = memory.states, memory.saved, memory.deltas
    call(passes.step_gradient, memory.adjustment, plan.factors, rate, states, saved, deltas, steps * rows)
    for source in range(size):
        for unit in range(size):
            item = source * stride + unit
            memory.adjustment[item] += rate * slopes[unit] * (memory.weights[item] / norms[unit])
    if plan.sensitivity_bias >= 0:
        for unit in range(size):
            memory.adjustment[plan.sensitivity_bias + unit] += rate * bends[unit]
