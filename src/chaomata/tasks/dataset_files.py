"""Files of labelled sequences. Reading goes by the content, writing by the suffix."""

import os
from pathlib import Path

from chaomata import files, limits, literal
from chaomata.errors import FileError
from chaomata.tasks import abbadingo, sequence_table, table_layout
from chaomata.tasks.dataset import Dataset

WRITERS = {
    ".txt": sequence_table.write_mlregtest,
    ".tsv": sequence_table.write_mlregtest,
    ".csv": sequence_table.write_csv,
    ".abbadingo": abbadingo.write,
    ".abba": abbadingo.write,
    ".dat": abbadingo.write,
}
_EITHER = (".csv", ".tsv")


def load_dataset(path: files.PathLike) -> Dataset:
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


def save_dataset(dataset: Dataset, path: files.PathLike, overwrite: bool = False) -> None:
    """Write `dataset` in the format that the suffix of `path` names."""
    if (suffix := Path(path).suffix.lower()) not in WRITERS:
        raise FileError(f"{path}: the name of a data set file ends in one of {', '.join(WRITERS)}.")
    files.write(path, WRITERS[suffix](dataset), overwrite=overwrite)


def holds_sequences(path: files.PathLike) -> bool:
    """Whether `path` is a file of labelled sequences, and not a machine file or a catalog name."""
    from chaomata.machines.formats import FORMATS

    path, _ = literal.split(path)
    suffix = Path(path).suffix.lower()
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return suffix in WRITERS and suffix not in _EITHER
    if suffix in _EITHER:
        text = files.read_text(path, limits.DATASET_FILE_BYTES)
        return abbadingo.recognises(text) or table_layout.recognises(text, path)
    return suffix not in FORMATS
