"""How kernels are compiled.

Kernels allocate nothing: Python sizes every array beforehand. That lets Numba leave out reference
counting, which otherwise costs more than the work done per token. They hold the GIL, so each call
is atomic among threads.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from streamnb.model.kernel_cache import KernelCache

Bytes: TypeAlias = NDArray[np.uint8]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Structs: TypeAlias = NDArray[Any]
Struct: TypeAlias = Any  # One element of `Structs`.

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def row_kernel(function: Function) -> Function:
    """A `kernel` that is called for single rows, without Numba's look at the arguments' types.

    That look takes longer than scoring a row. So the types must always be the same, but for the
    length of the first argument. With bounds checks on, that is checked too.
    """
    compiled: Any = kernel(function)
    entries: dict[int, Callable[..., Any]] = {}

    def call(*arguments: Any) -> Any:
        entry = entries.get(len(arguments[0]))
        if entry is None or numba.config.BOUNDSCHECK:
            types = tuple(map(numba.typeof, arguments))
            entry = compiled.compile(types)
            if entries.setdefault(len(arguments[0]), entry) is not entry:
                raise TypeError(f"{function.__name__} was first called with other types: {types}")
        return entry(*arguments)

    return cast(Function, call)


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """Start loading `array[index]` into the cache. It never faults, whatever the index."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        made = context.make_array(signature.args[0])(context, builder, arguments[0])
        place = context.cast(builder, arguments[1], signature.args[1], numba.intp)
        stride = builder.extract_value(made.strides, 0)
        start = builder.bitcast(made.data, cgutils.voidptr_t)
        int32 = cgutils.int32_t
        type_ = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        hint = cgutils.get_or_insert_function(builder.module, type_, "llvm.prefetch.p0")
        # Read, keep in every cache, data.
        builder.call(
            hint, [builder.gep(start, [builder.mul(place, stride)]), *map(int32, (0, 3, 1))]
        )

    return numba.void(array, index), generate


def step(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inline(function: Function) -> Function:
    """A `step` that is merged into its caller. Passing the tables costs more than most bodies."""
    compiler = numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)
    return cast(Function, compiler(function))


def paste(function: Function) -> Function:
    """An `inline` for a thin function around large ones, which Numba pastes into its caller.

    Every function that is compiled by itself optimises all that it calls once more.
    """
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))
