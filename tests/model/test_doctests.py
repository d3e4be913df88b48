import doctest
import importlib
import pkgutil

import pytest

import streamnb.analysis
import streamnb.model
import streamnb.monitor
import streamnb.pipeline.metrics


@pytest.mark.parametrize(
    "package", [streamnb.model, streamnb.analysis, streamnb.monitor, streamnb.pipeline.metrics]
)
def test_the_examples_in_docstrings_hold(package):
    modules = pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    results = [doctest.testmod(importlib.import_module(module.name)) for module in modules]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
