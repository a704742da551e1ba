"""The trials of `kernels.sampling`, bit for bit, on the device."""

# mypy: allow-untyped-defs
import triton
import triton.language as tl

from chaomata.backends.cpu import sampling

FORWARD = tl.constexpr(sampling.FORWARD)
GOLDEN = tl.constexpr(int(sampling.GOLDEN))
MIX_FIRST = tl.constexpr(int(sampling.MIX_FIRST))
MIX_SECOND = tl.constexpr(int(sampling.MIX_SECOND))


@triton.jit
def random_bits(key, counter):
    bits = key.to(tl.uint64) + (counter.to(tl.uint64) + 1) * GOLDEN
    bits = (bits ^ (bits >> 30)) * MIX_FIRST
    bits = (bits ^ (bits >> 27)) * MIX_SECOND
    return bits ^ (bits >> 31)


@triton.jit
def below(bits, count):
    return (((bits >> 32) * count.to(tl.uint64)) >> 32).to(tl.int32)


@triton.jit
def _walk_forward(sources, source, symbols, length):
    """The label of the word in `symbols`."""
    next_state = sources.next_state + tl.load(sources.next_state_at + source)
    n_symbols, state = tl.load(sources.n_symbols + source), tl.load(sources.start + source)
    transition = 0
    for step in range(length):
        transition = state * n_symbols + tl.load(symbols + step)
        state = tl.load(next_state + transition)
    return tl.load(sources.label + tl.load(sources.label_at + source) + transition)


@triton.jit
def _walk_backward(sources, source, uniforms, symbols, length):
    """Turn 24-bit `uniforms` into a word in `symbols`, from its end to its start, and return its label."""
    entering = sources.entering + tl.load(sources.entering_at + source)
    entering_state = sources.entering_state + tl.load(sources.entering_state_at + source)
    offsets = sources.offsets + tl.load(sources.offsets_at + source)
    entering_shares = sources.entering_shares + tl.load(sources.entering_shares_at + source)
    shares = sources.ending_shares + tl.load(sources.ending_shares_at + source)
    n_symbols, items = tl.load(sources.n_symbols + source), tl.load(sources.items + source)
    horizon, period = tl.load(sources.horizon + source), tl.load(sources.period + source)
    first, count, last_taken = 0, items, 0
    for turn in range(length):
        step = length - 1 - turn
        row = step
        if step >= horizon:
            row = horizon - period + (step - horizon) % period
        shares += row.to(tl.int64) * items
        uniform = tl.load(uniforms + step).to(tl.float32) * 2.0**-24
        while count > 1:
            half = count >> 1
            first += tl.where(tl.load(shares + first + half - 1) <= uniform, half, 0)
            count -= half
        state, taken = tl.load(entering_state + first), tl.load(entering + first)
        tl.store(symbols + step, taken - state * n_symbols)
        last_taken = tl.where(turn == 0, taken, last_taken)
        shares, first = entering_shares, tl.load(offsets + state).to(tl.int32)
        count = tl.load(offsets + state + 1).to(tl.int32) - first
    tl.debug_barrier()
    return tl.load(sources.label + tl.load(sources.label_at + source) + last_taken)


@triton.jit
def draw(sources, source, trial_key, symbols, length, WIDTH: tl.constexpr):
    """Write a trial's word into `symbols`, which has room for twice its length, and return its last label."""
    forward = tl.load(sources.mode + source) == FORWARD
    # The steps are hashed side by side; only the walk through the machine is sequential.
    count = tl.where(forward, tl.load(sources.n_symbols + source), 2**24)
    drawn = symbols + tl.where(forward, 0, length)
    for first in range(0, length, WIDTH):
        steps = first + tl.arange(0, WIDTH)
        tl.store(drawn + steps, below(random_bits(trial_key, steps), count), steps < length)
    tl.debug_barrier()
    if forward:
        label = _walk_forward(sources, source, symbols, length)
    else:
        label = _walk_backward(sources, source, drawn, symbols, length)
    return label
