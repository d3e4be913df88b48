import math

import numba
import pytest

from streamnb.model.jit import row_kernel
from streamnb.model.threads import as_helper, cpu_limit

HOLDS_GIL = numba.types.ExternalFunction("PyGILState_Check", numba.int32())


@pytest.mark.parametrize(
    ("files", "limit"),
    [
        ({}, math.inf),
        ({"cpu.max": "max 100000"}, math.inf),
        ({"cpu.max": "150000 100000"}, 1.5),
        ({"pod/cpu.max": "200000 100000", "pod/app/cpu.max": "max 100000"}, 2),
        ({"pod/cpu.max": "200000 100000", "pod/app/cpu.max": "50000 100000"}, 0.5),
        ({"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, math.inf),
    ],
)
def test_the_limit_is_the_lowest_quota_above_the_process(tmp_path, files, limit):
    named = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (named | {"proc/self/cgroup": "0::/pod/app"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert cpu_limit(tmp_path) == limit


def test_only_a_helpers_kernel_lets_go_of_the_gil():
    @row_kernel
    def check(_, __):
        return HOLDS_GIL()

    with as_helper():
        assert not check((1,), 0)
    assert check((1,), 0)
