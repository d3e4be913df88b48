"""Calls about a group from outside it. These few go through kafka-python.

librdkafka 2.16's own stop answering after a broker has restarted, and can abort the whole process
(`Assertion eonce->refcnt > 0`) when the group's coordinator goes away.
"""

from typing import TYPE_CHECKING

from streamnb.log.address import KafkaAddress

if TYPE_CHECKING:
    from streamnb.log.kafka_python.survey import Surveyor


def group_admin(address: KafkaAddress) -> "Surveyor":
    from streamnb.log.kafka_python.survey import Surveyor  # Slow to import, and seldom needed.

    return Surveyor(address)
