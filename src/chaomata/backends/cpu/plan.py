"""What the training loop is given: its constants, its arrays and the addresses of its passes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chaomata.arrays import Floats, Integers
from chaomata.backends.cpu.optimizers import Optimizer

# Why the loop returned.
PAUSED, PASSED, DIVERGED = range(3)
# Columns of `Plan.blocks`. The backward pass updates a DIRECT block, and a SIGNED one's inputs are ±1.
START, STOP, DIRECT, SIGNED = range(4)

PROGRESS = np.dtype(
    [
        ("trial", np.int64),  # trials seen
        ("updates", np.int64),  # batches seen
        ("stage", np.int64),  # index into the curriculum's lengths
        ("seen", np.int64),  # trials in the current streak or window
        ("right", np.int64),  # correct ones among them
        ("next_check", np.int64),  # passing the last length is reported only from this trial on
    ],
    align=True,
)
# Columns of `Memory.history`, which has a row for each `record_every` trials.
TRIALS, CORRECT, LOSS, LENGTH = range(4)


class Curriculum(NamedTuple):
    lengths: NDArray[np.int64]
    mixed: bool
    """Draw each batch's length from 1 to the stage's."""
    streak: bool
    """Pass after `window` correct trials in a row, rather than on `accuracy` over a window."""
    window: int
    accuracy: float
    gated: bool
    """Whether passing moves on to the next length."""
    patience: int
    """Trials after which a stage ends even if it is not passed."""


class Plan(NamedTuple):
    trials: int
    batch_size: int
    record_every: int
    trial_key: np.uint64
    length_key: np.uint64
    noise_key: np.uint64
    curriculum: Curriculum
    noise_size: int
    every_step: bool
    target: float
    truncation: int
    hidden_noise: float
    start_noise: float
    optimizer: Optimizer
    blocks: NDArray[np.int64]
    """A row for each parameter. Feedback matrices come first."""
    rates: NDArray[np.float64]
    factors: Floats
    """On each matrix's gradient: its rate if the plan is `direct`, and otherwise 1."""
    rate_decay: float
    direct: bool
    """Plain gradient descent on one group: the big matrices are updated with no stop in `gradient`."""
    sensitivity_rate: float
    sensitivity_memory: float
    sensitivity_bias: int
    """Where the bias that it adjusts begins, or −1."""


class Passes(NamedTuple):
    """Addresses of the routines of `passes` for the run's shape."""

    forward: int
    read_out: int
    score: int
    backward: int
    step_gradient: int
    readout_gradient: int
    pull: int
    prepare: int


class Memory(NamedTuple):
    """Every array of a run. Those up to `history` are its state between batches; the rest is scratch."""

    weights: Floats
    mean: Floats
    """SGD's velocity or Adam's first moment."""
    square: Floats
    sensitivity: Floats
    progress: NDArray[Any]
    reached: NDArray[np.int64]
    """The trial at which each stage began, or −1."""
    history: NDArray[np.float64]
    mask: Floats
    """1 for the weights that learn and 0 for the others, or empty if all of a parameter do or none."""
    gradient: Floats
    adjustment: Floats
    symbols: Integers
    labels: Integers
    states: Floats
    saved: Floats
    deltas: Floats
    scratch: Floats
    outputs: Floats
    tallies: Floats
    errors: Floats
    unit_sums: Floats
    quantiles: Floats
    """Equally likely values of a standard normal variable; their number is a power of two up to 4,096."""
