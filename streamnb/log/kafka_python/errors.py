"""kafka-python's errors, put as the log's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from kafka import errors

from streamnb.log.address import KafkaAddress
from streamnb.log.interface import Interrupted, LogError

# What trying again cannot mend, with the remedy. Errors are matched by name, since the producer
# hands many of them on as the text of a plain KafkaError.
_REFUSALS = {
    r"\w+AuthorizationFailed": "Ask for that right on the broker.",
    "SaslAuthenticationFailed": "Check the credentials.",
    "UnsupportedCodec": "Install the codec's package: lz4, python-snappy or zstandard.",
    "MessageSizeTooLarge|RecordListTooLarge": "Raise the topic's max.message.bytes.",
    "InvalidRecord": "If the topic is compacted, its records need keys.",
    "UnsupportedVersion|IncompatibleBrokerVersion": "Name a broker of Kafka 2.8 or later.",
    "InconsistentGroupProtocol|InvalidGroupId": "Use another name for the group.",
    "InvalidSessionTimeout": "Lower the broker's group.min.session.timeout.ms.",
    "InvalidTransactionTimeout": "Raise the broker's transaction.max.timeout.ms.",
    "InvalidTopic|InvalidPartitions|InvalidReplicationFactor|InvalidConfiguration|InvalidRequest"
    "|PolicyViolation|TopicDeletionDisabled": "Check the settings of the topic and the broker.",
}
_SILENCE = (errors.KafkaTimeoutError, errors.KafkaConnectionError, errors.NodeNotReadyError)


@contextmanager
def translated(address: KafkaAddress, action: str) -> Iterator[None]:
    """`action` completes "Cannot ...": "read orders"."""
    try:
        yield
    # The client raises RuntimeError when it finds no controller, or its event loop has stopped.
    except (errors.KafkaError, OSError, RuntimeError) as error:
        raise _translate(error, f"Cannot {action} {address}") from error


def raise_for(code: int, message: str | None = None) -> None:
    if code:
        raise errors.for_code(code)(*[message] if message else [])


def _translate(error: Exception, failure: str) -> LogError:
    for names, remedy in _REFUSALS.items():
        if re.search(rf"\b(?:{names})(?:Error)?\b", repr(error)):
            return LogError(f"{failure} ({error}). {remedy}")
    if isinstance(error, (*_SILENCE, TimeoutError)):
        return Interrupted(
            f"{failure}: the broker does not answer. Check that it is running, and that this "
            "machine can reach the address that it advertises."
        )
    if re.search("Fenced|CommitFailed|InvalidProducerEpoch", repr(error)):
        return Interrupted(f"{failure}: this worker has been fenced, as happens in a rebalance.")
    return Interrupted(f"{failure} ({error}).")
