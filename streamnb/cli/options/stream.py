"""The options that say where a stream is, how to log in, and how to read its topics."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated

import click
from msgspec.structs import asdict, replace

from streamnb.cli.options.declare import Option, OptionGroup, was_typed
from streamnb.cli.output.terminal import printable
from streamnb.errors import InputError, SettingsError, StreamnbError
from streamnb.log import CLIENTS, Access, Log, is_absent
from streamnb.log.kafka.security.access import KEY_PASSWORD_VARIABLE, MECHANISMS, PASSWORD_VARIABLE
from streamnb.model.input.times import TimeReader, seconds_in
from streamnb.pipeline.stream import INPUTS, TOPICS, Start, Stream
from streamnb.records.registry.address import PASSWORD_VARIABLE as REGISTRY_PASSWORD_VARIABLE
from streamnb.records.registry.address import registry_address

# This matches TOPIC=EXPR. JMESPath has no single equals sign, so no bare expression matches.
_FOR_TOPIC = re.compile(r"\s*([\w.-]+)\s*=(?!=)(.*)", re.DOTALL)


class AccessOptions(OptionGroup, frozen=True):
    """Each is named as in `Access`."""

    tls: Annotated[bool, Option("Use TLS. --tls-ca and --tls-cert imply it.")] = False
    tls_ca: Annotated[
        str | None, Option("The authorities to trust, as PEM.  [default: system]", metavar="FILE")
    ] = None
    tls_cert: Annotated[
        str | None, Option("A client certificate, as PEM, for mutual TLS.", metavar="FILE")
    ] = None
    tls_key: Annotated[
        str | None, Option("Its private key, if that is in another file.", metavar="FILE")
    ] = None
    tls_key_password_file: Annotated[
        str | None,
        Option(f"Holds the key's password. Or set {KEY_PASSWORD_VARIABLE}.", metavar="FILE"),
    ] = None
    sasl: Annotated[
        str | None, Option("How to log in.", type=click.Choice(MECHANISMS, case_sensitive=False))
    ] = None
    sasl_user: Annotated[str | None, Option("The user, for plain and scram.", metavar="NAME")] = (
        None
    )
    sasl_password_file: Annotated[
        str | None, Option(f"Holds the password. Or set {PASSWORD_VARIABLE}.", metavar="FILE")
    ] = None
    sasl_token_callback: Annotated[
        str | None,
        Option(
            "For oauthbearer: returns (token, expiry). FILE.py may be a module.",
            metavar="FILE.py:FUNCTION",
        ),
    ] = None
    client_setting: Annotated[
        tuple[str, ...],
        Option(
            "Any other setting of the Kafka library. @FILE reads a value. May be repeated.",
            metavar="NAME=VALUE",
        ),
    ] = ()


def _topic_option(role: str) -> Option:
    return Option(f"A topic to use in place of NAME.{role}.", metavar="TOPIC")


class TopicOptions(OptionGroup, frozen=True):
    """There is one for each role in `TOPICS`."""

    examples_topic: Annotated[str | None, _topic_option("examples")] = None
    events_topic: Annotated[str | None, _topic_option("events")] = None
    labels_topic: Annotated[str | None, _topic_option("labels")] = None
    model_topic: Annotated[str | None, _topic_option("model")] = None
    predictions_topic: Annotated[str | None, _topic_option("predictions")] = None
    pending_topic: Annotated[str | None, _topic_option("pending")] = None
    dead_letters_topic: Annotated[str | None, _topic_option("dead-letters")] = None
    metrics_topic: Annotated[str | None, _topic_option("metrics")] = None

    def by_role(self) -> dict[str, str]:
        topics = {role: getattr(self, f"{role.replace('-', '_')}_topic") for role in TOPICS}
        return {role: topic for role, topic in topics.items() if topic}


class StreamOptions(OptionGroup, frozen=True):
    broker: Annotated[
        str,
        Option(
            "sqlite:///FILE for the embedded log, or kafka://HOST:PORT.",
            show_default=True,
            metavar="ADDRESS",
        ),
    ] = "sqlite:///streamnb.db"
    name: Annotated[str, Option("The prefix of topics and groups.", show_default=True)] = "streamnb"
    partitions: Annotated[
        int,
        Option(
            "Partitions of the topics that are created.",
            type=click.IntRange(1, 10_000),
            metavar="N",
        ),
    ] = 1
    replication_factor: Annotated[
        int | None,
        Option(
            "Replicas of the topics that are created.  [default: the broker's]",
            type=click.IntRange(1, 32_767),
            metavar="N",
        ),
    ] = None
    client: Annotated[str | None, Option("The Kafka library.", type=click.Choice(CLIENTS))] = None
    access: AccessOptions = AccessOptions()
    topics: TopicOptions = TopicOptions()

    def stream(self, start: str | None = None, challenger: str | None = None) -> Stream:
        """`start` is the text of --from."""
        stream = Stream(
            broker=self.broker,
            name=self.name,
            partitions=self.partitions,
            replication_factor=self.replication_factor,
            client=self.client,
            existing_topics=self.topics.by_role(),
            access=Access(**asdict(self.access)),
            start=_start(start or "earliest"),
        )
        _refuse_shared_topics(stream)
        return stream.challenger(challenger) if challenger else stream

    def of_challenger(self, name: str) -> "StreamOptions":
        own = self.stream().challenger(name)
        topics = TopicOptions(own.topic("examples"), own.topic("events"))
        return replace(self, name=name, topics=topics)


Challenger = Annotated[
    str | None,
    Option("Run another model, of this name, on the same examples and events.", metavar="NAME"),
]
OfChallenger = Annotated[
    str | None, Option("Act on the challenger of this name.", "--challenger", metavar="NAME")
]


def refuse_anothers_model(log: Log, stream: Stream) -> None:
    """A typed --name must not reach the model that the settings keep for another name."""
    own, given = f"{stream.name}.model", stream.topic("model")
    if own != given and was_typed("name") and not was_typed("model_topic") and log.describe(own):
        raise SettingsError(
            f"{stream.name} has its model on {own}, but the settings name the model topic {given}. "
            f"For a challenger, write --challenger {stream.name} in place of --name. Otherwise "
            "type the --model-topic that you mean."
        )


def connect_to_existing(stream: Stream) -> Log:
    """Connecting would create an embedded log that is not there."""
    if is_absent(stream.broker):
        raise StreamnbError(f"{no_log(stream)} Check --broker.")
    return stream.connect()


def no_log(stream: Stream) -> str:
    return f"There is no log at {printable(stream.broker)}."


class ConsumingOptions(OptionGroup, frozen=True):
    until_idle: Annotated[bool, Option("Exit once caught up.")] = False
    start: Annotated[
        str | None,
        Option(
            "Where a first start begins: earliest, latest, 2025-01-31T12:00Z, or 2h for two hours "
            "ago.  [default: earliest]",
            "--from",
            metavar="POSITION",
        ),
    ] = None
    max_refused: Annotated[
        float | None,
        Option(
            "Stop, without committing them, if more than this share of the last 1,000 records "
            "would be dead letters.",
            type=click.FloatRange(0, 1),
            metavar="SHARE",
        ),
    ] = None

    def stream(self, where: StreamOptions, challenger: str | None = None) -> Stream:
        stream = where.stream(self.start, challenger)
        return stream if self.max_refused is None else replace(stream, max_refused=self.max_refused)


class Expression(click.types.StringParamType):
    envvar_list_splitter = ";"  # Click splits a variable at spaces, which expressions contain.


class IntakeOptions(OptionGroup, frozen=True):
    """How to read topics that other programs write."""

    select: Annotated[
        tuple[str, ...],
        Option(
            "JMESPath that makes each record's row, or null to skip it. May be repeated, as "
            "examples=EXPR, events=EXPR and labels=EXPR.",
            type=Expression(),
            metavar="[TOPIC=]EXPR",
        ),
    ] = ()
    schema_registry: Annotated[
        str | None, Option("To read Avro, Protobuf and JSON Schema.", metavar="URL")
    ] = None
    schema_registry_user: Annotated[
        str | None, Option(f"The password is in {REGISTRY_PASSWORD_VARIABLE}.", metavar="NAME")
    ] = None
    schema_registry_config: Annotated[
        str | None,
        Option(
            "Settings of Confluent's registry client: basic.auth.*, bearer.auth.* and ssl.*.",
            metavar="FILE",
        ),
    ] = None

    def applied_to(self, stream: Stream, default_roles: Sequence[str] = INPUTS) -> Stream:
        """An expression of --select that names no topic applies to `default_roles`."""
        registry = None
        if self.schema_registry:
            from streamnb.pipeline.deserializer import load_registry

            registry = registry_address(
                self.schema_registry,
                self.schema_registry_user,
                os.environ.get(REGISTRY_PASSWORD_VARIABLE),
                self.schema_registry_config,
            )
            load_registry(registry)  # Bad settings should fail now, not at the first record.
        selections = selections_by_role(self.select, default_roles)
        return replace(stream, selections=selections, registry=registry)


def _refuse_shared_topics(stream: Stream) -> None:
    for role in TOPICS:
        # Examples may double as events, but no service may write to a topic that is read.
        others = [o for o in TOPICS if o != role and stream.topic(o) == stream.topic(role)]
        if others and {role, *others} != {"examples", "events"}:
            raise SettingsError(
                f"{stream.topic(role)} cannot be both the {role} topic and the {others[-1]} topic."
            )


def _start(text: str) -> Start:
    match text.strip().lower():
        case "earliest":
            return "earliest"
        case "latest":
            return "latest"
    return moment("--from", text)


def moment(flag: str, text: str, may_be_ahead: bool = False) -> int:
    """A time, or how long ago, in epoch milliseconds."""
    words = "earliest, latest, " if flag == "--from" else ""
    now, ago = time.time(), seconds_in(text)
    seconds = None if ago is None else max(now - ago, 0)
    # A user who types a small number means a year, a date or an offset, not a time in 1970.
    if ago is None and not re.fullmatch(r"\d{1,9}(\.\d*)?", text.strip()):
        with suppress(InputError):
            seconds = TimeReader().checked(text)
    if seconds is None:
        raise SettingsError(
            f"Cannot read {flag} {text[:40]!r}. Write {words}a time such as "
            "2025-01-31T12:00Z, or how long ago, such as 2h."
        )
    if ago is None and seconds >= now and not may_be_ahead:
        for_now = "; for now, write latest" if words else ""
        raise SettingsError(
            f"{flag} {text} is in the future. A time without a zone is UTC{for_now}."
        )
    return round(seconds * 1000)


def selections_by_role(texts: Sequence[str], default_roles: Sequence[str]) -> dict[str, str]:
    if not texts:
        return {}
    from streamnb.records.selection import Selection

    given: dict[str, str] = {}
    for text in texts:
        match = _FOR_TOPIC.fullmatch(text)
        role, expression = match.groups() if match else ("", text)
        if role and role not in TOPICS:
            raise SettingsError(
                f"Cannot read --select {text[:200]!r}. To compare, write ==. To name a topic, "
                "start with examples=, events= or labels=."
            )
        if role and role not in (*INPUTS, *default_roles):
            raise SettingsError(f"--select can name only examples, events and labels, not {role}.")
        if role in given:
            raise SettingsError(
                f"--select is given twice for {role or 'all topics'}. Join steps with |, or start "
                "each with its topic: examples=, events= or labels=."
            )
        Selection(expression)
        given[role] = expression
    general = given.pop("", None)
    return (dict.fromkeys(default_roles, general) if general else {}) | given
