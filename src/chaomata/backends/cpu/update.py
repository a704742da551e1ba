"""One update of the weights, from the gradient of a whole batch."""

import numpy as np

from chaomata.backends.cpu.optimizers import MUON, SGD, adam, muon, muon_direction, sgd, squared_norm
from chaomata.backends.cpu.plan import DIRECT, SIGNED, START, STOP, Memory, Passes, Plan
from chaomata.compiler.jit import inner
from chaomata.compiler.routines import call


@inner
def _apply_signed_code(memory: Memory, start: int, stop: int, n_symbols: int) -> None:
    """Descend as if the inputs were ±1 in place of one-hot.

    The stored rows are C W for the code C = 2I − J, so their gradient gains the factor C Cᵀ = 4I + (n − 4) J.
    """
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
    call(passes.pull, memory.weights, memory.gradient)
    memory.gradient[plan.blocks[-1, STOP] :] = 0
    for item in range(len(memory.mask)):
        memory.gradient[item] *= memory.mask[item]
    for block in range(len(plan.rates)):
        if plan.blocks[block, SIGNED]:
            _apply_signed_code(memory, plan.blocks[block, START], plan.blocks[block, STOP], n_symbols)
    scale = 1.0
    if optimizer.clip > 0:
        total = 0.0
        for block in range(len(plan.rates)):
            if plan.rates[block] > 0:
                total += squared_norm(memory.gradient[plan.blocks[block, START] : plan.blocks[block, STOP]])
        scale = min(1.0, optimizer.clip / (np.sqrt(total) + 1e-6))
    if optimizer.kind == MUON:
        for block in range(len(plan.rates)):
            if plan.muon_scales[block] > 0:
                part = slice(plan.blocks[block, START], plan.blocks[block, STOP])
                muon_direction(optimizer, scale, memory.gradient[part], memory.mean[part])
        call(passes.orthogonalize, memory.gradient, memory.muon, optimizer.muon_steps)
    for block in range(len(plan.rates)):
        if plan.rates[block] > 0 and not plan.blocks[block, DIRECT]:
            rate, part = pace * plan.rates[block], slice(plan.blocks[block, START], plan.blocks[block, STOP])
            weights, gradient, mean = memory.weights[part], memory.gradient[part], memory.mean[part]
            if optimizer.kind == SGD:
                sgd(optimizer, rate, scale, weights, gradient, mean)
            elif plan.muon_scales[block] > 0:
                muon(optimizer, rate, plan.muon_scales[block], weights, gradient)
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
    call(passes.prepare, memory.weights)
