"""The record headers that streamnb reserves."""

from streamnb.log import Record

PREFIX = "streamnb."

# The joiner puts these on its examples.
# When the event happened, in epoch seconds.
TIME = "streamnb.time"
# The scores that were served for the event, on which the model is tuned.
SERVED = "streamnb.served"
# The label that this record replaces, as JSON. If the new label is null, it is only taken back.
OLD_LABEL = "streamnb.old-label"
# The name of the stream that joined the example, and the id that its model topic had.
JOINED_FOR = "streamnb.joined-for"
# The joiner's partition, this example's number in it, and that of the example which it replaces.
SERIAL = "streamnb.serial"


def is_joined(record: Record) -> bool:
    """Whether the joiner made this example, from an event that was selected and preprocessed."""
    return any(name == TIME for name, _ in record.headers)
