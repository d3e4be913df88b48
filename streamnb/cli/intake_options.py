"""The options that say how to read topics that others write."""

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click
import msgspec

from streamnb.cli.options import Params, option, row, stream_from
from streamnb.errors import SettingsError
from streamnb.pipeline.stream import INPUTS, TOPICS, Stream
from streamnb.records.registry.address import PASSWORD_VARIABLE, registry_address

if TYPE_CHECKING:
    from streamnb.cli.reading import Chunk

# JMESPath has no single equals sign, so this cannot be the start of an expression.
_FOR_TOPIC = re.compile(r"\s*([\w.-]+)\s*=(?!=)(.*)", re.DOTALL)


class _Expression(click.types.StringParamType):
    envvar_list_splitter = ";"  # Expressions hold spaces.


select_option = option(
    "--select",
    "JMESPath that makes each record's row, or null to skip it. May be repeated, as examples=EXPR, "
    "events=EXPR and labels=EXPR.",
    multiple=True,
    type=_Expression(),
    metavar="[TOPIC=]EXPR",
)
# For `send`, which applies no expression, but has to know of one that the services are given.
services_select_option = option("--select", "", multiple=True, type=_Expression(), hidden=True)
intake_options = row(
    select_option,
    option("--schema-registry", "To read Avro, Protobuf and JSON Schema.", metavar="URL"),
    option("--schema-registry-user", f"The password is in {PASSWORD_VARIABLE}.", metavar="NAME"),
    option(
        "--schema-registry-config",
        "Settings of Confluent's registry client: basic.auth.*, bearer.auth.* and ssl.*.",
        metavar="FILE",
    ),
)
write_examples_option = option(
    "--write-examples",
    "Let the joiner write to the topic that --examples-topic names.",
    is_flag=True,
)


def stream_to_read(params: Params, unnamed: Sequence[str] = INPUTS) -> Stream:
    """An expression that names no topic is for the roles in `unnamed`."""
    registry = None
    if url := params.get("schema_registry"):
        from streamnb.pipeline.unpacker import load_registry

        user, file = params["schema_registry_user"], params["schema_registry_config"]
        registry = registry_address(url, user, os.environ.get(PASSWORD_VARIABLE), file)
        load_registry(registry)  # To refuse now what would fail later.
    selections = _selections(params["select"], unnamed)
    return msgspec.structs.replace(stream_from(params), selections=selections, registry=registry)


def selected(chunk: "Chunk", expression: str | None) -> "Chunk":
    """The rows that the expression makes of a file's."""
    from streamnb.records.selection import Selection
    from streamnb.records.sieve import attempt_each

    if expression is None:
        return chunk
    rows, reasons = attempt_each(Selection(expression).row_of, chunk.rows)
    chunk.raise_first(reasons)
    lines = [line for line, row in zip(chunk.lines, rows, strict=True) if row is not None]
    return chunk._replace(lines=lines, rows=[row for row in rows if row is not None])


def refuse_unasked_writing(params: Params) -> None:
    """The examples topic is the one input that a service writes to."""
    stream = stream_from(params)
    if stream.is_given("examples") and not params["write_examples"]:
        raise SettingsError(
            f"The joiner would write its examples to {stream.topic('examples')}. If that topic is "
            "yours to write to, add --write-examples. If not, leave out --examples-topic, and "
            "bring in what was learnt from it with streamnb export and --seed-model."
        )


def _selections(texts: Sequence[str], unnamed: Sequence[str]) -> dict[str, str]:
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
        if role and role not in (*INPUTS, *unnamed):
            raise SettingsError(f"--select can name only examples, events and labels, not {role}.")
        if role in given:
            raise SettingsError(
                f"--select is given twice for {role or 'all topics'}. Join steps with |, or start "
                "each with its topic: examples=, events= or labels=."
            )
        Selection(expression)
        given[role] = expression
    general = given.pop("", None)
    return (dict.fromkeys(unnamed, general) if general else {}) | given
