"""The growth of volumes along a trajectory, compiled, in float32."""

from collections.abc import Mapping
from math import ceil
from typing import Any

import numpy as np

from chaomata.arrays import Doubles, Floats, Integers
from chaomata.backends.cpu.inference import prepared
from chaomata.backends.cpu.layout import Shape
from chaomata.backends.cpu.memory import zeros
from chaomata.backends.cpu.tangents import routines
from chaomata.backends.cpu.tangents.routines import BLOCK
from chaomata.backends.numpy.step import LARGEST_STATE, SMALLEST_STATE
from chaomata.compiler.jit import entry, inner
from chaomata.compiler.routines import call, compiled
from chaomata.compiler.subnormals import flush_subnormals, restore_float_mode
from chaomata.graph.structure import Structure

CALL_WORK = 10**9  # multiply-adds in one call, which bounds the wait for Ctrl-C
LONGEST_INTERVAL = 16  # steps between orthonormalisations
# The share of a vector's squared length that is left after its overlaps are removed sets the interval.
BLURRED, CROWDED, REPEAT, ROOMY = 1e-12, 1e-4, 0.01, 0.05
# Squared lengths past these are near the ends of float32, and call for shorter intervals.
SAFE_SQUARE, EASY_SQUARE = 1e28, 1e6
# A slope such as 1 − h² has few right digits below FAINT_SLOPE. That counts at exponents below SUSPECT.
FAINT_SLOPE, SUSPECT = 3e-5, -7.0
TOLERATED = 0.005  # the share of steps that may be blurred or faint; each is off by a few nats at most
LONGER, SAME, SHORTER, BLUR, LOSS = range(5)


@inner
def _square(vector: Floats) -> float:
    total = np.float32(0)
    for item in range(len(vector)):
        total += vector[item] * vector[item]
    return float(total)


@inner
def _scale(vector: Floats, factor: float) -> None:
    for item in range(len(vector)):
        vector[item] *= np.float32(factor)


@inner
def _confine(state: Floats) -> bool:
    """Scale a state back into its range; return whether it had outgrown it."""
    square = _square(state)
    if square > LARGEST_STATE**2:
        _scale(state, LARGEST_STATE / np.sqrt(square))
    elif 0 < square < SMALLEST_STATE**2:
        _scale(state, SMALLEST_STATE / np.sqrt(square))
    return square > LARGEST_STATE**2


@inner
def _count_over(values: Floats, floor: float) -> int:
    count = 0
    for item in range(len(values)):
        count += values[item] > np.float32(floor)
    return count


