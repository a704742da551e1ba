"""How endless words choose their symbols: to meet every transition of a machine, and to show its effect."""

from functools import lru_cache
from typing import Any

import numpy as np

from chaomata.arrays import Doubles, Floats, Integers
from chaomata.backends.cpu.sampling import Policy
from chaomata.machines.machine import Machine
from chaomata.machines.minimize import is_sink

LIFE = 100  # symbols in a word, on average, unless the machine is deep
SINK_LIFE = 12
ROUNDS, SWEEPS, STEP = 100, 20, 0.1
MOST_WORK = 2 * 10**6  # rounds × transitions
MOST_PAIR_WORK = 10**8  # lengths × pairs of states × symbols
MOST_PAIRED, DEEPEST = 1024, 10_000  # states, and symbols in a way to one
PROBING = 1.0  # symbols that tell states apart, for each that does not
WINDOWS = range(18, 65)


def _cumulative(weights: Doubles) -> Floats:
    totals = np.cumsum(weights, axis=1)
    return np.asarray(totals / np.maximum(totals[:, -1:], 1e-300), np.float32)


def _access(next_state: Integers, start: int) -> tuple[Integers, int]:
    """The last transition of a shortest word to each state, or −1, and the longest of those words."""
    access, depth = np.full(len(next_state), -1, np.int32), 0
    level = np.array([start])
    while len(level) and depth < DEEPEST:
        taken = (level[:, None] * next_state.shape[1] + np.arange(next_state.shape[1])).ravel()
        goals, first = np.unique(next_state.ravel()[taken], return_index=True)
        fresh = (goals >= 0) & (goals != start) & (access[goals] < 0)
        level, depth = goals[fresh], depth + bool(fresh.any())
        access[level] = taken[first[fresh]]
    return access, depth


def _covering_shares(next_state: Integers, start: int, lives: Doubles) -> Doubles:
    """The π(symbol | state) that climbs Σ log d(transition), where d is how often words take a transition.

    The gradient is that of a walk which earns 1 / d for each, less their mean, so each round moves π towards
    the choices of higher value.
    """
    defined, goals, size = next_state >= 0, np.maximum(next_state, 0), len(next_state)
    going, shares = 1 - 1 / lives[:, None], defined / np.maximum(defined.sum(axis=1, keepdims=True), 1)
    visits: Any = np.ones(size)
    values = np.ones(size)
    for _ in range(min(ROUNDS, MOST_WORK // next_state.size)):
        for _ in range(SWEEPS):
            visits = np.bincount(goals.ravel(), (visits[:, None] * going * shares).ravel(), size)
            visits[start] += 1
        rewards, mean = 1 / (visits[:, None] * shares + 1e-12), defined.sum() / visits.sum()
        for _ in range(SWEEPS):
            choices = defined * (rewards - mean + going * values[goals])
            values = (shares * choices).sum(axis=1)
        gains = defined * (choices - values[:, None])
        shares = shares * np.exp(STEP * gains / (mean + abs(gains).max(axis=1, keepdims=True)))
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-300)
    return np.asarray(shares)


@lru_cache(maxsize=16)
def _separation(machine: Machine) -> tuple[Integers, Integers]:
    """[state, state]: the length of a shortest word on which the outputs differ, or 0, and its first symbol.

    Both are empty for a machine with too many states.
    """
    next_state, label = machine.table.next_state, machine.table.label
    longest = min(WINDOWS[-1], MOST_PAIR_WORK // (len(next_state) * next_state.size))
    size = len(next_state) * (longest >= 4 and len(next_state) <= MOST_PAIRED)
    lengths, symbols = np.zeros((size, size), np.int32), np.full((size, size), -1, np.int32)
    for length in range(1, longest + 1 if size else 0):
        known = lengths > 0
        for symbol, (goal, output) in enumerate(zip(next_state.T, label.T, strict=True)):
            found = np.not_equal.outer(output, output) if length == 1 else known[np.ix_(goal, goal)]
            found &= np.outer(goal >= 0, goal >= 0) & (lengths == 0)
            lengths[found], symbols[found] = length, symbol
        if lengths.max() < length:
            break
    return lengths, symbols


def _rivals(lengths: Integers) -> tuple[Floats, Floats]:
    """`Policy.rivals` and `Policy.probing`. States that differ late are hard to tell, and weigh more."""
    counts = np.array([np.bincount(row)[row] for row in lengths]).reshape(lengths.shape)
    weights = np.where(lengths > 1, lengths**1.5 / counts, 0)
    chances = PROBING * weights.sum(axis=1) / np.maximum((weights * lengths).sum(axis=1), 1)
    return _cumulative(weights), chances.astype(np.float32)


def automatic_window(machine: Machine) -> int:
    """Long enough for an error to reach from an output back to the symbols that caused it."""
    return int(np.clip(3 * _separation(machine)[0].max(initial=0), WINDOWS[0], WINDOWS[-1]))


@lru_cache(maxsize=16)
def covering_policy(machine: Machine, window: int) -> Policy:
    start, next_state = int(machine.table.start), np.array(machine.table.next_state, np.int32)
    (access, depth), (lengths, separating) = _access(next_state, start), _separation(machine)
    lives = np.where(is_sink(next_state), SINK_LIFE, max(LIFE, 4.0 * depth))
    return Policy(
        start,
        next_state.shape[1],
        next_state,
        np.array(machine.table.label, np.int32),
        _cumulative(_covering_shares(next_state, start, lives)),
        np.minimum(window / lives, 0.7).astype(np.float32),
        access,
        depth,
        separating,
        *_rivals(lengths),
    )
