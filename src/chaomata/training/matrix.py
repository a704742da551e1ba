"""The user's own feedback matrix."""

import io
import os
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chaomata import files, limits
from chaomata.csv_text import read_rows
from chaomata.errors import FileError, SettingError
from chaomata.files import PathLike


def read_matrix(source: Any) -> tuple[tuple[float, ...], ...]:
    """The numbers of an array, or of a .npy or text file: settings hold content, not a path."""
    if isinstance(source, str | os.PathLike):
        source = (_read_npy if Path(source).suffix.lower() == ".npy" else _read_table)(source)
    try:
        if np.iscomplexobj(source):
            raise TypeError("its numbers are complex")
        matrix = np.asarray(source, np.float64)
    except (ValueError, TypeError, OverflowError) as error:
        raise SettingError(f"feedback_matrix must be an array, or a .npy or .csv file: {error}.") from error
    if matrix.ndim != 2 or not matrix.size:
        raise SettingError(f"feedback_matrix must be a matrix of numbers; its shape is {matrix.shape}.")
    if not (usable := np.abs(matrix) <= np.finfo(np.float32).max).all():
        row, column = np.argwhere(~usable)[0]
        raise SettingError(
            f"feedback_matrix has {matrix[row, column]} in row {row + 1}, column {column + 1}; "
            "its numbers must be finite in float32."
        )
    return tuple(map(tuple, matrix.tolist()))


def _read_npy(path: PathLike) -> NDArray[Any]:
    """A view of the file's bytes. `np.load` would first allocate whatever shape the header claims."""
    stream = io.BytesIO(files.read_bytes(path, limits.NETWORK_FILE_BYTES))
    try:
        np.lib.format.read_magic(stream)
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
        if dtype.kind not in "biuf":
            raise ValueError(f"it holds {dtype}")
        return np.frombuffer(stream.read(), dtype).reshape(shape, order="F" if by_column else "C")
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise FileError(f"{path} is not a whole .npy file of real numbers ({error}).") from error


def _read_table(path: PathLike) -> list[list[float]]:
    """Rows as a spreadsheet saves them, or with spaces between and # comments, as `np.savetxt` does."""
    lines = files.read_text(path, limits.NETWORK_FILE_BYTES).splitlines()
    rows: list[list[float]] = []
    for line, cells in read_rows("\n".join("" if text.startswith("#") else text for text in lines), path):
        try:
            rows.append([float(cell) for cell in (cells if len(cells) > 1 else cells[0].split())])
        except ValueError as error:
            raise FileError(
                f"{path}, line {line}: {error}. A matrix file holds numbers alone, with a decimal point, "
                "and no header or row names."
            ) from error
        if len(rows[-1]) != len(rows[0]):
            raise FileError(
                f"{path}, line {line}: the row has {len(rows[-1])} numbers, but the first has {len(rows[0])}."
            )
    return rows
