"""The bytes of a model file, a snapshot or a delta. docs/formats.md describes them."""

import io
import struct
import zlib
from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.errors import InputError, ModelFormatError
from streamnb.model.counts.dump import Dump, TableDump
from streamnb.model.counts.hash_table import PADDING
from streamnb.model.format.schema import (
    CLASS_WEIGHTS,
    FASTER,
    FORMAT_VERSION,
    INDEX_SECTIONS,
    MAGIC,
    REMOVED,
    REQUIREMENTS,
    SECTION_TYPES,
    TABLE_COLUMNS,
    TEXT_SECTION,
    TOKENIZERS,
    WEIGHT_COUNT,
    WEIGHT_ENTRIES,
    Contents,
)
from streamnb.model.format.stored import Header, Stored
from streamnb.model.format.weight_entries import compress, decompress
from streamnb.model.input.labels import canonical, checked_label
from streamnb.model.input.limits import MAX_NUMBER, MAX_STORED_CLASSES

_PREFIX = struct.Struct("<8sII")  # Magic, format version, length of the JSON that follows.
_CHECKSUM = struct.Struct("<I")
# Copying holds the GIL, and a learner must go on while another thread encodes its snapshot.
_ITEMS_AT_ONCE = 1 << 17
_UPGRADE = "Upgrade streamnb to read it."


def _prefixes(faster: int, removed: int) -> list[str]:
    """What the names of each dump's sections start with."""
    return [
        "",
        *(f"{FASTER}{n}/" for n in range(faster)),
        *(f"{REMOVED}{n}/" for n in range(removed)),
    ]


def _sections(dump: Dump) -> Iterator[tuple[str, str, NDArray[Any]]]:
    yield CLASS_WEIGHTS, "f8", dump.class_weights
    for table, columns in TABLE_COLUMNS.items():
        counts: TableDump = getattr(dump, table)
        yield from ((f"{table}.{name}", "u4", getattr(counts, name)) for name in INDEX_SECTIONS)
        yield f"{table}.{TEXT_SECTION}", "u1", counts.text[:-PADDING]
        yield from ((f"{table}.{name}", "f8", counts.amounts[n]) for n, name in enumerate(columns))


def encode(stored: Stored) -> bytes:
    dumps = stored.dump, *stored.faster, *stored.removed
    arrays = {
        prefix + name: (type_, array)
        for prefix, dump in zip(
            _prefixes(len(stored.faster), len(stored.removed)), dumps, strict=True
        )
        for name, type_, array in _sections(dump)
    }
    if len(stored.weights):
        arrays[WEIGHT_COUNT] = "u4", np.array([len(stored.weights)])
        arrays[WEIGHT_ENTRIES] = "u1", np.frombuffer(compress(stored.weights), np.uint8)
    sections = [(name, type_, len(array)) for name, (type_, array) in arrays.items()]
    model = msgspec.Raw(msgspec.json.encode(stored.header))
    requires = [name for name, is_used in REQUIREMENTS.items() if is_used(stored)]
    tokenizer = stored.header.settings.tokenizer or 1
    contents = msgspec.json.encode(Contents(requires, tokenizer, sections, model))
    chunks: list[Any] = [_PREFIX.pack(MAGIC, FORMAT_VERSION, len(contents)), contents]
    chunks += [
        array.astype(SECTION_TYPES[type_], copy=False).data for type_, array in arrays.values()
    ]
    checksum, data = 0, io.BytesIO()
    for chunk in chunks:
        checksum = zlib.crc32(chunk, checksum)
        for start in range(0, len(chunk), _ITEMS_AT_ONCE):
            data.write(chunk[start : start + _ITEMS_AT_ONCE])
    data.write(_CHECKSUM.pack(checksum))
    return data.getvalue()


def decode(data: bytes, name: str) -> Stored:
    """Read and check all of it, as kernels trust their input. Errors call the data `name`."""
    if not data.startswith(MAGIC):
        raise ModelFormatError(f"{name} is not a streamnb model.")
    try:
        return _decode(memoryview(data), name)
    except ModelFormatError:
        raise
    except (ValueError, KeyError, RecursionError, struct.error) as error:
        detail = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ModelFormatError(f"{name} is damaged or cut off ({detail}).") from None


