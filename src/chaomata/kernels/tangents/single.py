"""The growth of volumes along a trajectory, compiled, in float32."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from math import ceil
from typing import Any

import numpy as np

from chaomata.kernels import passes
from chaomata.kernels.jit import entry, inner
from chaomata.kernels.layout import Floats, Shape, zeros
from chaomata.kernels.routines import call, compiled
from chaomata.kernels.sampling import Integers
from chaomata.kernels.subnormals import flush_subnormals, restore_float_mode
from chaomata.kernels.tangents import routines
from chaomata.kernels.tangents.double import Doubles, Point, slopes
from chaomata.kernels.tangents.rewind import LARGEST_STATE, SMALLEST_STATE, rewind, span_for
from chaomata.kernels.tangents.routines import BLOCK

CALL_WORK = 10**9  # multiply-adds in one call, which bounds the wait for Ctrl-C
LONGEST_INTERVAL = 16  # steps between orthonormalisations
# The share of a vector's squared length that is left after its overlaps are removed decides what happens next.
BLURRED, CROWDED, REPEAT, ROOMY = 1e-10, 1e-4, 0.01, 0.05
# Squared lengths past these are near the ends of float32, and call for shorter intervals.
SAFE_SQUARE, EASY_SQUARE = 1e28, 1e6
# A slope such as 1 − h² has few right digits below FAINT_SLOPE. That is looked for at exponents below SUSPECT.
FAINT_SLOPE, SUSPECT = 3e-5, -7.0
TOLERATED = (
    0.005  # the share of steps that may be blurred or faint, each of which is off by a few nats at most
)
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


@entry
def _run(forward: int, weights: Floats, symbols: Integers, states: Floats, saved: Floats) -> bool:
    """Record a trajectory from `states[0]`; return whether it outgrew `LARGEST_STATE`."""
    mode, unbounded = flush_subnormals(), False
    for step in range(len(symbols)):
        call(forward, weights, symbols[step:], states[step], saved[step], 1, 1)
        square = _square(states[step + 1])
        if square > LARGEST_STATE**2:
            _scale(states[step + 1], LARGEST_STATE / np.sqrt(square))
            unbounded = True
        elif 0 < square < SMALLEST_STATE**2:
            _scale(states[step + 1], SMALLEST_STATE / np.sqrt(square))
    restore_float_mode(mode)
    return unbounded


@inner
def _orthonormalise(remove: int, errors: Floats, overlaps: Floats, logs: Doubles) -> int:
    """Gram–Schmidt on the first `len(logs)` rows, adding the log of each one's length to `logs`.

    Returns the worst that it met: room for a LONGER, the SAME or a SHORTER interval, a length that rounding
    BLURs, or the LOSS of a vector.
    """
    worst = LONGER
    for row in range(len(logs)):
        vector = errors[row]
        whole = left = _square(vector)
        # Further passes remove what rounding left of large overlaps.
        for _ in range(3 if row else 0):
            call(remove, errors, overlaps, row, (row + BLOCK - 1) // BLOCK)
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
    arrays: tuple[Floats, Floats, Floats, Floats, Floats, Floats],
    overlaps: Floats,
    batches: Integers,
    logs: Doubles,
    interval: int,
    longest: int,
) -> tuple[int, int]:
    """Carry the errors back through recorded steps. Returns the next interval (0 at a loss) and the blurs."""
    pull_back, remove = addresses
    weights, mirror, states, saved, errors, scratch = arrays
    mode, stop, blurs = flush_subnormals(), len(batches), 0
    while interval and stop and batches[stop - 1] >= 0:
        batch, steps = batches[stop - 1], 1
        while steps < min(interval, stop) and batches[stop - 1 - steps] == batch:
            steps += 1
        call(pull_back, weights, mirror, states, saved, errors, scratch, stop, steps)
        met = _orthonormalise(remove, errors, overlaps, logs[batch])
        if met == LOSS or (met == BLUR and steps > 1):
            interval = 0
        elif met >= SHORTER:
            interval, blurs = max(1, interval // 2), blurs + (met == BLUR)
        elif met == LONGER and steps == interval:
            interval = min(longest, interval + 1)
        stop -= steps
    restore_float_mode(mode)
    return interval, blurs


def _weakest_slopes(shape: Shape, states: Floats, saved: Floats, count: int) -> Doubles:
    """The `count`-th largest of the slopes at each recorded step."""
    before, kept = (
        [array[:, part * shape.width :][:, : shape.hidden_size] for part in range(parts)]
        for array, parts in ((states, shape.cell.PARTS), (saved, shape.cell.SAVED))
    )
    return np.partition(slopes(shape.cell, Point(before, kept)), -count)[:, -count]


@lru_cache(maxsize=64)
def _shapes(cell: str, units: int, n_symbols: int, count: int) -> tuple[Shape, Shape]:
    """The shapes of the trajectory and of the errors. They are kept because they cache their layout."""
    one = Shape(cell, units, n_symbols, 1, 1)
    return one, one if count == 1 else replace(one, rows=count)


def log_growth(
    cell: str,
    parameters: Mapping[str, Any],
    start: Doubles,
    vectors: Doubles,
    symbols: Integers,
    batches: Integers,
    longest: int = LONGEST_INTERVAL,
) -> tuple[Doubles, bool] | None:
    """Σ log |R_ii| [batch, vector] of the QR method, and whether the state grew without bound.

    The trajectory runs from `start` under `symbols`, and `vectors` [count, parts × units] go back along it
    from its end. Step t adds to row `batches[t]`; the first steps have −1, and are not gone back through.
    Returns None if float32 does not resolve them all with up to `longest` steps between factorisations.
    """
    units, count = parameters["feedback_weights"].shape[1], len(vectors)
    one, many = _shapes(cell, units, parameters["input_weights"].shape[1], count)
    unread = {**parameters, "readout_weights": np.zeros(units), "readout_bias": np.zeros(1)}
    weights = one.pack(unread)
    back_weights, mirror = weights if many is one else many.pack(unread), zeros(many.mirror_size)
    if many.mirror:
        compiled(passes.reflect, many)(back_weights, mirror)
    forward, pull_back = compiled(passes.forward, one), compiled(routines.pull_back, many)
    remove = compiled(routines.remove_overlaps, one) if count > 1 else pull_back

    span = span_for(len(symbols), one.state_stride + one.saved_stride)
    states, saved = zeros(span + 1, one.state_stride), zeros(span, one.saved_stride)
    rows = BLOCK * ceil(count / BLOCK)
    errors, scratch, overlaps = zeros(rows, one.state_stride), zeros(count, one.saved_stride), zeros(rows)
    one.state_view(errors)[:count] = vectors.reshape(count, -1, units)
    first_state = zeros(one.state_stride)
    one.state_view(first_state)[:] = start.reshape(-1, units)
    unbounded = False

    def run(state: Floats, stretch: slice) -> tuple[Floats, None]:
        nonlocal unbounded
        states[0], word, stride = state, symbols[stretch], max(1, CALL_WORK // one.size)
        for at in range(0, len(word), stride):
            unbounded |= _run(forward.address, weights, word[at : at + stride], states[at:], saved[at:])
        return states[len(word)].copy(), None

    logs, interval, doubts = np.zeros((batches.max() + 1, count)), 1, 0
    stride = max(1, CALL_WORK // (count * (one.size + 2 * count * one.state_stride)))
    for stretch, _ in rewind(run, first_state, len(symbols), span):
        for at in reversed(range(0, stretch.stop - stretch.start, stride)):
            arrays = back_weights, mirror, states[at:], saved[at:], errors, scratch
            addresses, part = (pull_back.address, remove.address), batches[stretch][at : at + stride]
            earlier, used = logs.sum(axis=0), at + np.flatnonzero(part >= 0)
            interval, blurs = _grow(addresses, arrays, overlaps, part, logs, interval, longest)
            if not interval:
                return None
            if blurs or (logs.sum(axis=0) - earlier).min() < SUSPECT * len(used):
                weakest = _weakest_slopes(one, states[used], saved[used], count)
                doubts += blurs + int((weakest < FAINT_SLOPE).sum())
                if not weakest.all() or doubts > TOLERATED * len(symbols):
                    return None
    return logs, unbounded
