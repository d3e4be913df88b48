"""Real service processes on a real broker, for the benchmarks that need them."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import psutil

ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith("STREAMNB_")
}


@contextmanager
def process(*arguments):
    """Run `python -m ...` until the block ends."""
    command = [sys.executable, "-m", *map(str, arguments)]
    with psutil.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as child:
        try:
            yield child
        finally:
            if child.poll() is None:
                child.terminate()
            child.communicate()


def service(command, stream, *options):
    where = ["--broker", stream.broker, "--name", stream.name]
    where += ["--client", stream.client] if stream.client else []
    topics = [f"--{role}-topic={topic}" for role, topic in stream.existing_topics.items()]
    return process("streamnb", command, *where, *topics, *options)


def wait_while_running(child, condition, interval=0.05):
    while not (value := condition()):
        if child.poll() is not None:
            raise RuntimeError(f"{child.args} stopped:\n{child.stderr.read()}")
        time.sleep(interval)
    return value