def _decode(data: memoryview, name: str) -> Stored:
    _, version, length = _PREFIX.unpack_from(data)
    if version > FORMAT_VERSION:
        raise ModelFormatError(
            f"{name} has format {version}, and this release reads {FORMAT_VERSION}. {_UPGRADE}"
        )
    body, (checksum,) = data[: -_CHECKSUM.size], _CHECKSUM.unpack(data[-_CHECKSUM.size :])
    _require(zlib.crc32(body) == checksum, "the checksum does not match")

    at = _PREFIX.size + length
    contents = msgspec.json.decode(body[_PREFIX.size : at], type=Contents)
    unknown = [need for need in contents.requires if need not in REQUIREMENTS]
    if unknown or contents.tokenizer not in TOKENIZERS:
        needs = ", ".join(unknown) or f"tokenizer {contents.tokenizer}"
        raise ModelFormatError(f"{name} needs {needs}, which this release lacks. {_UPGRADE}")
    header = msgspec.json.decode(contents.model, type=Header)

    arrays = {}
    for section, type_, items in contents.sections:
        end = at + items * np.dtype(SECTION_TYPES[type_]).itemsize
        _require(end <= len(body), f"{section} runs past the end")
        arrays[section, type_] = np.frombuffer(body[at:end], SECTION_TYPES[type_])
        at = end
    _require(at == len(body), "there are bytes after the last section")

    faster = len(header.settings.half_lives) - 1
    removed = sum(
        name.startswith(REMOVED) and name.endswith("/" + CLASS_WEIGHTS) for name, _ in arrays
    )
    dumps = [_dump(arrays, prefix) for prefix in _prefixes(faster, removed)]
    _require(len(header.tuning.faster) in (0, faster), "the tuning is for other half-lives")
    for dump in dumps:
        _check_classes(header, dump)
        _check_counts(dump)
        longest = dump.fields.text_lengths if header.settings.tenant else 0
        _require((dump.fields.groups <= longest).all(), "a field has no tenant")
    stored = Stored(header, dumps[0], tuple(dumps[1 : 1 + faster]), tuple(dumps[1 + faster :]))
    if not arrays.keys() & {(WEIGHT_COUNT, "u4"), (WEIGHT_ENTRIES, "u1")}:
        return stored
    (count,), compressed = arrays[WEIGHT_COUNT, "u4"], arrays[WEIGHT_ENTRIES, "u1"].tobytes()
    return stored._replace(weights=decompress(compressed, int(count), len(header.classes)))


def _dump(arrays: dict[tuple[str, str], NDArray[Any]], prefix: str) -> Dump:
    weights = arrays[prefix + CLASS_WEIGHTS, "f8"].astype(np.float64)
    return Dump(
        weights, *(_table(arrays, prefix + table, TABLE_COLUMNS[table]) for table in TABLE_COLUMNS)
    )


def _table(
    arrays: dict[tuple[str, str], NDArray[Any]], table: str, columns: tuple[str, ...]
) -> TableDump:
    # Copies, which are aligned and in this machine's byte order.
    indexes = {name: arrays[f"{table}.{name}", "u4"].astype(np.uint32) for name in INDEX_SECTIONS}
    text = np.concatenate([arrays[f"{table}.{TEXT_SECTION}", "u1"], np.zeros(PADDING, np.uint8)])
    amounts = np.array([arrays[f"{table}.{name}", "f8"] for name in columns], np.float64)
    dump = TableDump(text=text, amounts=amounts, **indexes)
    _require(
        len(dump.groups) == len(dump.text_lengths) == len(dump.cell_counts)
        and dump.text_lengths.sum(dtype=np.int64) == len(text) - PADDING
        and dump.cell_counts.sum(dtype=np.int64) == len(dump.classes) == amounts.shape[1],
        f"the sections of {table} disagree in size",
    )
    return dump


def _check_classes(header: Header, dump: Dump) -> None:
    classes = len(header.classes)
    try:
        distinct = len({canonical(checked_label(label)) for label in header.classes})
    except InputError as error:
        raise ValueError(error) from None
    _require(distinct == classes == len(dump.class_weights), "the classes disagree")
    _require(classes <= MAX_STORED_CLASSES, "there are too many classes")
    for table in dump.fields, dump.values:
        _require((table.classes < classes).all(), "a count has no class")
        _require((table.cell_counts <= classes).all(), "a key has more counts than classes")
    _require((dump.values.groups < 2 * len(dump.fields.groups)).all(), "a value has no field")


def _check_counts(dump: Dump) -> None:
    token_rows, token_total, number_rows, mean, squares = dump.fields.amounts
    for counts in dump.class_weights, dump.values.amounts, token_rows, token_total, number_rows:
        _require(((counts >= 0) & (counts < 1e50)).all(), "a count is out of range")
    _require((abs(mean) <= 1e20 * MAX_NUMBER).all(), "a mean is out of range")
    _require(((squares >= 0) & (squares < 1e290)).all(), "a variance is out of range")


def _require(condition: bool | np.bool_, otherwise: str) -> None:
    if not condition:
        raise ValueError(otherwise)
