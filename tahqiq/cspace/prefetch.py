"""This module gives numba LLVM's prefetch instruction, which it does not offer."""

from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic

_FOR_WRITING, _INTO_EVERY_LEVEL, _OF_DATA = 1, 3, 1


@intrinsic
def prefetch(typing: Any, address: Any) -> Any:
    """In compiled code, starts to load the cache line at an address. Any address is safe."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, given: list[ir.Value]) -> None:
        hints = [ir.IntType(32)(hint) for hint in (_FOR_WRITING, _INTO_EVERY_LEVEL, _OF_DATA)]
        arguments = [builder.inttoptr(given[0], ir.IntType(8).as_pointer()), *hints]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind), arguments)

    return numba.void(address), emit
