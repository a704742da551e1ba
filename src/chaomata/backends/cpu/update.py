"""One update of the weights, from the gradient of a whole batch."""

import numpy as np

from chaomata.backends.cpu.optimizers import SGD, adam, sgd, squared_norm
from chaomata.backends.cpu.plan import FEEDBACK, INPUT, READOUT_BIAS, Memory, Passes, Plan
from chaomata.compiler.jit import inner
from chaomata.compiler.routines import call


@inner
def _keep_diagonal(plan: Plan, memory: Memory) -> None:
    stride = plan.blocks[FEEDBACK, 1] // plan.hidden_size
    for source in range(plan.hidden_size):
        for gate_start in range(0, stride, plan.width):
            for unit in range(min(plan.width, stride - gate_start)):
                if unit != source:
                    memory.gradient[source * stride + gate_start + unit] = 0


@inner
def _apply_signed_code(plan: Plan, memory: Memory, n_symbols: int) -> None:
    """Descend as if the inputs were ±1 in place of one-hot.

    The stored rows are C W for the code C = 2I − J, so their gradient gains the factor C Cᵀ = 4I + (n − 4) J.
    """
    start, stop = plan.blocks[INPUT, 0], plan.blocks[INPUT, 1]
    stride = (stop - start) // n_symbols
    for column in range(start, start + stride):
        total = np.float32(0)
        for item in range(column, stop, stride):
            total += memory.gradient[item]
        for item in range(column, stop, stride):
            memory.gradient[item] = 4 * memory.gradient[item] + (n_symbols - 4) * total


@inner
def update(plan: Plan, passes: Passes, memory: Memory, n_symbols: int, pace: float) -> None:
    """Take one optimiser step at `pace` times the learning rates. A parameter whose rate is 0 is frozen."""
    optimizer = plan.optimizer
    memory.progress[0].updates += 1
    if plan.diagonal_only:
        _keep_diagonal(plan, memory)
    if plan.signed_input:
        _apply_signed_code(plan, memory, n_symbols)
    scale = 1.0
    if optimizer.clip > 0:
        total = 0.0
        for block in range(len(plan.rates)):
            if plan.rates[block] > 0:
                total += squared_norm(memory.gradient[plan.blocks[block, 0] : plan.blocks[block, 1]])
        scale = min(1.0, optimizer.clip / (np.sqrt(total) + 1e-6))
    for block in range(READOUT_BIAS if plan.direct else 0, len(plan.rates)):
        if plan.rates[block] > 0:
            rate, part = pace * plan.rates[block], slice(plan.blocks[block, 0], plan.blocks[block, 1])
            weights, gradient, mean = memory.weights[part], memory.gradient[part], memory.mean[part]
            if optimizer.kind == SGD:
                sgd(optimizer, rate, scale, weights, gradient, mean)
            else:
                adam(
                    optimizer,
                    rate,
                    scale,
                    memory.progress[0].updates,
                    weights,
                    gradient,
                    mean,
                    memory.square[part],
                )
    for item in range(len(memory.adjustment)):
        memory.weights[item] += memory.adjustment[item]
        memory.adjustment[item] = 0
    call(passes.reflect, memory.weights, memory.mirror)
