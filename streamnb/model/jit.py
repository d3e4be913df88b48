"""How kernels are compiled.

Kernels allocate nothing: Python sizes every array beforehand. That lets Numba leave out reference
counting, which otherwise costs more than the work done per token. They hold the GIL, so each call
is atomic among threads.
"""

import logging
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]
Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Structs: TypeAlias = NDArray[Any]
Struct: TypeAlias = Any  # One element of `Structs`.

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


@cache
def _announce_compilation() -> None:
    logging.getLogger("streamnb").warning(
        "Compiling streamnb's kernels for this machine. It takes about 20 s, the first time only."
    )


class _PackageCache(FunctionCache):  # type: ignore[misc]
    """Numba checks only a kernel's own file, and would serve stale code for what it calls."""

    def load_overload(self, sig: object, target_context: object) -> object:
        compiled = super().load_overload(sig, target_context)
        if compiled is None:
            _announce_compilation()
        return compiled

    def _index_key(self, sig: object, codegen: object) -> object:
        return super()._index_key(sig, codegen), _SOURCES, numba.config.BOUNDSCHECK


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and keep the machine code on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    compiled._cache = _PackageCache(function)
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inline(function: Function) -> Function:
    """A `step` that runs per token or per cell, where a call would cost more than its body."""
    compiler = numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
    return cast(Function, compiler(function))
