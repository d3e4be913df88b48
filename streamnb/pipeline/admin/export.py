"""The live model as a file."""

from streamnb.errors import StreamnbError
from streamnb.log import Log
from streamnb.model.format.files import write_model
from streamnb.model.format.stored import Header
from streamnb.pipeline.changes.plan import Copy
from streamnb.pipeline.model_topic.follower import read_live_model
from streamnb.pipeline.stream import Stream


def export(log: Log, stream: Stream, path: str) -> Header:
    """The file holds each partition's examples up to some offset, which `sources` gives."""
    follower = read_live_model(log, stream)
    if (copy := Copy.of_live(follower) if follower else None) is None:
        raise StreamnbError(f"{stream.name} has no model yet. Check --name and --broker.")
    stored = copy.as_file()
    write_model(stored, path)
    return stored.header
