"""Words of a machine, as the compiled loop and the evaluations take them."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from chaomata import limits
from chaomata.arrays import Integers
from chaomata.backends.cpu.sampling import FORWARD, Source, draw
from chaomata.errors import LimitError, SettingError
from chaomata.files import PathLike
from chaomata.machines.load import load_machine
from chaomata.machines.machine import Machine
from chaomata.seeds import generator, stream_key
from chaomata.tasks.dataset import Dataset
from chaomata.tasks.walks import Walks, walks
from chaomata.validation import choice, whole_number

Sampling = Literal["balanced", "uniform"]

BLOCK_SYMBOLS = 2**21  # held in memory at once by `word_blocks`
SMALL_TABLE = 256  # transitions


class Words(NamedTuple):
    symbols: Integers
    """[step, word]; −1 pads the front of a shorter word."""
    labels: Integers
    """[step, word], the right output after each step. A data set has the last row only."""


def trial_source(machine: Machine, sampling: Sampling, length: int, explore: bool = False) -> Walks:
    """The source of the machine's words up to `length`."""
    table = machine.table
    if choice("sampling", sampling, ("balanced", "uniform")) == "balanced" or table.next_state.min() < 0:
        # A small machine's table serves many lengths, which searches ask for one after another.
        room = max(32, 1 << (length - 1).bit_length()) if table.next_state.size <= SMALL_TABLE else length
        source, longest = walks(machine, sampling == "balanced", room, explore and sampling == "balanced")
        return Walks(source, min(longest, length))
    labels, next_state = table.label.flatten(), table.next_state.flatten()
    return Walks(Source(FORWARD, len(machine.symbols), labels, table.start, next_state), length)


def _draw(source: Source, key: np.uint64, first: int, count: int, length: int) -> Words:
    words = Words(np.empty((length, count), np.int32), np.empty((length, count), np.int32))
    draw(source, key, first, *words)
    return words


def _checked_source(machine: Machine, sampling: Sampling, length: int) -> Source:
    source, longest = trial_source(machine, sampling, whole_number("length", length, 1, limits.LENGTH))
    if longest < length:
        raise SettingError(
            f"length is {length}, but the longest word that {machine.name} defines has {longest} symbols."
        )
    return source


def draw_words(
    machine: Machine,
    count: int,
    length: int,
    seed: int = 0,
    sampling: Sampling = "balanced",
    purpose: str = "test",
) -> Words:
    """`count` words of one length. Streams of different `purpose` or length are independent."""
    source = _checked_source(machine, sampling, length)
    return _draw(source, stream_key(seed, f"{purpose}/{length}"), 0, whole_number("count", count, 1), length)


def word_blocks(
    machine: Machine,
    count: int,
    length: int,
    seed: int = 0,
    sampling: Sampling = "balanced",
    purpose: str = "test",
) -> Iterator[Words]:
    """The words of `draw_words`, a few at a time, so that memory does not grow with their number."""
    source = _checked_source(machine, sampling, length)
    key, block = stream_key(seed, f"{purpose}/{length}"), 16 * max(1, BLOCK_SYMBOLS // (16 * length))
    for first in range(0, whole_number("count", count, 1), block):
        yield _draw(source, key, first, min(block, count - first), length)


def sample(
    machine: Machine | PathLike,
    count: int = 1000,
    *,
    min_length: int = 1,
    max_length: int = 40,
    seed: int = 0,
    sampling: Sampling = "balanced",
) -> Dataset:
    """A data set of a machine's words, with lengths uniform from `min_length` to `max_length`."""
    machine = load_machine(machine)
    whole_number("min_length", min_length, 0 if machine.table.start_label >= 0 else 1)
    source = _checked_source(machine, sampling, whole_number("max_length", max_length, max(min_length, 1)))
    if whole_number("count", count, 1) * (min_length + max_length + 2) // 2 > limits.SAMPLED_SYMBOLS:
        raise LimitError(
            f"count and max_length ask for more than the limit of {limits.SAMPLED_SYMBOLS:,} symbols."
        )
    lengths = generator(seed, "sample lengths").integers(min_length, max_length + 1, count)
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    tokens, labels = np.empty(offsets[-1], np.int32), np.full(count, machine.table.start_label, np.int32)
    order = np.argsort(lengths, kind="stable")
    for chosen in np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1):
        if length := int(lengths[chosen[0]]):
            words = _draw(source, stream_key(seed, f"sample/{length}"), 0, len(chosen), length)
            tokens[offsets[chosen] + np.arange(length)[:, None]] = words.symbols
            labels[chosen] = words.labels[-1]
    return Dataset(machine.symbols, machine.outputs, tokens, offsets, labels, machine.name)
