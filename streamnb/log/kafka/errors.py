"""What users are told of Kafka's errors, whichever client met them."""

from streamnb.log.interface import Interrupted

# The remedies for errors that a retry cannot fix.
NO_RIGHT = "Ask for that right on the broker: streamnb check lists those that are missing."
BAD_CREDENTIALS = "Check the credentials."
TOO_LARGE = "Raise the topic's max.message.bytes."
BAD_RECORD = "If the topic is compacted, its records need keys."
OLD_BROKER = "Name a broker of Kafka 2.8 or later."
BAD_GROUP = "Use another name for the group."
BAD_SESSION_TIMEOUT = "Lower the broker's group.min.session.timeout.ms."
BAD_TRANSACTION_TIMEOUT = "Raise the broker's transaction.max.timeout.ms."
BAD_TOPIC = "Check the settings of the topic and the broker."
TOO_MANY_REPLICAS = "Set --replication-factor to at most the number of brokers that are running."


class NoAnswer(Interrupted):
    """A call ran out of time."""


class NotYet(Exception):
    """A change has not reached every broker yet, so the call is worth repeating."""


def too_few_brokers() -> NotYet:
    """An existing topic has had a broker for each replica, so the missing one should come back."""
    return NotYet("each replica of a new partition needs a broker, and too few are running")


def no_answer(failure: str) -> Interrupted:
    return NoAnswer(
        f"{failure}: the broker does not answer. Check that it is running, and that this "
        "machine can reach the address that it advertises."
    )


def fenced(failure: str) -> Interrupted:
    return Interrupted(f"{failure}: this worker has been fenced, as happens in a rebalance.")
