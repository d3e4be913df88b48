"""A run with NUMBA_BOUNDSCHECK=1 proves something only if the kernels then check their indexes."""

import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from streamnb.model.jit import row_kernel

pytestmark = pytest.mark.slow

# The index is past the end of a view but inside its array, so the unchecked read is harmless.
SCRIPT = """
import numpy as np
from streamnb.model.jit import inline, kernel, subroutine

@inline
def innermost(values, at):
    return values[np.uint64(at)]

@subroutine
def inner(values, at):
    return innermost(values, at)

@kernel
def outer(values, at):
    return inner(values, at)

try:
    print(outer(np.arange(8)[:4], 4))
except IndexError:
    print("caught")
"""


def test_bounds_checks_catch_an_index_even_after_unchecked_code_was_cached(tmp_path):
    script = tmp_path / "past_the_end.py"
    script.write_text(SCRIPT)

    def run(checks):
        environment = os.environ | {"NUMBA_BOUNDSCHECK": checks}
        return subprocess.check_output([sys.executable, script], env=environment, text=True).strip()

    assert [run("0"), run("1")] == ["4", "caught"]


def test_bounds_checks_catch_a_row_kernel_that_is_given_other_types(monkeypatch):
    @row_kernel
    def first(arrays, formula, weights):
        return arrays[0][0]

    assert first((np.ones(1),), None, None) == 1
    monkeypatch.setattr(numba.config, "BOUNDSCHECK", 1)
    with pytest.raises(TypeError, match="first called with other types"):
        first((np.ones(1, np.int64),), None, None)
