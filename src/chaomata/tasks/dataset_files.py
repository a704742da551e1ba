"""Files of labelled sequences. Reading goes by the content, writing by the suffix."""

import os
from pathlib import Path

from chaomata import files, limits, literal
from chaomata.machines.load import is_catalog_name
from chaomata.tasks import abbadingo, sequence_table, table_layout

WRITERS = {
    ".txt": sequence_table.write_mlregtest,
    ".tsv": sequence_table.write_mlregtest,
    ".csv": sequence_table.write_csv,
    ".abbadingo": abbadingo.write,
    ".abba": abbadingo.write,
    ".dat": abbadingo.write,
}


def holds_sequences(path: files.PathLike) -> bool:
    """Whether `path` is a file of labelled sequences, and not a machine file or a catalog name."""
    from chaomata.machines.formats import FORMATS

    if is_catalog_name(str(path)) or not os.path.isfile(path := literal.split(path)[0]):  # noqa: PTH113 (Path's can raise)
        return False
    if (suffix := Path(path).suffix.lower()) in (".csv", ".tsv"):
        text = files.read_text(path, limits.DATASET_FILE_BYTES)
        return abbadingo.recognises(text) or table_layout.recognises(text, path)
    return suffix not in FORMATS
