"""Trials from a machine or a data set, as the compiled loop and the evaluations take them."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from chaomata import limits
from chaomata.arrays import Integers
from chaomata.backends.cpu.sampling import FORWARD, LISTED, Source, draw
from chaomata.errors import LimitError, SettingError
from chaomata.machines.machine import Machine
from chaomata.seeds import generator, stream_key
from chaomata.tasks.dataset import Dataset
from chaomata.tasks.walks import Walks, walks
from chaomata.validation import choice, whole_number

Task = Machine | Dataset
Sampling = Literal["balanced", "uniform"]

BLOCK_SYMBOLS = 2**21  # held in memory at once by `word_blocks`
SMALL_TABLE = 256  # transitions


class Words(NamedTuple):
    symbols: Integers
    """[step, word]; −1 pads the front of a shorter word."""
    labels: Integers
    """[step, word], the right output after each step. A data set has the last row only."""


def trial_source(task: Task, sampling: Sampling, length: int, explore: bool = False) -> Walks:
    """The source of a machine's words up to `length`, or of all of a data set's."""
    if isinstance(task, Dataset):
        # Numba would compile the loop again for read-only arrays.
        labels, tokens = (np.require(array, requirements="W") for array in (task.labels, task.tokens))
        offsets = np.require(task.offsets, requirements="W")
        return Walks(
            Source(LISTED, len(task.symbols), labels, offsets=offsets, tokens=tokens),
            max(1, int(task.lengths.max())),
        )
    table = task.table
    if choice("sampling", sampling, ("balanced", "uniform")) == "balanced" or table.next_state.min() < 0:
        # A small machine's table serves many lengths, which searches ask for one after another.
        room = max(32, 1 << (length - 1).bit_length()) if table.next_state.size <= SMALL_TABLE else length
        source, longest = walks(task, sampling == "balanced", room, explore and sampling == "balanced")
        return Walks(source, min(longest, length))
    return Walks(
        Source(FORWARD, len(task.symbols), table.label.flatten(), table.start, table.next_state.flatten()),
        length,
    )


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


def dataset_words(dataset: Dataset, chosen: NDArray[np.integer]) -> Words:
    """The words at these indices, padded in front so that they end together."""
    starts, stops = dataset.offsets[chosen], dataset.offsets[chosen + 1]
    places = stops + np.arange(-(stops - starts).max(), 0)[:, None]
    inside = places >= starts
    symbols = np.full(places.shape, -1, np.int32)
    symbols[inside] = dataset.tokens[places[inside]]
    return Words(symbols, dataset.labels[chosen][None])


def dataset_blocks(dataset: Dataset) -> Iterator[Words]:
    """All of a data set, longest first, with words of like length together."""
    order = np.argsort(dataset.lengths, kind="stable").astype(np.int32)[::-1]
    first = 0
    while first < len(order):
        length = int(dataset.offsets[order[first] + 1] - dataset.offsets[order[first]])
        chosen = order[first : first + max(1, min(256, BLOCK_SYMBOLS // max(length, 1)))]
        yield dataset_words(dataset, chosen)
        first += len(chosen)


def sample_dataset(
    machine: Machine, count: int, min_length: int, max_length: int, seed: int, sampling: Sampling
) -> Dataset:
    """`count` labelled words whose lengths are uniform from `min_length` to `max_length`."""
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
