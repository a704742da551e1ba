"""Reading and writing files without losing anything."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chaomata.errors import FileError, LimitError, SettingError

PathLike = str | os.PathLike[str]


def read_bytes(path: PathLike, limit: int) -> bytes:
    """The content of a file of at most `limit` bytes."""
    if not isinstance(path, str | os.PathLike):
        raise SettingError(f"Expected the path of a file, not a {type(path).__name__}.")
    try:
        if not Path(path).is_file():
            raise FileError(f"{path}: {'not a file' if Path(path).exists() else 'no such file'}.")
        if (size := Path(path).stat().st_size) > limit:
            raise LimitError(f"{path} has {size:,} bytes; the limit for this kind of file is {limit:,}.")
        return Path(path).read_bytes()
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}.") from error


def read_text(path: PathLike, limit: int) -> str:
    """The content of a UTF-8 file of at most `limit` bytes."""
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise FileError(
            f"{path} is not UTF-8 text (byte {error.start}). If it is the file that you meant to give here, "
            "save it as plain text in UTF-8."
        ) from error


def refuse_existing(path: PathLike) -> None:
    """Raise if `path` exists. Call it before long work whose result goes there."""
    if os.path.lexists(path):
        raise FileError(f"{path} already exists. Choose another name, or remove it first.")


def require_writable(path: PathLike) -> None:
    """Raise if `path` could not be created. Call it before long work whose result goes there."""
    folder = next(parent for parent in Path(path).absolute().parents if os.path.lexists(parent))
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
        raise FileError(f"Cannot write {path}: {folder} is not a folder that you can write in.")


def require_new(*paths: PathLike) -> None:
    """Raise unless each of `paths` is free and can be created."""
    for path in paths:
        refuse_existing(path)
        require_writable(path)


@contextmanager
def writing(path: PathLike, *, overwrite: bool = False) -> Iterator[Path]:
    """Yield a scratch path beside `path`, and rename it into place if the block succeeds.

    Readers see the old file or the whole new one, never a part.
    """
    path = Path(path)
    if not overwrite:
        refuse_existing(path)
    scratch = path.parent / f".{uuid.uuid4().hex}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror or error}.") from error


def write(path: PathLike, content: str | bytes, *, overwrite: bool = False) -> None:
    """Write a whole file atomically; text is written as UTF-8."""
    with writing(path, overwrite=overwrite) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)
