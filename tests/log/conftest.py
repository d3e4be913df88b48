import pytest

from streamnb.log import connect


@pytest.fixture
def open_log():
    """`connect`, with everything closed after the test."""
    logs = []

    def open_log(address):
        logs.append(connect(address))
        return logs[-1]

    yield open_log
    for log in logs:
        log.close()


@pytest.fixture
def log(open_log, address):
    return open_log(address)


@pytest.fixture
def topic(log, name):
    log.create_topic(f"{name}.in", 1)
    return f"{name}.in"


@pytest.fixture
def output(log, name):
    log.create_topic(f"{name}.out", 1)
    return f"{name}.out"
