"""Opening and closing kafka-python's clients, on a network layer with its faults mended."""

import logging
from contextlib import suppress
from typing import Any

from kafka.errors import KafkaConnectionError
from kafka.net.compat import KafkaNetClient
from kafka.net.manager import KafkaConnectionManager
from kafka.net.selector import NetworkSelector

from streamnb.log import kafka_rules
from streamnb.log.address import KafkaAddress
from streamnb.log.watchdog import within

_READ_BYTES = 256 << 10


class _WideSocket:
    """Reads much at once, where the client reads 4 KiB.

    After each read, the I/O thread waits 5 ms for a busy main thread to give up the interpreter
    lock. A fetch of a few megabytes would hold back the heartbeats for seconds.
    """

    def __init__(self, socket: Any) -> None:
        self._socket = socket

    def recv(self, _size: int) -> Any:
        return self._socket.recv(_READ_BYTES)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._socket, name)


class _Connections(KafkaConnectionManager):  # type: ignore[misc]
    async def _build_transport(self, *args: Any, **kwargs: Any) -> Any:
        transport = await super()._build_transport(*args, **kwargs)
        transport._sock = _WideSocket(transport._sock)
        return transport


class NetClient(KafkaNetClient):  # type: ignore[misc]
    def __init__(self, **config: Any) -> None:
        net = NetworkSelector(**config)
        super().__init__(net=net, manager=_Connections(net, **config))
        # The client does not pass these on. A topic that the broker made by itself would have
        # the default retention.
        self.cluster.config.update(allow_auto_create_topics=False, retry_backoff_ms=20)

    def await_ready(self, node_id: Any, timeout_ms: int = 30_000) -> bool:
        # The producer tries a transactional request again if this returns False. If it raises,
        # the request is dropped and never answered.
        try:
            return bool(super().await_ready(node_id, timeout_ms))
        except KafkaConnectionError:
            return False


def open_client(kind: Any, address: KafkaAddress, **config: Any) -> Any:
    """Make a KafkaAdminClient, KafkaConsumer or KafkaProducer."""
    _quieten()
    made: list[NetClient] = []

    def make_net_client(**full_config: Any) -> NetClient:
        made.append(NetClient(**full_config))
        return made[-1]

    config |= {
        "bootstrap_servers": list(address.servers),
        "client_id": "streamnb",
        "kafka_client": make_net_client,
        "bootstrap_timeout_ms": milliseconds(kafka_rules.CONNECT_TIMEOUT),
        "request_timeout_ms": milliseconds(kafka_rules.REQUEST_TIMEOUT),
        # A transaction that follows another is first told to retry: this sets its latency.
        "retry_backoff_ms": 10,
        "reconnect_backoff_max_ms": 500,
    }
    try:
        # The client's own time limit does not cover looking up a host's name.
        return within(kafka_rules.CONNECT_TIMEOUT + 1, lambda: kind(**config))
    except BaseException:
        for net_client in made:  # A constructor that fails leaves its thread running.
            disconnect(net_client)
        raise


def disconnect(net_client: NetClient) -> None:
    """Drop the connections of an admin client or a consumer, with no goodbye."""

    def stop_and_close() -> None:
        net_client._net.stop()  # First, since closing is not safe beside the I/O thread.
        net_client.close()

    with suppress(Exception):
        within(kafka_rules.CLOSE_TIMEOUT, stop_and_close)


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def _quieten() -> None:
    """The client logs each retry as an error. What matters is raised, so show it only to debug."""
    logger = logging.getLogger("kafka")
    if logger.level == logging.NOTSET and not logger.isEnabledFor(logging.DEBUG):
        logger.setLevel(logging.CRITICAL)
