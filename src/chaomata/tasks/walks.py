"""Tables for drawing words of a machine backwards, from the last transition to the first.

Let α_t(s) be the number of defined words of length t that end in state s. Choosing a last transition in
proportion to α at its source, and each earlier one likewise among those that enter the current state, gives
every defined word the same probability. Scaling the first choice so that each reachable output has the same
total makes the outputs equally likely, and keeps the words of one output uniform.

Uniform words seldom get far in a machine where most symbols leave the state alone. To explore it, words are
weighted as by a walk that picks each different next state equally often, and α sums those weights.
"""

from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chaomata import limits
from chaomata.backends.cpu.sampling import BACKWARD, Source
from chaomata.errors import LimitError, SettingError
from chaomata.machines.machine import Machine

# The tables are exact for this many steps, or for as many as fit `EXACT_ITEMS`. Later steps reuse the last
# rows once the set of reachable states repeats: words are still defined, and outputs still equally likely.
EXACT_STEPS = 1_024
EXACT_ITEMS = 2**22


class Walks(NamedTuple):
    source: Source
    longest: int
    """The greatest length, up to the one asked for, at which the machine has a defined word."""


def _run_starts(keys: NDArray[np.integer]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Where each run of equal sorted keys starts, and the run of each item."""
    changes = np.diff(keys, prepend=-1) != 0
    return np.flatnonzero(changes), np.cumsum(changes) - 1


def _shares(logs: NDArray[np.float64], keys: NDArray[np.integer]) -> NDArray[np.float64]:
    """exp(logs) [step, item], normalised within each run of equal sorted keys that has any weight."""
    starts, run = _run_starts(keys)
    peaks = np.maximum.reduceat(logs, starts, axis=1)
    weights = np.exp(logs - np.where(np.isfinite(peaks), peaks, 0)[:, run])
    return weights / np.maximum(np.add.reduceat(weights, starts, axis=1), 1)[:, run]


def _cumulative(shares: NDArray[np.float64], keys: NDArray[np.integer]) -> NDArray[np.float64]:
    """Running totals within each run, which end at exactly 1 and do not rise at an item with no weight."""
    starts, run = _run_starts(keys)
    totals = np.cumsum(shares, axis=1)
    totals -= np.pad(totals, ((0, 0), (1, 0)))[:, starts[run]]
    return totals / np.maximum(np.maximum.reduceat(totals, starts, axis=1), 1e-9)[:, run]


def _exploring_logs(origins: NDArray[np.integer], goals: NDArray[np.integer]) -> NDArray[np.float64]:
    """The log probability of each transition in the exploring walk."""
    pairs = origins.astype(np.int64) << 32 | goals
    distinct, pair, parallel = np.unique(pairs, return_inverse=True, return_counts=True)
    return -np.log(parallel[pair] * np.bincount(distinct >> 32)[origins])


def _settled(step: int, logs: NDArray[np.float64], earlier: NDArray[np.float64]) -> bool:
    """Whether α is back at an earlier value, so that more rows would only repeat. Asked now and then."""
    return step % 32 == 0 and np.allclose(logs, earlier, rtol=0, atol=1e-12)


def _log_counts(
    machine: Machine,
    origins: NDArray[np.integer],
    goals: NDArray[np.integer],
    weights: NDArray[np.float64],
    length: int,
) -> tuple[list[NDArray[np.float64]], int]:
    """log α_t, each up to a constant, and the period with which the list goes on (0 if no word is longer)."""
    starts, _ = _run_starts(goals)
    exact = min(EXACT_STEPS, max(1, EXACT_ITEMS // len(origins)))
    logs = np.full(len(machine.table.next_state), -np.inf)
    logs[machine.table.start] = 0
    rows: list[NDArray[np.float64]] = []
    last_seen: dict[bytes, int] = {}
    for step in count():
        support = np.packbits(np.isfinite(logs)).tobytes()
        if step == length or (
            support in last_seen and (step >= exact or _settled(step, logs, rows[last_seen[support]]))
        ):
            return rows, step - last_seen.get(support, step - 1)
        if step * len(origins) > limits.WALK_TABLE_ITEMS:
            raise LimitError(
                f"{machine.name} is too large to draw words of length {length:,} with balanced outputs or "
                f"along defined transitions; {step:,} is possible. A complete machine can use "
                "sampling='uniform'."
            )
        arriving = np.logaddexp.reduceat(logs[origins] + weights, starts)
        if not np.isfinite(peak := arriving.max()):
            break
        rows.append(logs)
        last_seen[support] = step
        logs = np.full_like(logs, -np.inf)
        logs[goals[starts]] = arriving - peak
    return rows, 0


@lru_cache(maxsize=16)
def walks(machine: Machine, balanced: bool, length: int, explore: bool = False) -> Walks:
    """The source of words up to `length`. Its words of one length do not depend on `length`."""
    table, n_symbols = machine.table, len(machine.symbols)
    if (table.next_state[table.start] < 0).all():
        raise SettingError(
            f"No transition leaves the start state of {machine.name}, so it has no words to draw."
        )
    next_state, label = table.next_state.flatten(), table.label.flatten()
    entering = np.flatnonzero(next_state >= 0).astype(np.int32)
    entering = entering[np.argsort(next_state[entering], kind="stable")]
    origins, goals = entering // np.int32(n_symbols), next_state[entering]
    weights = _exploring_logs(origins, goals) if explore else np.zeros(len(entering))
    rows, period = _log_counts(machine, origins, goals, weights, length)
    one_run = np.zeros_like(goals)
    classes = label[entering] if balanced else one_run
    by_class = np.argsort(classes, kind="stable")
    entering_shares, ending_shares = (np.empty((len(rows), len(entering)), np.float32) for _ in range(2))
    block = max(1, 2**18 // len(entering))
    for first in range(0, len(rows), block):
        logs = np.array(rows[first : first + block])[:, origins] + weights
        entering_shares[first : first + block] = _cumulative(_shares(logs, goals), goals)
        ending = np.empty_like(logs)
        ending[:, by_class] = _shares(logs[:, by_class], classes[by_class])
        ending_shares[first : first + block] = _cumulative(ending, one_run)
    source = Source(
        BACKWARD,
        n_symbols,
        label,
        entering=entering,
        entering_state=origins,
        offsets=np.searchsorted(goals, np.arange(len(table.next_state) + 1)).astype(np.int64),
        entering_shares=entering_shares,
        ending_shares=ending_shares,
        period=max(period, 1),
    )
    return Walks(source, length if period else len(rows))
