"""The settings that all of librdkafka's clients share, and closing one without hanging."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from streamnb.log import kafka_rules
from streamnb.log.address import KafkaAddress
from streamnb.log.watchdog import within

logger = logging.getLogger(__name__)

_SYSLOG_EMERGENCY, _SYSLOG_INFO = 0, 6


class _DebugLog:
    """librdkafka logs each retry as an error. What matters is raised, so show it only to debug."""

    def log(self, _level: int, message: str, *arguments: object) -> None:
        logger.debug(message, *arguments)


def common_settings(address: KafkaAddress) -> dict[str, Any]:
    return {
        "bootstrap.servers": ",".join(address.servers),
        "client.id": "streamnb",
        "logger": _DebugLog(),  # Without one, librdkafka writes to stderr.
        "log_level": _SYSLOG_INFO if logger.isEnabledFor(logging.DEBUG) else _SYSLOG_EMERGENCY,
        # A topic that the broker made by itself would have the default retention.
        "allow.auto.create.topics": False,
        "enable.metrics.push": False,
        # Recovery is ours, with new clients. Its own leaves the old connections' threads spinning.
        "metadata.recovery.strategy": "none",
        "socket.nagle.disable": True,
        "socket.timeout.ms": milliseconds(kafka_rules.REQUEST_TIMEOUT),
        "socket.connection.setup.timeout.ms": milliseconds(kafka_rules.REQUEST_TIMEOUT),
        # A transaction that follows another is first told to retry: this sets its latency.
        "retry.backoff.ms": 2,
        "retry.backoff.max.ms": 250,
        "reconnect.backoff.ms": 20,
        "reconnect.backoff.max.ms": 500,
    }


def close_quietly(close: Callable[[], object]) -> bool:
    """False if it failed or took too long, as with a dead broker. It is then left to itself."""
    with suppress(Exception):
        within(kafka_rules.CLOSE_TIMEOUT, close)
        return True
    return False


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
