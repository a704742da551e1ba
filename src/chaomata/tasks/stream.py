"""A task's input as one unbroken stream, for measurements that need a long trajectory."""

import numpy as np

from chaomata import limits
from chaomata.arrays import Integers
from chaomata.errors import SettingError
from chaomata.seeds import generator
from chaomata.tasks.dataset import Dataset
from chaomata.tasks.trials import Sampling, Task, draw_words, trial_source


def symbol_stream(task: Task, steps: int, seed: int, sampling: Sampling) -> Integers:
    """`steps` symbols: one long word of a machine or, where words end sooner, random words end to end."""
    if not isinstance(task, Dataset):
        length = trial_source(task, sampling, min(steps, limits.LENGTH)).longest
        words = draw_words(task, -(-steps // length), length, seed, sampling, "stream")
        return words.symbols.T.flatten()[:steps]
    lengths = task.lengths
    if not (filled := np.flatnonzero(lengths)).size:
        raise SettingError(f"{task.name} has empty words only, so it gives no input.")
    chosen = generator(seed, "stream").choice(filled, steps)
    enough = np.searchsorted(np.cumsum(lengths[chosen]), steps) + 1
    return task.select(chosen[:enough]).tokens[:steps]
