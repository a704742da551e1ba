"""Compile a function written with `vectors`, and call it from Python or from Numba."""

import ctypes
import hashlib
import inspect
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from chaomata.compiler.cache import Files, cache_folder
from chaomata.compiler.target import Target, host
from chaomata.compiler.vectors import FLOAT, INT64, POINTER, Array, Code, Index, Vector

Writer = Callable[..., None]
"""`writer(code, shape, *arguments)`, whose arguments are annotated `Array`, `Index` or `Vector`.

A caller passes an array, an integer or a float (which fills every lane) for them.
"""

_TYPES = {Array: (POINTER, ctypes.c_void_p), Index: (INT64, ctypes.c_int64), Vector: (FLOAT, ctypes.c_float)}


def _kinds(writer: Writer) -> list[Any]:
    return [parameter.annotation for parameter in inspect.signature(writer).parameters.values()][2:]


def write(writer: Writer, shape: Any, target: Target) -> str:
    """The LLVM module that holds `writer`'s function for this shape and processor."""
    kinds = _kinds(writer)
    module = ir.Module()
    module.triple = target.triple
    signature = ir.FunctionType(ir.VoidType(), [_TYPES[kind][0] for kind in kinds])
    function = ir.Function(module, signature, writer.__name__)
    function.attributes.add("nounwind")
    code = Code(function, target)
    pairs = zip(kinds, function.args, strict=True)
    writer(
        code, shape, *(code.splat(value) if kind is Vector else kind(code, value) for kind, value in pairs)
    )
    code.builder.ret_void()
    return str(module)


class Routine:
    """Machine code for one shape. It checks nothing: callers size the arrays from the same shape.

    `address` is valid while this object lives.
    """

    def __init__(self, writer: Writer, shape: Any) -> None:
        text = write(writer, shape, host())
        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(text), host().machine())
        # The code is kept under a digest of its whole source, so it can never be another shape's.
        stored = Files(cache_folder(Path(__file__).parent) / "routines" / writer.__name__)
        key = hashlib.sha256(text.encode()).hexdigest()
        self._engine.set_object_cache(lambda _, code: stored.save(key, code), lambda _: stored.load(key))
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address(writer.__name__)
        self._function = ctypes.CFUNCTYPE(None, *(_TYPES[kind][1] for kind in _kinds(writer)))(self.address)

    def __call__(self, *arguments: Any) -> None:
        self._function(*[item.ctypes.data if isinstance(item, np.ndarray) else item for item in arguments])


_routine = lru_cache(maxsize=512)(Routine)


def compiled(writer: Writer, shape: Any) -> Routine:
    """`writer`'s routine for a hashable shape, compiled at most once in a process."""
    with global_compiler_lock:
        return _routine(writer, shape)


@intrinsic
def _call(typing_context: Any, address: Any, *arguments: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        passed = []
        for kind, value in zip(arguments, cgutils.unpack_tuple(builder, values[1]), strict=True):
            if isinstance(kind, types.Array):
                passed.append(context.make_array(kind)(context, builder, value).data)
            else:
                wanted = types.float32 if isinstance(kind, types.Float) else types.int64
                passed.append(context.cast(builder, value, kind, wanted))
        function = ir.FunctionType(ir.VoidType(), [value.type for value in passed])
        builder.call(builder.inttoptr(values[0], function.as_pointer()), passed)

    return types.void(types.int64, types.StarArgTuple.from_types(arguments)), generate


call: Any = _call
"""In Numba code, `call(routine.address, *arguments)` runs a routine."""
