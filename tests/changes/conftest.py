import pytest

from tests.pipeline.conftest import bench, local_bench, open_bench, wide_bench, wide_local_bench

__all__ = ["bench", "local_bench", "open_bench", "wide_bench", "wide_local_bench"]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    """The commands save the model that they replace in the current folder."""
    monkeypatch.chdir(tmp_path)
