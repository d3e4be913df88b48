"""Calls about a group from outside it. These few go through kafka-python.

librdkafka 2.16's own stop answering after a broker has restarted, and can abort the whole process
(`Assertion eonce->refcnt > 0`) when the group's coordinator goes away.
"""

from contextlib import closing
from typing import TYPE_CHECKING

from streamnb.log.address import KafkaAddress

if TYPE_CHECKING:
    from streamnb.log.kafka_python.admin import Admin


def group_admin(address: KafkaAddress) -> "closing[Admin]":
    from streamnb.log.kafka_python.admin import Admin  # Slow to import, and seldom needed.

    return closing(Admin(address))
