"""Treat subnormal numbers as zero while training.

Errors that vanish over many steps reach them, and x86 processors handle them up to a hundred times slower.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from chaomata.compiler.target import host

_FLUSH_TO_ZERO, _DENORMALS_ARE_ZERO = 0x8000, 0x0040


def _control_register(builder: ir.IRBuilder, instruction: str, value: ir.Value) -> ir.Value:
    slot = cgutils.alloca_once_value(builder, value)
    if host().is_x86:
        signature = ir.FunctionType(ir.VoidType(), [slot.type])
        builder.call(
            cgutils.get_or_insert_function(builder.module, signature, f"llvm.x86.sse.{instruction}"), [slot]
        )
    return builder.load(slot)


@intrinsic
def _flush(typing_context: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> ir.Value:
        mode = _control_register(builder, "stmxcsr", ir.IntType(32)(0))
        _control_register(
            builder, "ldmxcsr", builder.or_(mode, mode.type(_FLUSH_TO_ZERO | _DENORMALS_ARE_ZERO))
        )
        return mode

    return types.int32(), generate


@intrinsic
def _restore(typing_context: Any, mode: Any) -> Any:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        _control_register(builder, "ldmxcsr", values[0])

    return types.void(types.int32), generate


flush_subnormals: Any = _flush
"""In Numba code: turn flushing on for this thread, and return the mode to pass to `restore_float_mode`."""
restore_float_mode: Any = _restore
