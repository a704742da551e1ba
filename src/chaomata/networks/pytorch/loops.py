"""Whether a Python loop over a word's steps treats them all alike.

A trace sees a few steps, and `if step == 5000` leaves no mark on those. So code that holds the length as a
plain number may only pass values around: it may not compare, compute, slice or branch, except on None.
"""

import builtins
import dis
import sys
from collections.abc import Iterator
from types import FrameType, ModuleType

_LIBRARIES = {"torch", "chaomata", "numpy", *sys.stdlib_module_names} - {"__main__"}
_BUILTINS = (enumerate, len, list, range, super, tuple)
# Beginnings of names, since each Python has its own variants. An unknown instruction is not harmless.
_HARMLESS = (
    *(
        "LOAD_",
        "STORE_",
        "CALL",
        "PRECALL",
        "KW_NAMES",
        "PUSH_NULL",
        "RESUME",
        "RETURN_",
        "MAKE_",
        "SET_FUNCTION",
    ),
    *(
        "BUILD_TUPLE",
        "BUILD_LIST",
        "LIST_",
        "UNPACK_SEQUENCE",
        "BINARY_SUBSCR",
        "COPY",
        "SWAP",
        "NOP",
        "NOT_TAKEN",
    ),
    *(
        "GET_ITER",
        "FOR_ITER",
        "END_FOR",
        "POP_ITER",
        "POP_TOP",
        "JUMP_FORWARD",
        "JUMP_BACKWARD",
        "EXTENDED_ARG",
        "RERAISE",
    ),
)


def users_frames(frame: FrameType | None) -> Iterator[FrameType]:
    """The user's own functions among the callers, as far back as the trace."""
    while frame is not None and frame.f_code.co_name != "_traced":
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _LIBRARIES:
            yield frame
        frame = frame.f_back


def _is_plain(value: object) -> bool:
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None) or ""
    library = callable(value) or isinstance(value, ModuleType)
    return not library or home.partition(".")[0] == "torch" or hasattr(value, "forward") or value in _BUILTINS


def counts_steps(frame: FrameType) -> str | None:
    """The first line of a function that could tell one step from another, if there is one."""
    names, earlier = vars(builtins) | frame.f_globals | dict(frame.f_locals), [0, 0]
    for instruction in dis.get_instructions(frame.f_code):
        name, value = instruction.opname, instruction.argval
        if name in ("LOAD_GLOBAL", "LOAD_DEREF"):
            harmless = _is_plain(names.get(value))
        elif name == "BUILD_SLICE" or isinstance(value, slice):
            harmless = value == slice(None) or (value, earlier) == (2, [None, None])
        else:
            harmless = name.startswith(_HARMLESS) or name.endswith("_NONE") or instruction.argrepr == "[]"
        if not harmless:
            return f"line {instruction.positions and instruction.positions.lineno} of {frame.f_code.co_name}"
        earlier = [earlier[1], value if name == "LOAD_CONST" else 0]
    return None
