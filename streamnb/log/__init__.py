"""One small interface over a partitioned log of bytes, with SQLite or Kafka behind it."""

from importlib.util import find_spec

from streamnb.errors import SettingsError
from streamnb.log.address import SqliteAddress, parse_address
from streamnb.log.interface import (
    Admin,
    Assignment,
    Batch,
    BrokerSetting,
    Headers,
    Interrupted,
    Log,
    LogError,
    Member,
    Message,
    OffsetGone,
    Override,
    Partition,
    Reader,
    ReadWrite,
    Record,
    Replication,
    Resource,
    Span,
    Survey,
    Topic,
    oversized,
)
from streamnb.log.kafka.security.access import Access
from streamnb.log.timeouts import Timeouts
from streamnb.log.topic_ids import NO_TOPIC_IDS, same_topic_id

__all__ = [
    "CLIENTS",
    "NO_TOPIC_IDS",
    "Access",
    "Admin",
    "Assignment",
    "Batch",
    "BrokerSetting",
    "Headers",
    "Interrupted",
    "Log",
    "LogError",
    "Member",
    "Message",
    "OffsetGone",
    "Override",
    "Partition",
    "ReadWrite",
    "Reader",
    "Record",
    "Replication",
    "Resource",
    "Span",
    "Survey",
    "Timeouts",
    "Topic",
    "connect",
    "is_absent",
    "oversized",
    "same_topic_id",
]

CLIENTS = ("kafka-python", "confluent")


def connect(
    address: str,
    client: str | None = None,
    access: Access | None = None,
    timeouts: Timeouts | None = None,
) -> Log:
    """Open the log at `sqlite:///file.db` or `kafka://host:9092`.

    `client` names the Kafka library to use: by default confluent if it is installed, and
    otherwise kafka-python. A back end is imported only when it is needed. The embedded log has
    no use for `access`.
    """
    if client is not None and client not in CLIENTS:
        raise SettingsError(f'There is no Kafka client "{client}". Use {" or ".join(CLIENTS)}.')
    parsed = parse_address(address)._replace(timeouts=timeouts or Timeouts())
    if isinstance(parsed, SqliteAddress):
        from streamnb.log.sqlite.log import SqliteLog

        return SqliteLog(parsed)

    parsed = parsed._replace(access=access or Access())
    parsed.access.check()
    if client == "confluent" or (client is None and _has_confluent()):
        if not _has_confluent():
            raise SettingsError(
                "The confluent client is not installed. Run pip install 'streamnb[confluent]', "
                "or use the client kafka-python."
            )
        from streamnb.log.kafka.confluent.log import ConfluentLog

        return ConfluentLog(parsed)

    from streamnb.log.kafka.python.log import KafkaPythonLog
    from streamnb.log.kafka.python.settings import check_settings

    check_settings(parsed.access)
    return KafkaPythonLog(parsed)


def is_absent(address: str) -> bool:
    """Whether this is an embedded log that connecting would have to create."""
    parsed = parse_address(address)
    return (
        isinstance(parsed, SqliteAddress)
        and parsed.path.parent.is_dir()
        and not parsed.path.exists()
    )


def _has_confluent() -> bool:
    return find_spec("confluent_kafka") is not None
