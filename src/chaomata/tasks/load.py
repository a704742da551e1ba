"""One door for whatever can be trained on."""

import os
from collections.abc import Iterable
from typing import Any

from chaomata import literal
from chaomata.errors import SettingError
from chaomata.files import PathLike
from chaomata.machines.load import is_catalog_name, load_machine
from chaomata.machines.machine import Machine
from chaomata.tasks.dataset import Dataset
from chaomata.tasks.dataset_files import holds_sequences, load_dataset
from chaomata.tasks.trials import Sampling, Task, sample_dataset

TaskLike = Task | PathLike | tuple[Iterable[Any], Iterable[Any]]


def load_task(source: TaskLike, start: str | None = None) -> Task:
    """The machine or data set for a catalog name, a file, or a pair of lists `(words, labels)`."""
    if isinstance(source, tuple | list):
        if len(source) != 2:
            raise SettingError("Give labelled sequences as a pair of lists: (words, labels).")
        source = Dataset.from_lists(*source)
    if not isinstance(source, Machine | Dataset | str) and not hasattr(source, "__fspath__"):
        raise SettingError(
            f"A task is a machine, a data set, a name or a path, not a {type(source).__name__}."
        )
    if (
        not isinstance(source, Task)
        and not is_catalog_name(str(source))
        and os.path.isfile(literal.split(source)[0])  # noqa: PTH113 (Path.is_file raises on a long name)
        and holds_sequences(source)
    ):
        source = load_dataset(source)
    if not isinstance(source, Dataset):
        return load_machine(source, start)
    if start is not None:
        raise SettingError(f"start names a machine's state, but {source.name} is a data set.")
    return source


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
    return sample_dataset(load_machine(machine), count, min_length, max_length, seed, sampling)
