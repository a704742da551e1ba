"""One trial of one tanh network. The feedback matrix W [source, target] lives in registers, as `tiles`.

The other weights stay in the flat array of `cpu.weights`, since their sizes depend on the machine. Vectors
have `tiling.width` items, of which those past the hidden size are always 0.
"""

# mypy: allow-untyped-defs
import triton
import triton.language as tl

from chaomata.backends.gpu import tiles
from chaomata.compiler import functions

NUMERATOR = tl.constexpr(functions.TANH_NUMERATOR)
DENOMINATOR = tl.constexpr(functions.TANH_DENOMINATOR)
TERMS = tl.constexpr(len(functions.TANH_NUMERATOR))
CLAMP = tl.constexpr(functions.TANH_CLAMP)


@triton.jit
def tanh(x):
    # Comparisons with NaN are false, so NaN passes the clamp and divergence is seen.
    x = tl.where(x > CLAMP, CLAMP, x)
    x = tl.where(x < -CLAMP, -CLAMP, x)
    square = x * x
    above, beneath = NUMERATOR[0], DENOMINATOR[0]
    for term in tl.static_range(1, TERMS):
        above, beneath = tl.fma(square, above, NUMERATOR[term]), tl.fma(square, beneath, DENOMINATOR[term])
    return tl.div_rn(x * above, beneath)


@triton.jit
def forward(feedback, inputs, stride, size, bias, symbols, states, length, tiling):
    """h′ = tanh(inputs[symbol] + bias + h W) from h = 0. Keep each step's h, and return the last h′."""
    units = tl.arange(0, tiling.width)
    hidden = tl.zeros([tiling.width], tl.float32)
    for step in range(length):
        tl.store(states + step * tiling.width + units, hidden)
        drive = tl.load(inputs + tl.load(symbols + step).to(tl.int64) * stride + units, units < size, 0.0)
        tl.debug_barrier()
        before = tiles.load_down(states + step * tiling.width, tiling)
        hidden = tanh(tiles.vector_times(before, feedback, bias, tiling) + drive)
    return hidden


@triton.jit
def read_out(jobs, job, weights, hidden, label, pace, WIDTH: tl.constexpr):
    """Descend on ½ Σ (tanh y − t)² in the readout. Return that loss, whether y is right, and dloss/dh."""
    matrix, biases = weights + tl.load(jobs.readout_at + job), weights + tl.load(jobs.readout_bias_at + job)
    n_outputs, stride = tl.load(jobs.n_outputs + job), tl.load(jobs.output_stride + job)
    rate = (pace * tl.load(jobs.readout_rate + job)).to(tl.float32)
    bias_rate = (pace * tl.load(jobs.readout_bias_rate + job)).to(tl.float32)
    target, units = tl.load(jobs.target + job), tl.arange(0, WIDTH)
    real = units < tl.load(jobs.hidden_size + job)
    error = tl.zeros([WIDTH], tl.float32)
    loss, signs_right, largest, answer = 0.0, True, -float("inf"), -1
    for output in range(n_outputs):
        places = matrix + units.to(tl.int64) * stride + output
        column, bias = tl.load(places, real, 0.0), tl.load(biases + output)
        result = tl.sum(column * hidden) + bias
        signs_right &= tl.where(output == label, result > 0, result < 0)
        answer, largest = (
            tl.where(result > largest, output, answer),
            tl.where(result > largest, result, largest),
        )
        value = tanh(result)
        miss = value - tl.where(output == label, target, -target)
        slope = miss * (1 - value * value)
        loss += miss * miss
        error += slope * column
        # Several warps read each weight, and one writes it.
        tl.debug_barrier()
        tl.store(places, column - rate * (slope * hidden), real)
        tl.store(biases + output, bias - bias_rate * slope)
    correct = tl.where(tl.load(jobs.correct_by_sign + job) != 0, signs_right, answer == label)
    return 0.5 * loss, correct, error


@triton.jit
def backward(feedback, inputs, stride, size, rate, symbols, states, hidden, error, start, stop, tiling):
    """Carry `error` back from the state `hidden` through steps `stop` − 1 to `start`, descending in `inputs`.

    With δ = error (1 − h′²) and the earlier error W δ, return the gradients Σ hᵀ δ of W and Σ δ of a bias.
    """
    units = tl.arange(0, tiling.width)
    gradient, total = tiles.zeros(tiling), tl.zeros([tiling.width], tl.float32)
    for turn in range(stop - start):
        step = stop - 1 - turn
        before = states + step * tiling.width
        delta = error * tl.fma(-hidden, hidden, 1.0)
        # δ takes the place of a later state, which every thread had read before the last barrier.
        spent = before + 2 * tiling.width
        tl.store(spent + units, delta)
        hidden = tl.load(before + units)
        row = inputs + tl.load(symbols + step).to(tl.int64) * stride + units
        total += delta
        tl.debug_barrier()
        across = tiles.load_across(spent, tiling)
        gradient = tiles.add_outer(gradient, tiles.load_down(before, tiling), across, tiling)
        # Nothing waits for this. One thread makes all additions to an item, so their order is fixed.
        tl.atomic_add(row, -rate * delta, units < size, sem="relaxed", scope="cta")
        error = tiles.times_vector(feedback, across, tiling)
    return gradient, total
