"""Whether a Python loop over a word's steps treats them all alike.

A trace sees a few steps, and `if step == 5000` leaves no mark on those. So code that holds the length as a
plain number may only pass values around: it may not compare, compute, slice or branch, except on None.
"""

import builtins
import dis
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType, ModuleType
from typing import Any
from unittest.mock import patch

import torch

_LIBRARIES = {"torch", "chaomata", "numpy", *sys.stdlib_module_names} - {"__main__"}
_BUILTINS = (enumerate, len, list, range, super, tuple)
_LOOKUPS = {name for kind in (dict, list, set, int) for name in dir(kind)} - {"append", "__call__"}
# Beginnings of names, since each Python has its own variants. An unknown instruction is not harmless.
_HARMLESS = (
    "LOAD_", "STORE_", "CALL", "PRECALL", "KW_NAMES", "PUSH_NULL", "RESUME", "RETURN_", "MAKE_",
    "SET_FUNCTION", "BUILD_TUPLE", "BUILD_LIST", "LIST_", "UNPACK_SEQUENCE", "COPY", "SWAP", "NOP",
    "NOT_TAKEN", "GET_ITER", "FOR_ITER", "END_FOR", "POP_ITER", "POP_TOP", "JUMP_FORWARD", "JUMP_BACKWARD",
    "EXTENDED_ARG", "RERAISE",
)  # fmt: skip


@contextmanager
def watched(frames: set[FrameType], fail: Callable[[str], Any]) -> Iterator[None]:
    """Add each of the user's functions that is called to `frames`. TorchScript cannot be read, and fails."""

    def note(frame: FrameType, *_: Any) -> None:
        home = str(frame.f_globals.get("__name__")).partition(".")[0]
        if home not in _LIBRARIES and not home.startswith("namedtuple_"):
            frames.add(frame)

    def guarded(call: Any) -> Any:
        return lambda *given, **more: (
            fail("forward runs TorchScript") if sys.gettrace() is note else call(*given, **more)
        )

    with ExitStack() as stack:
        for kind in torch._C.ScriptFunction, torch._C.ScriptMethod:
            stack.enter_context(patch.object(kind, "__call__", guarded(kind.__call__)))
        if gc.isenabled():  # The collector's callbacks would pass for the user's functions.
            stack.callback(gc.enable)
            gc.disable()
        stack.callback(sys.settrace, sys.gettrace())
        sys.settrace(note)
        yield


def _is_plain(value: object) -> bool:
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None) or ""
    library = callable(value) or isinstance(value, ModuleType)
    return not isinstance(value, slice) and (
        not library or home.partition(".")[0] == "torch" or hasattr(value, "forward") or value in _BUILTINS
    )


def counts_steps(frame: FrameType) -> str | None:
    """The first line of a function that could tell one step from another, if there is one."""
    names, earlier = vars(builtins) | frame.f_globals | dict(frame.f_locals), [0, 0]
    previous = ""
    if any(isinstance(value, slice) for value in frame.f_locals.values()):
        return f"a slice in {frame.f_code.co_name}"
    for instruction in dis.get_instructions(frame.f_code):
        name, value = instruction.opname, instruction.argval
        if name in ("LOAD_GLOBAL", "LOAD_DEREF"):
            harmless = _is_plain(names.get(value))
        elif name in ("LOAD_ATTR", "LOAD_METHOD"):
            harmless = value not in _LOOKUPS
        elif name == "BINARY_SUBSCR" or instruction.argrepr == "[]":  # An attribute could hold a slice.
            harmless = previous.startswith(
                ("LOAD_FAST", "LOAD_CONST", "LOAD_SMALL_INT", "BUILD_", "STORE_FAST")
            )
        elif name == "BUILD_SLICE" or isinstance(value, slice):
            harmless = value == slice(None) or (value, earlier) == (2, [None, None])
        else:
            harmless = name.startswith(_HARMLESS) or name.endswith("_NONE")
        if not harmless:
            return f"line {instruction.positions and instruction.positions.lineno} of {frame.f_code.co_name}"
        earlier, previous = [earlier[1], value if name == "LOAD_CONST" else 0], name
    return None
