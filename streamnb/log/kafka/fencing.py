"""Fencing whoever has committed for some partitions."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from streamnb.log.interface import Partition
from streamnb.log.kafka.adapters import Client, Producer
from streamnb.log.kafka.rules import TRANSACTION_TIMEOUT, transactional_id

_THREADS = 16


def fence(
    client: Client,
    group: str,
    partitions: Sequence[Partition],
    keep: Callable[[Producer], None] | None = None,
) -> None:
    """Initialise the id of each partition. `keep` gets the producer of the lowest."""
    lowest = min(partitions, default=None)
    has_failed = threading.Event()

    def initialise(partition: Partition) -> None:
        if has_failed.is_set():  # Each of the rest would wait for the same dead broker.
            return
        producer = None
        try:
            producer = client.producer(transactional_id(group, partition), TRANSACTION_TIMEOUT)
            producer.init_transactions(partition)
            if keep and partition == lowest:
                keep(producer)
                producer = None
        except BaseException:
            has_failed.set()
            raise
        finally:
            if producer is not None:
                producer.close()

    # Each takes several round trips. With a token callback, librdkafka also sleeps for a second
    # in each new client.
    with ThreadPoolExecutor(_THREADS) as pool:
        list(pool.map(initialise, partitions))
