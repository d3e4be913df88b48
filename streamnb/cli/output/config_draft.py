"""The text of the streamnb.toml that `init` writes."""

import glob
import re
import textwrap
from collections.abc import Mapping, Sequence

import tomli_w

from streamnb.model.settings import Kind
from streamnb.records.survey import Field

_ABOUT = {
    "label": "The field to predict.",
    "id": "The field that names a record. Predictions carry it, and late labels find it.",
    "weight": "The field that weights examples.",
    "time": "The field with the event's time.",
    "time_unit": "What numbers in the time field count since 1970.",
    "encoding": "This holds for every file that is read, and for standard input. For one in "
    "UTF-8, add --encoding utf-8.",
    "columns": "This holds for every CSV file that is read. For one with another header, add "
    "--columns ''.",
    "separator": "This holds for every CSV file that is read. To have it found, add "
    "--separator ''.",
    "quote": "This holds for every CSV file that is read. For the default, add --quote ''.",
    "skip-unlabelled": "Rows of a file that have no label are left out, and counted.",
}
_IF_MIXED = {
    Kind.CATEGORY: "It is read as categories.",
    Kind.NUMBER: "Rows with those will be refused, since it is declared a number.",
    Kind.UNDECLARED: "It is given no kind, so that its numbers count as numbers, and the rest as "
    "categories.",
}
_HEAD = """\
# Settings for the streamnb commands that run in this folder. Any option can be set here, above
# [feature]. STREAMNB_* variables and the command line come first.

# Without a broker, topics are kept in the file streamnb.db.
# broker = "kafka://localhost:9092"

"""
_FEATURES = """\
# The kind of each field, from a sample of {rows:,} rows. Names are glob patterns.
#   category  one of a set of values, also if it is written in digits
#   text      words
#   counts    a list of tags
#   number    a measurement
#   ignore    not used
# A model keeps its kinds. After a change, train again, or use streamnb alter.
[feature]
"""
_REST = """
# Fields that had no value in the sample. Without this line, they are learnt as they come.
"{others}" = "ignore"
"""
_NO_REST = """
# Fields that are not listed are learnt as they come. Once each field above has a kind, you can
# ignore all others with: "{others}" = "ignore"
"""
_RESHAPED = """
# Fields that are not listed are learnt as they come. With "{others}" = "ignore", the other
# columns of a CSV file would reach --select and --preprocess as text.
"""


def draft(
    settings: Mapping[str, object], fields: Sequence[Field], rows: int, is_reshaped: bool
) -> str:
    """No value from the sample is quoted, since the file is likely to be shared."""
    parts = [_HEAD]
    for name, value in settings.items():
        parts += [_comment(_ABOUT[name]), tomli_w.dumps({name.replace("_", "-"): value}), "\n"]
    parts.append(_FEATURES.format(rows=rows))
    # A field with an empty name is left out, since no glob pattern matches it alone.
    for field in (field for field in fields if field.name):
        if text := concern(field, settings):
            parts.append(_comment(f"The next field {text}"))
        kind = field.kind or Kind.NUMBER
        entry = tomli_w.dumps({_pattern(field.name): kind.name.lower()}).rstrip()
        entry = entry if field.kind else f"# {entry}"
        gaps = f", in {field.filled:,} rows" if field.filled < rows else ""
        parts.append(f"{entry:<40}  # {field.distinct:,} distinct{gaps}\n")
    # For a field named "*", the entry "*" would be an exact match and override its own entry.
    others = "**" if any(field.name == "*" for field in fields) else "*"
    rest = _REST if all(field.kind for field in fields) else _NO_REST
    rest = _RESHAPED if is_reshaped else rest
    return "".join([*parts, rest.format(others=others)])


def concern(field: Field, settings: Mapping[str, object]) -> str | None:
    """A warning about a field, worded to follow the field's name in a sentence."""
    if field.looks_like == "id":
        if settings.get("id") == field.name:
            return "looks like an id, so it names the records, and is not learnt."
        return "looks like an id, and is ignored: values that never come again teach nothing."
    if field.looks_like == "time":
        return (
            "looks like a timestamp, and is ignored: later events have other times. "
            "To forget by it, set time and half-life."
        )
    if field.looks_like == "unusable":
        return "has a value that a model refuses, such as a huge number, and is ignored."
    if field.non_numbers and field.kind in _IF_MIXED:
        return (
            f"holds numbers, but also other values ({field.non_numbers:,} in the sample). "
            + _IF_MIXED[field.kind]
        )
    if field.leak:
        return (
            f"may leak the label: {field.leak} alone predicts nearly every row. If it is not "
            'known yet when an event is scored, set it to "ignore".'
        )
    return None


def _pattern(name: str) -> str:
    """A glob for exactly this name. Outer spaces are bracketed, or reading would trim them."""
    return re.sub(r"\A\s|\s\Z", r"[\g<0>]", glob.escape(name))


def _comment(text: str) -> str:
    return "".join(f"# {line}\n" for line in textwrap.wrap(text, 96))
