"""How kernels are compiled.

Kernels allocate nothing: Python sizes every array beforehand. That lets Numba leave out reference
counting, which otherwise costs more than the work done per token. Those that read rows hold the
GIL, so each call is atomic among threads, unless the caller is one of the helpers in `threads`.
"""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba import config
from numpy.typing import NDArray

from streamnb.model.numba_cache import cache_on_disk
from streamnb.model.numba_internals import KERNEL_OPTIONS, entry_point
from streamnb.model.numba_linking import KernelCompiler, compile_into_callers
from streamnb.model.numba_units import compile_apart
from streamnb.model.threads import this_thread

Bytes: TypeAlias = NDArray[np.uint8]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Structs: TypeAlias = NDArray[Any]
Struct: TypeAlias = Any  # One element of `Structs`.

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    compiled = numba.njit(pipeline_class=KernelCompiler, **KERNEL_OPTIONS)(function)
    cache_on_disk(compiled)
    return cast(Function, compiled)


def upkeep_kernel(function: Function) -> Function:
    """A `kernel` that may pass over a whole table, so it lets other threads run meanwhile.

    It must use no workspace, and only tables that its caller has to itself.
    """
    compiled = numba.njit(nogil=True, pipeline_class=KernelCompiler, **KERNEL_OPTIONS)(function)
    cache_on_disk(compiled)
    return cast(Function, compiled)


def row_kernel(function: Function) -> Function:
    """A `kernel` that is called for single rows, and skips Numba's check of argument types.

    That check takes longer than scoring a row. So the types must always be the same, but for the
    length of the first argument, and which of the last two are None. With bounds checks on, that
    is checked too.
    """
    compiled: Any = kernel(function)
    entries: dict[tuple[int, bool, bool], Callable[..., Any]] = {}

    def call(*arguments: Any) -> Any:
        variant = len(arguments[0]), arguments[-2] is None, arguments[-1] is None
        entry = entries.get(variant)
        if entry is None or config.BOUNDSCHECK:
            types = tuple(map(numba.typeof, arguments))
            entry = entry_point(compiled, types)
            if entries.setdefault(variant, entry) is not entry:
                raise TypeError(f"{function.__name__} was first called with other types: {types}")
        return entry(*arguments) if this_thread.scratch is None else entry(*arguments, nogil=True)

    return cast(Function, call)


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels call, and only with positional arguments."""
    compile_into_callers(function, is_inlined=False)
    return function


def inline(function: Function) -> Function:
    """A `subroutine` that is copied into each caller, as suits a small one or an inner loop."""
    compile_into_callers(function, is_inlined=True)
    return function


def apart(function: Function) -> Function:
    """A large `subroutine` that is compiled once, as a unit. It cannot call another such.

    Callers do not wait for it, so its annotation must give what it returns: int, bool or None.
    """
    compile_apart(function)
    return function
