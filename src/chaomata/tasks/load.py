"""One door for whatever can be trained on."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from chaomata import files, limits, literal
from chaomata.errors import FileError, SettingError
from chaomata.files import PathLike
from chaomata.machines.load import load_machine
from chaomata.machines.machine import Machine
from chaomata.tasks import abbadingo, sequence_table
from chaomata.tasks.data_task import DataTask
from chaomata.tasks.dataset import Dataset
from chaomata.tasks.dataset_files import holds_sequences
from chaomata.tasks.machine_task import MachineTask
from chaomata.tasks.task import Given, Task

TaskLike = Task | Given | PathLike | tuple[Iterable[Any], Iterable[Any]]


def load_dataset(path: PathLike) -> Dataset:
    """The labelled sequences in an MLRegTest, Abbadingo or CSV file.

    With `literal:` before the path, words and labels that look like slips or notation are taken as they are.
    """
    path, plain = literal.split(path)
    text = files.read_text(path, limits.DATASET_FILE_BYTES)
    is_table = not abbadingo.recognises(text)
    words, labels = sequence_table.read(text, path, plain) if is_table else abbadingo.read(text, path)
    if not any(words):
        raise FileError(f"{path} has no sequences{' but empty ones' if words else ''}.")
    return Dataset.from_lists(words, labels, name=Path(path).stem)


def load_task(source: TaskLike, start: str | None = None) -> Task:
    """The task of a machine, a data set, a catalog name, a file, or a pair of lists `(words, labels)`."""
    if isinstance(source, MachineTask | DataTask) and start is None:
        return source
    if isinstance(source, tuple | list):
        if len(source) != 2:
            raise SettingError("Give labelled sequences as a pair of lists: (words, labels).")
        source = Dataset.from_lists(*source)
    elif isinstance(source, str | os.PathLike) and holds_sequences(source):
        source = load_dataset(source)
    if isinstance(source, Machine | str | os.PathLike):
        return MachineTask(load_machine(source, start))
    if not isinstance(source, Dataset):
        raise SettingError(
            f"A task is a machine, a data set, a name or a path, not a {type(source).__name__}."
        )
    if start is not None:
        raise SettingError(f"start names a machine's state, but {source.name} is a data set.")
    return DataTask(source)


def load_test(source: TaskLike | None) -> Dataset | None:
    """The labelled sequences that a run is scored on, if any are given."""
    if (test := None if source is None else load_task(source).given) is None or isinstance(test, Dataset):
        return test
    raise SettingError("test must be labelled sequences, not a machine. To score on a machine, use evaluate.")
