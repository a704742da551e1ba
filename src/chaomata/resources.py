"""The machine's cores and memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import psutil
from threadpoolctl import ThreadpoolController

from chaomata.errors import LimitError

# The files of a group's limit and use, and the prefix of the counts that take in the groups below it.
_CGROUPS = "memory.max", "memory.current", ""
_FIRST_CGROUPS = "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"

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


def _left_in_groups(root: Path, memberships: str) -> Iterator[int]:
    """What each control group above this process has left. Cached files count as free, as they can be."""
    for line in memberships.splitlines():
        _, controllers, group = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            limit, used, prefix = _FIRST_CGROUPS if controllers else _CGROUPS
            # A container sees its own group at the root, whatever name the list gives it.
            for part in (name := Path(group.lstrip("/")), *name.parents):
                folder = root / ("memory" if controllers else "") / part
                with suppress(OSError, ValueError):  # No such group, or a limit of "max".
                    counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    cached = sum(
                        int(counts.get(f"{prefix}{kind}_file", 0)) for kind in ("active", "inactive")
                    )
                    yield int((folder / limit).read_text()) - int((folder / used).read_text()) + cached


def free_memory() -> int:
    """The bytes left to this process: on the machine, under `ulimit`, and in its container or job."""
    left = [psutil.virtual_memory().available]
    if psutil.LINUX:
        process = psutil.Process()
        used = process.memory_info()
        for kind, size in (psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                left.append(limit - size)
        with suppress(OSError):
            left += _left_in_groups(Path("/sys/fs/cgroup"), Path("/proc/self/cgroup").read_text())
    return max(0, min(left))


def require_memory(size: int, cause: str) -> None:
    """Raise unless `size` bytes are free. `cause` names the settings that ask for them."""
    if size > 2**26 and size > (free := free_memory()):
        raise LimitError(
            f"{cause} would need {size / 2**30:,.1f} GiB of memory, and {free / 2**30:,.1f} GiB is free."
        )
