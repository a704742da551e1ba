"""Compiled functions on disk. Whatever is wrong with the disk costs a compile, and nothing more."""

import hashlib
import os
import pickle
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

from chaomata import files
from chaomata.compiler.target import host
from chaomata.errors import FileError


@cache
def cache_folder(package: Path) -> Path:
    """Named for the processor and for the kernels' source, since Numba misses edits to a callee's file."""
    digest = hashlib.sha256(repr([host(), numba.__version__, llvmlite.__version__]).encode())
    for source in sorted({*Path(__file__).parent.glob("*.py"), *package.glob("*.py")}):
        digest.update(source.read_bytes())
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("chaomata")
    return Path(root) / digest.hexdigest()[:16]


class Files:
    """A file for each signature, named for it and with a checksum.

    Numba numbers its files in an index that it does not lock, so two processes can give one number to
    different code. It would also run whatever a damaged file holds.
    """

    def __init__(self, stem: Path) -> None:
        self.stem = stem

    def _path(self, key: Any) -> Path:
        return Path(f"{self.stem}.{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.nbc")

    def save(self, key: Any, data: Any) -> None:
        body = dumps((key, data))
        with suppress(OSError, FileError):
            files.write(self._path(key), body + hashlib.sha256(body).digest(), overwrite=True)

    def load(self, key: Any) -> Any:
        with suppress(OSError):
            content = self._path(key).read_bytes()
            if content[-32:] == hashlib.sha256(content[:-32]).digest():
                stored, data = pickle.loads(content[:-32])
                return data if stored == key else None
        return None


class Cache(FunctionCache):
    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file: Any = Files(Path(self.cache_path) / self._impl.filename_base)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)
