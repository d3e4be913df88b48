"""A worker that compiles after joining its group holds up its partitions."""

import sys

import pytest

from tests.support.command import run

pytestmark = pytest.mark.slow

# Numba names each file of its cache that it loads or saves, and so each kernel that is new.
SCRIPT = """
import sys
from streamnb.model.settings import Settings
from streamnb.records.packing import warm_up
from tests.pipeline.test_backlogs import batch_of, new_learner, rows_of, scorer_after

rows, service = list(rows_of(3000)), sys.argv[1]
getattr(warm_up, f"warm_up_{service}")(Settings.for_new_model())
print("joined")
# A scorer's model comes from a batch that is too small for a learner's own kernels.
learnt = new_learner().process(batch_of("examples", rows if service == "learner" else rows[:100]))
if service == "scorer":
    scorer_after(learnt)().process(batch_of("events", rows))
"""


@pytest.mark.parametrize("service", ["learner", "scorer"])
def test_a_backlog_needs_no_kernel_that_the_warm_up_left_out(service, pytestconfig):
    environment = {"NUMBA_DEBUG_CACHE": "1", "PYTHONPATH": str(pytestconfig.rootpath)}
    printed = run(program=[sys.executable, "-c", SCRIPT, service], environment=environment).stdout
    before, after = printed.split("joined\n")
    assert "learn_rows" in before
    assert after == ""
