"""The words that a measurement gives to a network."""

import numpy as np

from chaomata.arrays import Integers
from chaomata.models.model import Model
from chaomata.tasks.task import Task


def uniform_words(model: Model, random: np.random.Generator, length: int, count: int) -> Integers:
    """[step, word] over the model's alphabet."""
    return model.encode(model.alphabet)[random.integers(len(model.alphabet), size=(length, count))]


def for_network(symbols: Integers, task: Task, network: Model) -> Integers:
    """A task's symbol indices as the network's, matched by name. The padding −1 stays."""
    return np.append(network.indices_for(task.symbols, ())[0], np.int32(-1))[symbols]
