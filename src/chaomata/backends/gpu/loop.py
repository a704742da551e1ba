"""The loop of `kernels.loop` and the curriculum of `kernels.curriculum`, for one network in each program.

A value that one thread stores to global memory and another loads has a barrier between the two. The
interpreter has one thread, so it cannot show a missing one.

Every thread works out the curriculum for itself, so all must get the same bits, or they would part ways at a
barrier. That is why multiply-adds are written out and the compiler may fuse no others: it would fuse a
product into the first addition of `tl.sum`, which then rounds differently in each thread.
"""

# mypy: allow-untyped-defs
import triton
import triton.language as tl

from chaomata.backends.cpu import plan
from chaomata.backends.gpu import tiles
from chaomata.backends.gpu.passes import backward, forward, read_out
from chaomata.backends.gpu.sampling import below, draw, random_bits

PAUSED, PASSED, DIVERGED = map(tl.constexpr, (plan.PAUSED, plan.PASSED, plan.DIVERGED))
TRIALS, CORRECT, LOSS, LENGTH = map(tl.constexpr, (plan.TRIALS, plan.CORRECT, plan.LOSS, plan.LENGTH))
TRIAL, UPDATES, STAGE, SEEN, RIGHT, NEXT_CHECK = (
    tl.constexpr(plan.PROGRESS.names.index(name))  # type: ignore[union-attr]
    for name in ("trial", "updates", "stage", "seen", "right", "next_check")
)
COUNTERS = tl.constexpr(plan.PROGRESS.itemsize // 8)
TRIAL_STEPS = tl.constexpr(2)  # what a trial costs beside its steps and outputs, as a number of steps


@triton.jit
def _record(jobs, job, state, trial, correct, loss, length):
    point = trial // tl.load(jobs.record_every + job)
    record, columns = state.history + tl.load(jobs.history_at + job) + 4 * point, tl.arange(0, 4)
    values = tl.where(columns == LOSS, loss, tl.where(columns == CORRECT, correct.to(tl.float32), 1.0))
    tl.atomic_add(record + columns, values.to(tl.float64), columns != LENGTH, sem="relaxed", scope="cta")
    tl.store(record + LENGTH, length.to(tl.float64))


@triton.jit
def _end_trial(jobs, job, state, trial, stage, seen, right, correct):
    """Count a trial and move on if the stage is over. The fourth result: was the last stage passed?"""
    streak, window = tl.load(jobs.streak + job) != 0, tl.load(jobs.window + job)
    seen, right = seen + 1, right + correct.to(tl.int64)
    full = (seen >= window) & (correct | ~streak)
    passed = full & (streak | (right.to(tl.float64) >= tl.load(jobs.accuracy + job) * seen.to(tl.float64)))
    reached = state.reached + tl.load(jobs.stages_at + job) + stage
    last = stage == tl.load(jobs.last_stage + job)
    waited = trial - tl.load(reached) >= tl.load(jobs.patience + job)
    moves = ~last & ((passed & (tl.load(jobs.gated + job) != 0)) | waited)
    tl.store(reached + 1, trial, moves)
    anew = full | moves | (streak & ~correct)
    return stage + moves.to(tl.int32), tl.where(anew, 0, seen), tl.where(anew, 0, right), passed & last


@triton.jit
def _learn_biases(jobs, job, weights, total, pace, WIDTH: tl.constexpr):
    """Descend in the hidden biases, and add what a signed code gives every symbol (see `kernels.update`)."""
    units = tl.arange(0, WIDTH)
    real = units < tl.load(jobs.hidden_size + job)
    rate = (pace * tl.load(jobs.bias_rate + job)).to(tl.float32)
    if rate > 0:
        for at in tl.static_range(2):
            bias = weights + tl.load((jobs.input_bias_at, jobs.feedback_bias_at)[at] + job) + units
            tl.atomic_add(bias, -rate * total, real, sem="relaxed", scope="cta")
    shared_rate = (pace * tl.load(jobs.shared_input_rate + job)).to(tl.float32)
    if shared_rate != 0:
        row = weights + tl.load(jobs.input_at + job)
        tl.debug_barrier()
        for _ in range(tl.load(jobs.n_symbols + job)):
            tl.atomic_add(row + units, -shared_rate * total, real, sem="relaxed", scope="cta")
            row += tl.load(jobs.stride + job)


@triton.jit(do_not_specialize=["most_steps"])
def train(jobs, sources, state, scratch, most_steps, tiling):
    """Train each network up to its trial `scratch.until`, or for about `most_steps` steps.

    Why it stopped goes to `scratch.reasons`. All else that lasts is in `state`, so the result does not
    depend on how training is cut into launches. The arguments are described in `arguments`.
    """
    job = tl.program_id(0)
    progress = state.progress + job.to(tl.int64) * COUNTERS
    trial, stage = tl.load(progress + TRIAL), tl.load(progress + STAGE).to(tl.int32)
    seen, right = tl.load(progress + SEEN), tl.load(progress + RIGHT)
    weights = state.weights + tl.load(jobs.weights_at + job)
    inputs = weights + tl.load(jobs.input_at + job)
    symbols = scratch.symbols + 2 * tl.load(jobs.steps_at + job)
    states = scratch.states + tiling.width * tl.load(jobs.steps_at + job)
    size, stride, units = (
        tl.load(jobs.hidden_size + job),
        tl.load(jobs.stride + job),
        tl.arange(0, tiling.width),
    )
    feedback = tiles.load(weights, stride, size, tiling)
    reason = tl.full([], PAUSED, tl.int32)
    while (reason == PAUSED) & (trial < tl.load(scratch.until + job)) & (most_steps > 0):
        longest = tl.load(scratch.lengths + tl.load(jobs.stages_at + job) + stage).to(tl.int32)
        length = longest
        if tl.load(jobs.mixed + job) != 0:
            length = 1 + below(random_bits(tl.load(jobs.length_key + job), trial), longest)
        trial_key = random_bits(tl.load(jobs.trial_key + job), trial)
        label = draw(sources, tl.load(jobs.source + job), trial_key, symbols, length, tiling.width)

        bias = tl.load(weights + tl.load(jobs.input_bias_at + job) + units, units < size, 0.0)
        bias += tl.load(weights + tl.load(jobs.feedback_bias_at + job) + units, units < size, 0.0)
        hidden = forward(feedback, inputs, stride, size, bias, symbols, states, length, tiling)
        pace = 1 - tl.load(jobs.rate_decay + job) * trial.to(tl.float64) / tl.load(jobs.trials + job)
        loss, correct, error = read_out(jobs, job, weights, hidden, label, pace, tiling.width)
        _record(jobs, job, state, trial, correct, loss, longest)
        tl.debug_barrier()

        start = tl.maximum(length - tl.load(jobs.truncation + job), 0).to(tl.int32)
        input_rate = (pace * tl.load(jobs.input_rate + job)).to(tl.float32)
        rate = (pace * tl.load(jobs.feedback_rate + job)).to(tl.float32)
        gradient, total = backward(
            feedback, inputs, stride, size, input_rate, symbols, states, hidden, error, start, length, tiling
        )
        off_diagonal_rate = tl.where(tl.load(jobs.diagonal_only + job) != 0, 0.0, rate)
        feedback = tiles.descend(feedback, gradient, off_diagonal_rate, rate, tiling)
        _learn_biases(jobs, job, weights, total, pace, tiling.width)

        trial += 1
        most_steps -= length + tl.load(jobs.n_outputs + job) + TRIAL_STEPS
        if loss < float("inf"):
            stage, seen, right, passed = _end_trial(jobs, job, state, trial, stage, seen, right, correct)
            reason = tl.where(passed & (trial >= tl.load(progress + NEXT_CHECK)), PASSED, reason)
        else:
            reason = tl.full([], DIVERGED, tl.int32)
        tl.debug_barrier()

    # The sizes are read again so that the compiler does not keep every tile's address through the loop.
    tiles.store(weights, feedback, tl.load(jobs.stride + job), tl.load(jobs.hidden_size + job), tiling)
    tl.debug_barrier()
    tl.store(progress + TRIAL, trial)
    tl.store(progress + UPDATES, trial)
    tl.store(progress + STAGE, stage)
    tl.store(progress + SEEN, seen)
    tl.store(progress + RIGHT, right)
    tl.store(scratch.reasons + job, reason)
