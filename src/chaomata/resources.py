"""The machine's cores and memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import psutil
from threadpoolctl import ThreadpoolController

from chaomata.errors import LimitError

_lock = threading.Lock()
_holders: list[Any] = []


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread, so that its rounding does not depend on the thread count.

    The limit is the whole process's, so the last thread to leave is the one that lifts it.
    """
    with _lock:
        _holders.append(_holders[0] if _holders else _controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            limiter = _holders.pop()
            if not _holders:
                limiter.restore_original_limits()


def require_memory(size: int, cause: str) -> None:
    """Raise unless `size` bytes are free. `cause` names the settings that ask for them."""
    if size > 2**26 and size > (free := psutil.virtual_memory().available):
        raise LimitError(
            f"{cause} would need {size / 2**30:,.1f} GiB of memory, and {free / 2**30:,.1f} GiB is free."
        )
