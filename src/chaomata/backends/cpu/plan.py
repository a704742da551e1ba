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
COURSE = np.dtype(
    [
        ("endless", np.int64),  # 1 once the curriculum is over, and words are read in windows
        ("longest", np.int64),  # symbols in an endless word, or in one that the judge has tried
        ("short_words", np.int64),  # counterexamples so far, of which `Memory.replay` has the latest
        ("long_words", np.int64),
        ("replaying", np.float64),  # the share of new words that begin as a short one
        ("start", np.int64),  # the round's first trial
        ("stop", np.int64),  # the trial at which the loop reports that it is over
        ("peak", np.float64),  # its factor on the rates, before they fall; 0 outside the rounds
        ("vigour", np.float64),  # the share of that factor which the network's accuracy allows
        ("grip", np.float64),  # the same for the saturation
        ("strength", np.float64),  # the factor on the saturation in this round
        ("accuracy", np.float64),  # of the last `pass_trials` windows
        ("repairs", np.int64),  # since the last full round, this one included
        # The loop does not read the rest.
        ("full_trials", np.int64),  # in the last full round
        ("proof_rounds", np.int64),  # full ones since a network was first right
        ("kept", np.int64),  # 1 if the network in `Memory.kept` seemed right
        ("failures", np.int64),  # full rounds in a row that have left faults
        ("undone", np.int64),  # full rounds
        ("due", np.int64),  # 1 while the judge has yet to see the network
        ("ended", np.int64),
    ],
    align=True,
)
# A row's endless word: the machine's state, the symbols that were read before this window and by now, its
# mood's random bits, the state that it is telling its own from, and what is left of its counterexample.
READER = np.dtype(
    [(name, np.int64) for name in ("state", "first", "age", "mood", "rival", "place", "stop")], align=True
)
LONG_WORDS = 4  # The last of `Memory.spans` are for long counterexamples, each of which one row reads.
WHOLE_WORD = 64  # symbols before a mistake that its counterexample can keep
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
    window: int
    saturation: float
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
    muon_scales: NDArray[np.float64]
    """On the update of each of Muon's matrices; 0 for the other parameters."""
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

    begin: int
    forward: int
    read_out: int
    score: int
    backward: int
    begin_gradient: int
    step_gradient: int
    readout_gradient: int
    pull: int
    prepare: int
    orthogonalize: int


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
    course: NDArray[Any]
    readers: NDArray[Any]
    """One for each endless word. This and the next five are empty without a window."""
    carried: Floats
    """Its hidden state."""
    recent: Integers
    """Its latest transitions, in a ring."""
    replay: Integers
    spans: NDArray[np.int64]
    """Where each counterexample starts and stops in `replay`. The stops never move."""
    kept: Floats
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
    pressure: Floats
    muon: Floats
    quantiles: Floats
    """Equally likely values of a standard normal variable; their number is a power of two up to 4,096."""
