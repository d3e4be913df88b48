"""A Numba that has renamed a private name must stop the import, not load stale kernels."""

import runpy

import pytest
from numba.core import caching, cgutils, cpu, dispatcher

from streamnb.model import numba_cache, numba_internals


def import_afresh():
    for module in numba_internals, numba_cache:
        runpy.run_path(module.__file__)


@pytest.mark.parametrize(
    ("owner", "name"),
    [
        (caching.Cache, "_index_key"),
        (caching.Cache, "_load_overload"),
        (caching.Cache, "save_overload"),
        (caching.CacheImpl, "_locator_classes"),
        (caching._CacheLocator, "ensure_cache_path"),
        (caching, "IndexDataCacheFile"),
        (cgutils, "get_or_insert_function"),
        (cpu.CPUTargetOptions.__base__, "_nrt"),
    ],
)
def test_a_private_name_that_is_gone_stops_the_import(monkeypatch, owner, name):
    import_afresh()
    monkeypatch.delattr(owner, name)
    with pytest.raises(ImportError, match=f"relies on .*{name}, which Numba"):
        import_afresh()


@pytest.mark.parametrize(
    ("owner", "method", "name"),
    [
        (dispatcher.Dispatcher, "compile", "_cache"),
        (dispatcher.Dispatcher, "compile", "load_overload"),
        (caching.Cache, "__init__", "_impl_class"),
        (caching.Cache, "_load_overload", "_cache_file"),
        (caching.Cache, "_save_overload", "_index_key"),
    ],
)
def test_a_private_name_that_numba_no_longer_uses_stops_the_import(
    monkeypatch, owner, method, name
):
    function = getattr(owner, method)
    renamed = tuple("renamed" if each == name else each for each in function.__code__.co_names)
    monkeypatch.setattr(function, "__code__", function.__code__.replace(co_names=renamed))
    with pytest.raises(ImportError, match=f"relies on {name}, which Numba"):
        import_afresh()
