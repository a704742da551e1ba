"""Files of labelled sequences. Reading goes by the content, writing by the suffix."""

import os
from pathlib import Path

from chaomata import files, limits, literal
from chaomata.tasks import abbadingo, sequence_table, table_layout

WRITERS = {
    ".txt": sequence_table.write_mlregtest,
    ".tsv": sequence_table.write_mlregtest,
    ".csv": sequence_table.write_csv,
    ".abbadingo": abbadingo.write,
    ".abba": abbadingo.write,
    ".dat": abbadingo.write,
}
_EITHER = (".csv", ".tsv")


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
