"""Drawing trials. Every random number is a hash of (key, trial, step), so no generator has state."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chaomata.arrays import Integers
from chaomata.compiler.jit import entry, inner

FORWARD, BACKWARD, LISTED = range(3)
GOLDEN, MIX_FIRST, MIX_SECOND = map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB))

_NONE = np.zeros(0, np.int32)


class Source(NamedTuple):
    """Where trials come from. Transition number `state * n_symbols + symbol` indexes the flat tables.

    FORWARD draws uniform symbols. BACKWARD draws the last transition and then walks back to the start, by the
    tables of `tasks.walks`. LISTED draws words from a data set.
    """

    mode: int
    n_symbols: int
    label: Integers
    """The output after each transition, or after each listed word."""
    start: int = 0
    next_state: Integers = _NONE
    entering: Integers = _NONE
    """The defined transitions, sorted by the state that they enter."""
    entering_state: Integers = _NONE
    """The state that each of those leaves."""
    offsets: NDArray[np.int64] = np.zeros(0, np.int64)
    """Where each state's part of `entering`, or each word's part of `tokens`, begins."""
    entering_shares: NDArray[np.float32] = np.zeros((0, 0), np.float32)
    """[step, item of `entering`]: cumulative probabilities among the transitions into one state."""
    ending_shares: NDArray[np.float32] = np.zeros((0, 0), np.float32)
    """[step, item of `entering`]: cumulative probabilities of being a word's last transition."""
    period: int = 1
    """Steps past the tables reuse their last `period` rows in turn."""
    tokens: Integers = _NONE


class Policy(NamedTuple):
    """Where endless words come from. The first three tables are [state, symbol]."""

    start: int = 0
    n_symbols: int = 0
    next_state: Integers = np.zeros((0, 0), np.int32)
    label: Integers = np.zeros((0, 0), np.int32)
    shares: NDArray[np.float32] = np.zeros((0, 0), np.float32)
    """Cumulative probabilities; all 0 where no symbol is defined."""
    ending: NDArray[np.float32] = np.zeros(0, np.float32)
    """For each state, the chance that a word ends if a window does."""
    access: Integers = _NONE
    """For each state, the last transition of a shortest word to it, or −1."""
    depth: int = 0
    """The length of the longest such word."""
    separating: Integers = np.zeros((0, 0), np.int32)
    """[state, rival]: the first symbol of a shortest word on which their outputs differ, or −1."""
    rivals: NDArray[np.float32] = np.zeros((0, 0), np.float32)
    """[state, rival]: cumulative probabilities."""
    probing: NDArray[np.float32] = np.zeros(0, np.float32)
    """For each state, the chance to begin telling it from a rival. A large machine lacks all three."""


@inner
def random_bits(key: np.uint64, counter: Any) -> np.uint64:
    """Output number `counter` of SplitMix64 seeded with `key`. The result can serve as a key in turn."""
    bits = key + (np.uint64(counter) + np.uint64(1)) * GOLDEN
    bits = (bits ^ (bits >> np.uint64(30))) * MIX_FIRST
    bits = (bits ^ (bits >> np.uint64(27))) * MIX_SECOND
    return bits ^ (bits >> np.uint64(31))


@inner
def below(bits: np.uint64, count: Any) -> Any:
    """An integer from 0 to `count` − 1."""
    return np.int64(((bits >> np.uint64(32)) * np.uint64(count)) >> np.uint64(32))


@inner
def uniform(bits: np.uint64) -> np.float32:
    return np.float32(np.int32(bits >> np.uint64(40))) * np.float32(2.0**-24)


@inner
def first_above(shares: NDArray[np.float32], first: int, stop: int, bits: np.uint64) -> int:
    """The first item from `first` to `stop` − 1 whose cumulative share exceeds a uniform number."""
    drawn, count = uniform(bits), stop - first
    while count > 1:
        half = count >> 1
        first += half * int(shares[first + half - 1] <= drawn)
        count -= half
    return first


@inner
def _choose(
    source: Source, shares: NDArray[np.float32], step: int, first: int, stop: int, bits: np.uint64
) -> int:
    horizon = shares.shape[0]
    if step >= horizon:
        step = horizon - source.period + (step - horizon) % source.period
    return first_above(shares[step], first, stop, bits)


@inner
def draw_group(
    source: Source,
    key: np.uint64,
    first_trial: int,
    count: int,
    length: int,
    symbols: Integers,
    labels: Integers,
) -> int:
    """Write `count` trials into the first columns of `symbols` and `labels` [step, row]; return the steps.

    Listed words have their own lengths, end together and are padded in front with −1. Unused labels are −1.
    """
    n_symbols = source.n_symbols
    if source.mode == LISTED:
        length = 1
        for row in range(count):
            word = below(random_bits(key, first_trial + row), len(source.label))
            length = max(length, source.offsets[word + 1] - source.offsets[word])
    for row in range(count):
        trial_key = random_bits(key, first_trial + row)
        if source.mode == FORWARD:
            state = source.start
            for step in range(length):
                symbol = below(random_bits(trial_key, step), n_symbols)
                transition = np.uint64(state * n_symbols + symbol)
                symbols[step, row], labels[step, row] = symbol, source.label[transition]
                state = source.next_state[transition]
        elif source.mode == BACKWARD:
            shares, first, stop = source.ending_shares, 0, len(source.entering)
            for step in range(length - 1, -1, -1):
                item = _choose(source, shares, step, first, stop, random_bits(trial_key, step))
                state, taken = source.entering_state[item], source.entering[item]
                symbols[step, row], labels[step, row] = taken - state * n_symbols, source.label[taken]
                shares, first, stop = source.entering_shares, source.offsets[state], source.offsets[state + 1]
        else:
            word = below(trial_key, len(source.label))
            for step in range(length):
                place = source.offsets[word + 1] - length + step
                symbols[step, row] = source.tokens[place] if place >= source.offsets[word] else -1
                labels[step, row] = -1
            labels[length - 1, row] = source.label[word]
    for row in range(count, symbols.shape[1]):
        for step in range(length):
            symbols[step, row], labels[step, row] = 0, -1
    return length


@entry
def draw(source: Source, key: np.uint64, first_trial: int, symbols: Integers, labels: Integers) -> None:
    """Fill `symbols` and `labels` [step, word] with consecutive trials of a machine."""
    draw_group(source, key, first_trial, symbols.shape[1], symbols.shape[0], symbols, labels)


@entry
def hash_words(names: Any, tokens: Integers, offsets: Any, hashes: Any) -> None:
    """64 bits for each word of a data set, from the 64 bits of each symbol's name."""
    for word in range(len(hashes)):
        bits = random_bits(GOLDEN, 0)
        for place in range(offsets[word], offsets[word + 1]):
            bits = random_bits(bits, names[tokens[place]])
        hashes[word] = bits
