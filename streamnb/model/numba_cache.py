"""Keeps machine code on disk, for as long as the source that it came from stays the same."""

import hashlib
import inspect
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, dispatcher, runtime

from streamnb.model.numba_internals import require

require(runtime, "rtsys.initialize")
require(
    dispatcher,
    "Dispatcher.compile",
    uses=("_cache", "load_overload", "save_overload"),
)
require(caching, "IndexDataCacheFile")
require(caching, "FunctionCache.__init__", uses=("_impl_class", "_impl", "filename_base"))
require(caching, "FunctionCache.cache_path")
require(caching, "FunctionCache._index_key")
require(caching, "FunctionCache._load_overload", uses=("_index_key", "_cache_file", "rebuild"))
require(caching, "FunctionCache.save_overload", uses=("_save_overload",))
require(caching, "FunctionCache._save_overload", uses=("_index_key", "_cache_file", "reduce"))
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

    def reduce(self, compiled: Any) -> Any:
        return [unit.symbol for unit in compiled.library.units], super().reduce(compiled)

    def rebuild(self, target_context: Any, saved: Any) -> Any:
        """None if a unit has gone from the cache. The kernel is then compiled again."""
        symbols, kernel = saved
        if all(load_unit(symbol, target_context.codegen()) for symbol in symbols):
            return super().rebuild(target_context, kernel)
        return None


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


_loaded_units: dict[str, Any] = {}  # By symbol.


def load_unit(symbol: str, codegen: Any) -> bool:
    """Whether kernels can now call the unit of `numba_units` that has this symbol."""
    if symbol not in _loaded_units and (saved := _unit_file(symbol).load(symbol)):
        _loaded_units[symbol] = codegen.unserialize_library(saved)
    return symbol in _loaded_units


def save_unit(symbol: str, library: Any) -> None:
    _loaded_units[symbol] = library
    with suppress(OSError):
        _unit_file(symbol).save(symbol, library.serialize_using_object_code())


def can_save_units() -> bool:
    return os.access(_unit_folder(), os.W_OK)


def _unit_file(symbol: str) -> Any:
    """Each has an index of its own, since processes save them side by side."""
    return caching.IndexDataCacheFile(_unit_folder(), f"{_MODEL_DIGEST}.{symbol}", _MODEL_DIGEST)


@cache
def _unit_folder() -> str:
    folder: str = _KernelCache(load_unit).cache_path
    return folder
