"""How streamnb uses Kafka, whichever client library does the talking."""

from streamnb.log.interface import Partition

# Times are in seconds. Those that a caller can choose are in `Timeouts`.
HEARTBEAT_INTERVAL = 0.5  # It is also how soon a member hears of a rebalance.
POLL_INTERVAL_LIMIT = 300.0
TRANSACTION_TIMEOUT = 60.0
METADATA_AGE = 2.0  # How soon added partitions are noticed.
METADATA_LAG = 2.0  # For how long a broker's word that a known topic is gone is doubted.

RETRY_PAUSE = 0.025

BROKER_DEFAULT = -1  # As a new topic's replication factor.

BATCH_BYTES = 512 << 10
BYTES_IN_FLIGHT = 8 << 20


def transactional_id(group: str, partition: Partition) -> str:
    """One id for each input partition, so that a new owner fences the last one."""
    return f"{group}:{partition.topic}:{partition.number}"


def override_id(group: str) -> str:
    return f"{group}:override"


def milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
