import pytest

from tests.support.late_labels import LateLabels


@pytest.fixture
def late(local_bench, tmp_path):
    """On the embedded log."""
    return LateLabels(local_bench, tmp_path / "state")


@pytest.fixture
def wide_late(wide_bench, tmp_path):
    """Three partitions, on each back end."""
    return LateLabels(wide_bench, tmp_path / "state")
