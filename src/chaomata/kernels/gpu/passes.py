"""One trial of one tanh network. The feedback matrix W [source, target] is a value, and so lives in registers.

The other weights stay in the flat array of `layout.Shape`, since their sizes depend on the machine. Vectors have
WIDTH items, of which those past the hidden size are always 0. Every product is float32 multiply and add: there
is no `tl.dot`, so no tensor core and no TF32.
"""

# mypy: allow-untyped-defs
import triton
import triton.language as tl

from chaomata.kernels import functions

NUMERATOR = tl.constexpr(functions.TANH_NUMERATOR)
DENOMINATOR = tl.constexpr(functions.TANH_DENOMINATOR)
TERMS = tl.constexpr(len(functions.TANH_NUMERATOR))
CLAMP = tl.constexpr(functions.TANH_CLAMP)
OUTPUT_TILE = tl.constexpr(4)


@triton.jit
def tanh(x):
    # Comparisons with NaN are false, so NaN passes the clamp and divergence is seen.
    x = tl.where(x > CLAMP, CLAMP, x)
    x = tl.where(x < -CLAMP, -CLAMP, x)
    square = x * x
    above, beneath = NUMERATOR[0], DENOMINATOR[0]
    for term in tl.static_range(1, TERMS):
        above, beneath = above * square + NUMERATOR[term], beneath * square + DENOMINATOR[term]
    return tl.div_rn(x * above, beneath)


@triton.jit
def tiled_places(stride, size, WIDTH: tl.constexpr, DOWN: tl.constexpr, ACROSS: tl.constexpr):
    """The offsets and the mask of W, as [row block, column block, DOWN, ACROSS]."""
    rows = tl.arange(0, WIDTH // DOWN)[:, None, None, None] * DOWN + tl.arange(0, DOWN)[None, None, :, None]
    columns = (
        tl.arange(0, WIDTH // ACROSS)[None, :, None, None] * ACROSS
        + tl.arange(0, ACROSS)[None, None, None, :]
    )
    return rows * stride + columns, (rows < size) & (columns < size)


@triton.jit
def forward(feedback, inputs, stride, size, bias, symbols, states, length, WIDTH: tl.constexpr):
    """h′ = tanh(inputs[symbol] + bias + h W) from h = 0. Keep the state before each step, and return the last."""
    units = tl.arange(0, WIDTH)
    hidden = tl.zeros([WIDTH], tl.float32)
    for step in range(length):
        tl.store(states + step * WIDTH + units, hidden)
        drive = tl.load(inputs + tl.load(symbols + step).to(tl.int64) * stride + units, units < size, 0.0)
        hidden = tanh(drive + bias + tl.sum(hidden[:, None] * feedback, 0))
    return hidden


@triton.jit
def read_out(jobs, job, weights, hidden, label, pace, WIDTH: tl.constexpr):
    """Descend on ½ Σ (tanh y − t)² in the readout. Return that loss, whether y is right, and the error at h."""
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
        tl.store(places, column - rate * (slope * hidden), real & (rate > 0))
        tl.store(biases + output, bias - bias_rate * slope, bias_rate > 0)
    correct = tl.where(tl.load(jobs.correct_by_sign + job) != 0, signs_right, answer == label)
    return 0.5 * loss, correct, error


@triton.jit
def backward(
    feedback, inputs, stride, size, rate, symbols, states, hidden, error, start, stop, WIDTH: tl.constexpr
):
    """Carry `error` back from the state `hidden` through steps `stop` − 1 to `start`, descending in `inputs`.

    With δ = error (1 − h′²) and the earlier error W δ, return the gradients Σ hᵀ δ of W and Σ δ of a bias.
    """
    units = tl.arange(0, WIDTH)
    gradient, total = tl.zeros([WIDTH, WIDTH], tl.float32), tl.zeros([WIDTH], tl.float32)
    for turn in range(stop - start):
        step = stop - 1 - turn
        delta = error * (1 - hidden * hidden)
        hidden = tl.load(states + step * WIDTH + units)
        row = inputs + tl.load(symbols + step).to(tl.int64) * stride + units
        # Nothing waits for this. One thread makes all additions to an item, so their order is fixed.
        tl.atomic_add(row, -rate * delta, (units < size) & (rate > 0), sem="relaxed", scope="cta")
        total += delta
        gradient += hidden[:, None] * delta[None, :]
        error = tl.sum(feedback * delta[None, :], 1)
    return gradient, total
