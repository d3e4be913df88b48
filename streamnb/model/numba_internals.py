"""The private names of Numba and llvmlite that streamnb uses, with the other `numba_` modules.

A release of Numba may rename any of them. An override or an attribute with an outdated name would
be ignored in silence, and stale kernels could be loaded. So importing this checks each name.
"""

import hashlib
import inspect
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import cache, reduce
from pathlib import Path
from typing import Any

import numba
from llvmlite import ir
from numba.core import caching, cgutils, cpu, dispatcher, runtime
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
require(runtime, "rtsys.initialize")
require(
    dispatcher,
    "Dispatcher.compile",
    uses=("_cache", "load_overload", "save_overload", "entry_point"),
)
require(caching, "IndexDataCacheFile")
require(caching, "FunctionCache.__init__", uses=("_impl_class", "_impl", "filename_base"))
require(caching, "FunctionCache.cache_path")
require(caching, "FunctionCache._index_key")
require(caching, "FunctionCache._load_overload", uses=("_index_key", "_cache_file"))
require(caching, "FunctionCache.save_overload", uses=("_save_overload",))
require(caching, "FunctionCache._save_overload", uses=("_index_key", "_cache_file"))
require(caching, "CompileResultCacheImpl.__init__", uses=("_locator_classes",))
require(caching, "CompileResultCacheImpl._locator_classes")
require(caching, "UserProvidedCacheLocator.ensure_cache_path")
require(caching, "InTreeCacheLocator.from_function", uses=("ensure_cache_path",))


@cache
def _folder_digest(folder: Path) -> str:
    paths = sorted(folder.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()[:12]


_MODEL_DIGEST = _folder_digest(Path(__file__).parent)


@cache
def _announce_compilation() -> None:
    logging.getLogger("streamnb").warning(
        "Compiling streamnb's kernels that this needs. It takes some seconds; they are then kept."
    )


class _NamedFolder(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    """NUMBA_CACHE_DIR. Numba would pass over a warm one that is read-only, as in an image."""

    def ensure_cache_path(self) -> None:
        with suppress(OSError):
            super().ensure_cache_path()


class _BesideTheSource(caching.InTreeCacheLocator):  # type: ignore[misc]
    """The last resort, where no folder can be written: use what is there, and compile the rest."""

    def ensure_cache_path(self) -> None:
        pass


class _Folders(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (
        _NamedFolder,
        *caching.CompileResultCacheImpl._locator_classes,
        _BesideTheSource,
    )


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """A kernel is fresh while the contents of the files in its folder and in model/ are the same.

    Numba checks only a kernel's own file, and would serve stale code for what the kernel calls.
    """

    _impl_class = _Folders

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # With the digest in their names, the files of other versions are never even opened.
        name = f"{_MODEL_DIGEST}.{self._impl.filename_base}"
        own_source = _folder_digest(Path(inspect.getfile(function)).parent)
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, name, own_source)

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(OSError):  # A full or read-only disk only costs the next start its time.
            super().save_overload(sig, data)

    def load_overload(self, sig: object, target_context: object) -> object:
        # Numba would first import its whole compiler, which takes half a second and 50 MB.
        runtime.rtsys.initialize(target_context)
        compiled = self._load_overload(sig, target_context)
        if compiled is None:
            _announce_compilation()
        return compiled

    def _index_key(self, sig: object, codegen: object) -> object:
        return super()._index_key(sig, codegen), numba.config.BOUNDSCHECK


def cache_on_disk(compiled: Any) -> None:
    compiled._cache = _KernelCache(compiled.py_func)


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
