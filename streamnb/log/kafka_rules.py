"""How streamnb uses Kafka, whichever client library does the talking."""

from collections.abc import Mapping

from streamnb.log.interface import Partition, Topic
from streamnb.log.rules import DEFAULT_BATCH_BYTES, FRAMING_BYTES

# Times are in seconds.
CONNECT_TIMEOUT = 8.0
REQUEST_TIMEOUT = 10.0
ANSWER_TIMEOUT = 15.0  # Retries included. After this long with no progress, a call gives up.
CLOSE_TIMEOUT = 2.0
SESSION_TIMEOUT = 8.0  # Ordinary brokers refuse less than 6.
HEARTBEAT_INTERVAL = 0.5  # It is also how soon a member hears of a rebalance.
POLL_INTERVAL_LIMIT = 300.0
TRANSACTION_TIMEOUT = 60.0
METADATA_AGE = 2.0  # How soon added partitions are noticed.

BYTES_IN_FLIGHT = 8 << 20
# Whatever a topic allows, a broker drops the connection on a request over 100 MiB.
_LARGEST_BATCH = 64 << 20

KEEP_FOREVER = {
    "cleanup.policy": "delete",
    "retention.ms": "-1",
    "retention.bytes": "-1",
    "segment.bytes": str(16 << 20),  # Trimming frees the disk a whole segment at a time.
}
TOPIC_SETTINGS = (*KEEP_FOREVER, "max.message.bytes")


def transactional_id(group: str, partition: Partition) -> str:
    """One id for each input partition, so that a new owner fences the last one."""
    return f"{group}:{partition.topic}:{partition.number}"


def topic_from_settings(
    topic_id: str, partitions: int, settings: Mapping[str, str] | None
) -> Topic:
    """`settings` are those in force, broker defaults included, or None if we may not see them."""
    if settings is None:
        expiry = "unknown settings (no DescribeConfigs right)"
        return Topic(topic_id, partitions, DEFAULT_BATCH_BYTES - FRAMING_BYTES, expiry)
    batch_bytes = min(
        int(settings.get("max.message.bytes", DEFAULT_BATCH_BYTES)),
        int(settings.get("segment.bytes", 1 << 30)),
        _LARGEST_BATCH,
    )
    return Topic(topic_id, partitions, max(batch_bytes - FRAMING_BYTES, 0), _expiry(settings))


def _expiry(settings: Mapping[str, str]) -> str | None:
    policy = settings.get("cleanup.policy", "delete")
    causes = [f"cleanup.policy={policy}"] if "compact" in policy else []
    if "delete" in policy:
        limits = ("retention.ms", "retention.bytes")
        causes += [f"{key}={settings[key]}" for key in limits if int(settings.get(key, -1)) >= 0]
    return ", ".join(causes) or None
