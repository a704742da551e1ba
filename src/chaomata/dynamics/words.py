"""The words that a measurement gives to a network."""

import numpy as np

from chaomata.arrays import Integers
from chaomata.models.model import Model
from chaomata.seeds import generator
from chaomata.tasks.dataset import Dataset
from chaomata.tasks.trials import Sampling, Task, Words, dataset_words, draw_words, trial_source


def sample_words(task: Task, count: int, length: int, seed: int, sampling: Sampling, purpose: str) -> Words:
    """`count` words of `length` symbols, or as near to it as the task has.

    A data set gives whole words, at random from those that are long enough or else from its `count` longest.
    """
    if not isinstance(task, Dataset):
        return draw_words(task, count, trial_source(task, sampling, length).longest, seed, sampling, purpose)
    lengths = task.lengths
    enough = np.flatnonzero(lengths >= min(length, np.sort(lengths)[-min(count, len(task))]))
    return dataset_words(task, generator(seed, purpose).permutation(enough)[:count])


def uniform_words(model: Model, random: np.random.Generator, length: int, count: int) -> Integers:
    """[step, word] over the model's alphabet."""
    return model.encode(model.alphabet)[random.integers(len(model.alphabet), size=(length, count))]


def for_network(symbols: Integers, task: Task, network: Model) -> Integers:
    """A task's symbol indices as the network's, matched by name. The padding −1 stays."""
    return np.append(network.indices_for(task.symbols, ())[0], np.int32(-1))[symbols]
