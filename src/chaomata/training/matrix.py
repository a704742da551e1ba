"""The user's own feedback matrix."""

import io
import os
from pathlib import Path
from typing import Any

import numpy as np

from chaomata import files, limits
from chaomata.errors import SettingError


def read_matrix(source: Any) -> tuple[tuple[float, ...], ...]:
    """The numbers of an array, or of a .npy or comma-separated file: settings hold content, not a path."""
    try:
        if not isinstance(source, str | os.PathLike):
            matrix = np.asarray(source, np.float64)
        elif Path(source).suffix.lower() == ".npy":
            matrix = np.load(io.BytesIO(files.read_bytes(source, limits.NETWORK_FILE_BYTES))).astype(
                np.float64, casting="same_kind"
            )
        else:
            matrix = np.loadtxt(
                io.StringIO(files.read_text(source, limits.NETWORK_FILE_BYTES)), delimiter=",", ndmin=2
            )
    except (ValueError, TypeError, EOFError) as error:
        raise SettingError(
            f"feedback_matrix must be an array, a .npy file or comma-separated numbers: {error}"
        ) from error
    if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
        raise SettingError(
            f"feedback_matrix must be a matrix of finite numbers; its shape is {matrix.shape}."
        )
    return tuple(map(tuple, matrix.tolist()))