@inner
def _orthonormalise(remove: int, vectors: Floats, overlaps: Floats, logs: Doubles) -> int:
    """Gram–Schmidt on the first `len(logs)` rows, adding the log of each one's length to `logs`.

    Returns the worst that it met: room for a LONGER, the SAME or a SHORTER interval, a length that rounding
    BLURs, or the LOSS of a vector.
    """
    worst = LONGER
    for row in range(len(logs)):
        vector = vectors[row]
        whole = left = _square(vector)
        # Further passes remove what rounding left of large overlaps.
        for _ in range(3 if row else 0):
            call(remove, vectors, overlaps, row, (row + BLOCK - 1) // BLOCK)
            before, left = left, _square(vector)
            if left > REPEAT * before:
                break
        if not 1 / SAFE_SQUARE < left < SAFE_SQUARE:
            return LOSS
        if left < BLURRED * whole:
            worst = BLUR
        elif left < CROWDED * whole or not 1 / EASY_SQUARE**3 < left < EASY_SQUARE**3:
            worst = max(worst, SHORTER)
        elif left < ROOMY * whole or not 1 / EASY_SQUARE < left < EASY_SQUARE:
            worst = max(worst, SAME)
        logs[row] += 0.5 * np.log(left)
        _scale(vector, 1 / np.sqrt(left))
    return worst


@entry
def _grow(
    addresses: tuple[int, int],
    arrays: tuple[Floats, Floats, Floats],
    stacks: Floats,
    scratch: Floats,
    symbols: Integers,
    batches: Integers,
    logs: Doubles,
    interval: int,
    longest: int,
) -> tuple[int, int, int, bool]:
    """Carry the state and the vectors in `stacks[0]` through `symbols`. Steps write to each stack in turn.

    Returns the next interval (0 at a loss), the numbers of blurred steps and of those with too few slopes
    that are not faint, and whether the state outgrew its range.
    """
    (advance, remove), (weights, slopes, overlaps) = addresses, arrays
    mode, count, steps, blurs, faint, unbounded = flush_subnormals(), logs.shape[1], 0, 0, 0, False
    for time in range(len(symbols)):
        stack = stacks[1 - (time & 1)]
        call(advance, weights, stacks[time & 1], stack, scratch, slopes, symbols[time:])
        unbounded |= _confine(stack[0])
        if _count_over(slopes, FAINT_SLOPE**2) < count:
            faint += 1
            if _count_over(slopes, 0) < count:
                interval = 0
                break
        steps += 1
        if steps < interval and time + 1 < len(symbols) and batches[time + 1] == batches[time]:
            continue
        met = _orthonormalise(remove, stack[1:], overlaps, logs[batches[time]])
        if met == LOSS or (met == BLUR and steps > 1):
            interval = 0
            break
        if met >= SHORTER:
            interval, blurs = max(1, interval // 2), blurs + (met == BLUR)
        elif met == LONGER and steps == interval:
            interval = min(longest, interval + 1)
        steps = 0
    restore_float_mode(mode)
    return interval, blurs, faint, unbounded


def log_growth(
    structure: Structure,
    weights: Mapping[str, Any],
    silent: bool,
    start: Doubles,
    vectors: Doubles,
    symbols: Integers,
    batches: Integers,
    longest: int = LONGEST_INTERVAL,
) -> tuple[Doubles, bool] | None:
    """Σ log |R_ii| [batch, vector] of the QR method, and whether the state grew without bound.

    The state runs from `start` under `symbols`, and `vectors` [count, number] go with it.
    Step t adds to row `batches[t]`; the first steps have −1, a last row that only lets them settle.
    Returns None if float32 does not resolve them all with up to `longest` steps between factorisations.
    """
    count = len(vectors)
    programs = routines.tangents(shape := Shape(structure, 1 + count, silent=silent))
    advance = compiled(routines.advance, shape)
    remove = compiled(routines.remove_overlaps, shape) if count > 1 else advance
    rows, width = BLOCK * ceil(count / BLOCK), programs.layout.states.stride
    stacks, scratch = zeros(2, 1 + rows, width), zeros(1 + count, programs.scratch.stride)
    for inside, outside in programs.layout.parts:
        stacks[0, 0, inside], stacks[0, 1 : 1 + count, inside] = start[outside], vectors[:, outside]
    arrays = prepared(programs.layout, weights), zeros(width), zeros(rows)
    fixed = (advance.address, remove.address), arrays, stacks, scratch

    logs, interval, doubts, unbounded = np.zeros((batches[-1] + 2, count)), 1, 0, False
    stride = max(1, CALL_WORK // (count * (structure.wiring.work + 2 * count * width)))
    for at in range(0, len(symbols), stride):
        word, earlier = symbols[at : at + stride], logs.sum(axis=0)
        interval, blurs, faint, outgrew = _grow(*fixed, word, batches[at:], logs, interval, longest)
        stacks[0], unbounded = stacks[len(word) & 1], unbounded or outgrew
        if blurs or (faint and (logs.sum(axis=0) - earlier).min() < SUSPECT * len(word)):
            doubts += blurs + faint
        if not interval or doubts > TOLERATED * len(symbols):
            return None
    return logs, unbounded
