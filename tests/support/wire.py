"""A few requests to one broker, in Kafka's own protocol. A client would retry, or ask another."""

import socket
import struct
from contextlib import contextmanager
from typing import NamedTuple

_METADATA, _FIND_COORDINATOR, _UNREGISTER_BROKER = 3, 10, 64
_NOT_REGISTERED = 102
GROUP, TRANSACTION = 0, 1


class Metadata(NamedTuple):
    brokers: int
    # For each topic, each partition's leader, replicas, and replicas that are in sync.
    topics: dict[str, list[tuple[int, list[int], list[int]]]]


def metadata(port):
    """None if the broker does not answer. An open port alone does not mean ready."""
    try:
        with _ask(port, _METADATA, struct.pack(">i", -1)) as reply:
            brokers = reply.array(lambda: (reply.int(), reply.text(), reply.int(), reply.text()))
            reply.int()  # The controller.
            return Metadata(len(brokers), dict(reply.array(lambda: _topic(reply))))
    except (OSError, struct.error):
        return None


def coordinator(port, kind, key):
    """The id of the node that coordinates a group or a transactional id, or None."""
    request = struct.pack(">h", len(key.encode())) + key.encode() + bytes([kind])
    try:
        with _ask(port, _FIND_COORDINATOR, request) as reply:
            _throttle, error, _message, node = reply.int(), reply.int(2), reply.text(), reply.int()
    except (OSError, struct.error):
        return None
    return None if error else node


def unregister(port, node):
    """Whether the cluster has forgotten a node that is down. It registers again when it starts."""
    try:
        # Each pad byte is an empty list of tags.
        with _ask(port, _UNREGISTER_BROKER, struct.pack(">xix", node), version=0) as reply:
            _tags, _throttle, error = reply.int(1), reply.int(), reply.int(2)
    except (OSError, struct.error):
        return False
    return error in (0, _NOT_REGISTERED)


def _topic(reply):
    def partition():
        _error, _number = reply.int(2), reply.int()
        return reply.int(), reply.array(reply.int), reply.array(reply.int)

    _error, name, _is_internal = reply.int(2), reply.text(), reply.int(1)
    return name, reply.array(partition)


@contextmanager
def _ask(port, api, body, version=1):
    """The request has no client id."""
    request = struct.pack(">hhih", api, version, 0, 0) + body
    with socket.create_connection(("127.0.0.1", port), timeout=2) as connection:
        connection.sendall(struct.pack(">i", len(request)) + request)
        with connection.makefile("rb") as file:
            reply = _Reply(file)
            _size, _correlation = reply.int(), reply.int()
            yield reply


class _Reply:
    def __init__(self, file):
        self._file = file

    def int(self, size=4):
        return struct.unpack({1: ">b", 2: ">h", 4: ">i"}[size], self._file.read(size))[0]

    def text(self):
        return self._file.read(max(self.int(2), 0)).decode()

    def array(self, read_one):
        return [read_one() for _ in range(self.int())]
