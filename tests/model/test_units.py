"""Subroutines that are compiled apart, by this process or by a child."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SCRIPT = """
import os, sys, threading
from streamnb.model import forking, numba_units, threads
from streamnb.model.jit import apart, kernel

@apart
def doubled(number: int) -> int:
    return 2 * number

@kernel
def one_more(number):
    return doubled(number) + 1

@kernel
def one_less(number):
    return doubled(number) - 1

def noting(unit, compile=numba_units._Unit._compile, parent=os.getpid()):
    print("parent" if os.getpid() == parent else "child", flush=True)
    if os.getpid() != parent and "killed" in sys.argv:
        os.kill(os.getpid(), 9)
    if os.getpid() != parent and "orphaned" in sys.argv:
        os.kill(parent, 9)
        threading.Event().wait()
    compile(unit)

numba_units._Unit._compile = noting
threads.usable_cores = lambda: 1 if "one-core" in sys.argv else 2
if "library" not in sys.argv:
    forking.allow_forks()
if "thread" in sys.argv:
    threading.Thread(target=threading.Event().wait, daemon=True).start()
print((one_less if "other" in sys.argv else one_more)(20))
"""


@pytest.fixture
def printed(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(SCRIPT)

    def run(*arguments):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, script, *arguments]
        return subprocess.check_output(command, env=environment, text=True).split()

    return run


@pytest.mark.parametrize("reason", ["library", "thread", "one-core"])
def test_no_child_is_forked_where_that_is_unsafe_or_useless(printed, reason):
    assert printed(reason) == ["parent", "41"]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")
def test_a_unit_is_compiled_once_for_all_kernels_and_again_if_it_is_lost(printed, tmp_path):
    assert printed() == ["child", "41"]
    assert printed() == ["41"]
    assert printed("other") == ["39"]
    (unit,) = Path(tmp_path, "cache").rglob("*.doubled.*.nbc")
    unit.unlink()
    assert printed("killed") == ["child", "parent", "41"]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux forks.")
def test_a_child_does_not_hold_the_output_of_a_killed_command_open(printed):
    with pytest.raises(subprocess.CalledProcessError) as ending:
        printed("orphaned")
    assert ending.value.stdout == "child\n"
