"""The private names of Numba and llvmlite that streamnb uses, with the other `numba_` modules.

A release of Numba may rename any of them. An override or an attribute with an outdated name would
be ignored in silence, and stale kernels could be loaded. So importing this checks each name.
"""

import inspect
from collections.abc import Callable
from functools import reduce
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, cpu, dispatcher
from numba.extending import intrinsic

# Leave out reference counting and the wrapper for C callers, and divide by zero as NumPy does.
KERNEL_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def require(module: object, path: str, *, uses: tuple[str, ...] = ()) -> None:
    """Fail unless the module has this dotted name, and its code still refers to each of `uses`."""
    found: Any = reduce(lambda owner, name: getattr(owner, name, None), path.split("."), module)
    if found is None:
        missing = [path]
    else:
        missing = [name for name in uses if name not in inspect.unwrap(found).__code__.co_names]
    if missing:
        raise ImportError(
            f"streamnb relies on {', '.join(missing)}, which Numba {numba.__version__} no longer "
            "has or uses. Install a Numba that streamnb supports: pip install --upgrade streamnb"
        )


for _option in KERNEL_OPTIONS:
    require(cpu, f"CPUTargetOptions.{_option}")
for _name in "voidptr_t", "int32_t", "get_or_insert_function":
    require(cgutils, _name)
require(dispatcher, "Dispatcher.compile", uses=("entry_point",))


def entry_point(compiled: Any, types: tuple[Any, ...]) -> Callable[..., Any]:
    """The machine code for these types, which does not check the types of its arguments."""
    entry: Callable[..., Any] = compiled.compile(types)
    return entry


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
        # The three flags mean: for reading, keep in every level of cache, data and not code.
        builder.call(
            hint, [builder.gep(start, [builder.mul(place, stride)]), *map(int32, (0, 3, 1))]
        )

    return numba.void(array, index), generate


@intrinsic  # type: ignore[untyped-decorator]
def trailing_zeros(_typing: Any, word: Any) -> Any:
    """How many of a word's 64 bits are below its lowest 1."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return numba.int64(numba.uint64), generate
