"""Where compiled kernels are kept, and when they are stale."""

import logging
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

import numba
from numba.core import caching
from numba.core.runtime import rtsys

_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))


@cache
def _announce_compilation() -> None:
    logging.getLogger("streamnb").warning(
        "Compiling streamnb's kernels that this needs. It can take a minute; they are then kept."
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
    _locator_classes = (_NamedFolder, *caching.CacheImpl._locator_classes, _BesideTheSource)


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba checks only a kernel's own file, and would serve stale code for what it calls."""

    _impl_class = _Folders

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(OSError):  # A full or read-only disk only costs the next start its time.
            super().save_overload(sig, data)

    def load_overload(self, sig: object, target_context: object) -> object:
        # Numba would first import its whole compiler, which takes half a second and 50 MB.
        rtsys.initialize(target_context)
        compiled = self._load_overload(sig, target_context)
        if compiled is None:
            _announce_compilation()
        return compiled

    def _index_key(self, sig: object, codegen: object) -> object:
        return super()._index_key(sig, codegen), _SOURCES, numba.config.BOUNDSCHECK
