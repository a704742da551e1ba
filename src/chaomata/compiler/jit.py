"""Numba's options, in one place."""

import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from chaomata.compiler.cache import Cache, cache_folder
from chaomata.compiler.target import config

Function = TypeVar("Function", bound=Callable[..., Any])

_njit: Any = numba.njit  # Compiled functions keep their own signatures for the type checker.
_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    # Without "nnan" and "ninf", so that divergence is still seen.
    "fastmath": {"contract", "reassoc", "nsz"},
    # No reference counting, and so no allocation: callers own every array.
    "_nrt": False,
    "no_cfunc_wrapper": True,
}


class _Announcer(event.Listener):
    """Says why nothing seems to happen while an entry point that is not in the cache compiles."""

    def __init__(self) -> None:
        self.unannounced: set[Any] = set()

    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"] in self.unannounced:
            self.unannounced.clear()
            logging.getLogger("chaomata").warning(
                "Compiling for this machine, which takes some seconds once."
            )

    def on_end(self, ended: event.Event) -> None:
        pass


_announcer = _Announcer()
event.register("numba:compile", _announcer)


def inner(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return _njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def entry(function: Function) -> Function:
    """Compile a function for Python to call. It releases the interpreter lock and is cached on disk."""
    dispatcher = _njit(nogil=True, **_OPTIONS)(function)
    with global_compiler_lock:
        usual, config.CACHE_DIR = (
            config.CACHE_DIR,
            str(cache_folder(Path(function.__code__.co_filename).parent)),
        )
        # With no writable folder Numba raises, and each process compiles for itself.
        with suppress(RuntimeError):
            dispatcher._cache = Cache(function)
        config.CACHE_DIR = usual
    _announcer.unannounced.add(dispatcher)
    return dispatcher
