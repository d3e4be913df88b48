"""Takes the label, id, weight and time out of encoded rows, which leaves their features."""

from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy import uint64

from streamnb.errors import InputError
from streamnb.model.counts.hash_table import PADDING, same_text
from streamnb.model.input.encoded_rows import EncodedRows
from streamnb.model.input.labels import Labels
from streamnb.model.input.limits import MAX_FIELDS, checked_weight
from streamnb.model.input.packed_rows import end_of_value, read_item
from streamnb.model.input.writing import MAP_HEADER, NULL, copy, write_map_header
from streamnb.model.jit import Bytes, Ints, row_kernel
from streamnb.model.settings import Roles
from streamnb.model.state import Examples, ModelState
from streamnb.model.threads import side_by_side
from streamnb.records.predictions import Scored


class ReadyExamples(NamedTuple):
    examples: Examples
    features: EncodedRows  # What they were made from.


def can_be_ready(model: ModelState) -> bool:
    """Times and lists of classes are read only from dicts."""
    return not (model.settings.uses_event_time or model.roles.classes_field)


def ready_examples(rows: EncodedRows, model: ModelState) -> ReadyExamples | None:
    """What `take_examples` gives within the limit on classes, or None if it might leave one out.

    It reads nothing that learning changes, so another thread may be doing that.
    """
    roles = model.roles
    if not can_be_ready(model) or not (parts := split(rows, roles)):
        return None
    features, weights = parts.features, np.ones(len(rows))
    try:
        labels = Labels.checked(parts.values_of(roles.label))
        if roles.weight:
            weights = np.array(list(map(checked_weight, parts.values_of(roles.weight))))
    except InputError:
        return None
    checked, refusals = model.checker.sift(features)
    if refusals or not weights.all():
        return None
    return ReadyExamples(Examples(checked, labels, weights), features)


def scored_whole(
    rows: EncodedRows, model: ModelState, roles: Roles, threads: int = 1
) -> Scored | None:
    """What `score` gives, or None if it might refuse a row."""
    roles.check_apart_from(model.settings.tenant)
    if not roles.id or roles.classes_field or not (parts := split(rows, roles)):
        return None
    ids = parts.values_of(roles.id)
    checked, refusals = model.checker.sift(parts.features)
    if refusals or set(map(type, ids)) & {dict, list}:
        return None
    size = checked.size // threads + 1
    shares = [checked.only(slice(part * size, (part + 1) * size)) for part in range(threads)]
    return Scored(ids, checked, np.concatenate(side_by_side(model.probabilities, shares)))


class Split(NamedTuple):
    features: EncodedRows
    columns: dict[str, Bytes]  # By a role's field: its value in each row, as MessagePack.

    def values_of(self, field: str) -> list[Any]:
        """A row that lacks the field has None."""
        header = b"\xdd" + len(self.features).to_bytes(4)
        values: list[Any] = msgspec.msgpack.decode(header + self.columns[field].tobytes())
        return values


class _Names(NamedTuple):
    text: Bytes
    bounds: Ints


def split(rows: EncodedRows, roles: Roles) -> Split | None:
    """None if a row has too many fields."""
    names = [name.encode(errors="surrogatepass") for name in roles.names]
    wanted = _Names(_padded(b"".join(names)), np.cumsum([0, *map(len, names)]))
    room = len(rows.data) + MAP_HEADER * len(rows) + PADDING
    out, bounds = np.empty(room, np.uint8), np.zeros(len(rows) + 1, np.int64)
    columns, ends = np.empty((len(names), room), np.uint8), np.zeros((2, len(names)), np.int64)
    if not _split_rows(wanted, _padded(rows.data), out, bounds, columns, ends[0], ends[1]):
        return None
    values = {name: columns[role, : ends[0, role]] for role, name in enumerate(roles.names)}
    return Split(EncodedRows(out[: bounds[-1]].tobytes(), bounds), values)


def _padded(text: bytes) -> Bytes:
    return np.frombuffer(bytearray().join([text, bytes(PADDING)]), np.uint8)


@row_kernel
def _split_rows(
    names: _Names, packed: Bytes, out: Bytes, bounds: Ints, columns: Bytes, ends: Ints, filled: Ints
) -> bool:
    """Each role's column gets `ends[role]` bytes, which are the values of `filled[role]` rows."""
    at = 0
    for row in range(len(bounds) - 1):
        fields = read_item(packed, at)
        if fields.length > MAX_FIELDS:
            return False
        at = uncopied = fields.after
        to, features = bounds[row] + MAP_HEADER, fields.length
        for _ in range(fields.length):
            name = read_item(packed, at)
            end = end_of_value(packed, name.after)
            for role in range(len(ends)):
                start = names.bounds[uint64(role)]
                if name.length == names.bounds[uint64(role + 1)] - start and same_text(
                    packed, name.start, names.text, start, name.length
                ):
                    to, uncopied = copy(packed, uncopied, at - uncopied, out, to), end
                    ends[role] = copy(
                        packed, name.after, end - name.after, columns[role], ends[role]
                    )
                    features, filled[role] = features - 1, row + 1
            at = end
        bounds[row + 1] = copy(packed, uncopied, at - uncopied, out, to)
        write_map_header(out, bounds[row], features)
        for role in range(len(ends)):
            if filled[role] == row:
                columns[role, ends[role]] = NULL
                ends[role], filled[role] = ends[role] + 1, row + 1
    return True
