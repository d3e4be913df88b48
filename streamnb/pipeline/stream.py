"""Where one model's topics and groups are. A topic is known by its role, such as "examples"."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, TypeAlias
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from streamnb.errors import SettingsError
from streamnb.log import Access, Log, Topic, connect
from streamnb.records.registry.address import RegistryAddress

logger = logging.getLogger(__name__)

INPUTS = ("examples", "events", "labels")
OUTPUTS = ("predictions", "pending", "dead-letters", "metrics")
TOPICS = (*INPUTS, "model", *OUTPUTS)
JOIN_STATE = "join-state"  # The joiner's own topic, which no option renames.
FIRST_OFFSETS = "first-offsets"  # Where the services began, if --from was given.
POSITIONS = "positions"  # How far the scorer and the router have read.
MONITOR_STATE = "monitor-state"
KEPT_FOREVER = ("model", FIRST_OFFSETS, POSITIONS, JOIN_STATE, MONITOR_STATE)

Start: TypeAlias = Literal["earliest", "latest"] | int  # Or a time, in epoch milliseconds.

# Each service, and the topic that it consumes.
SERVICES = {"learner": "examples", "scorer": "events"}
JOIN_SERVICES = {"router": "labels", "joiner": "pending"}  # `streamnb join` runs both.
INPUT_OF = SERVICES | JOIN_SERVICES


class Stream(Struct, frozen=True):
    broker: str
    name: str = "streamnb"
    partitions: int = 1  # Of the topics that are created.
    client: str | None = None
    existing_topics: Mapping[str, str] = {}
    access: Access = Access()
    start: Start = "earliest"  # For a service that has never run.
    selections: Mapping[str, str] = {}  # The expression of --select, by the topic's role.
    registry: RegistryAddress | None = None
    max_refused: float = 1.0  # A service stops if more of its recent records are refused.
    replication_factor: int | None = None  # Of the topics that are created. None: the broker's.
    champion: "Stream | None" = None  # For a challenger, the stream whose inputs it reads.

    def connect(self) -> Log:
        return connect(self.broker, self.client, self.access)

    def challenger(self, name: str) -> "Stream":
        """Another name on the same examples and events, with outputs of its own."""
        if name == self.name:
            raise SettingsError(f"{name} is this stream's own name. Name another model.")
        inputs = {role: self.topic(role) for role in SERVICES.values()}
        return replace(self, name=name, existing_topics=inputs, champion=self)

    def topic(self, role: str) -> str:
        return self.existing_topics.get(role, f"{self.name}.{role}")

    def is_given(self, role: str) -> bool:
        """Whether the user named the topic, which may then be another team's."""
        return self.topic(role) != f"{self.name}.{role}"

    def group(self, service: str) -> str:
        return f"{self.name}.{service}"

    def state_folder(self, state_dir: Path) -> Path:
        return state_dir / quote(self.group("joiner"), safe="")

    def ensure_topic(self, log: Log, role: str, partitions: int | None = None) -> Topic:
        name = self.topic(role)
        while (topic := log.describe(name)) is None:
            # The model topic follows the examples topic, which may already have fewer partitions.
            partitions = 1 if role == "model" else partitions or self.partitions
            log.create_topic(
                name,
                partitions,
                keep_forever=role in KEPT_FOREVER,
                replicas=self.replication_factor,
            )
            if self.is_given(role):
                logger.warning(
                    "There was no topic %s, so it has been created, empty. If you meant one that "
                    "exists, check --%s-topic and --broker.",
                    name,
                    role,
                )
        return topic

    def check_kept_forever(self, role: str, topic: Topic) -> None:
        if topic.expiry:
            raise SettingsError(
                f"Topic {self.topic(role)} has {topic.expiry}, which would delete parts of the "
                f"{role}. Set cleanup.policy=delete, retention.ms=-1 and retention.bytes=-1 on it."
            )
