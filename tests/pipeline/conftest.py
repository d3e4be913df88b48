import pytest

from streamnb.model.warm_up import warm_up
from streamnb.pipeline.stream import Stream
from tests.support.streams import Bench


@pytest.fixture
def open_bench(name):
    warm_up()
    logs = []

    def open_bench(address, partitions=1, client=None):
        stream = Stream(address, name, partitions, client)
        logs.append(stream.connect())
        return Bench(stream, logs[-1])

    yield open_bench
    for log in logs:
        log.close()


@pytest.fixture
def bench(open_bench, address):
    """One partition, on each back end."""
    return open_bench(address)


@pytest.fixture
def wide_bench(open_bench, address):
    return open_bench(address, partitions=3)


@pytest.fixture
def wide_local_bench(open_bench, tmp_path):
    return open_bench(f"sqlite:///{tmp_path / 'log.db'}", partitions=3)


@pytest.fixture
def local_bench(open_bench, tmp_path):
    """For what does not depend on the back end."""
    return open_bench(f"sqlite:///{tmp_path / 'log.db'}")
