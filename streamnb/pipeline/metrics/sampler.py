"""Chooses the events whose fields a scorer describes to the monitor."""

import time
from collections.abc import Sequence

import numpy as np
from msgspec import UNSET
from msgspec.structs import replace

from streamnb.analysis.fields import Sample, expected_fields, sample_of
from streamnb.model.input.encoded_rows import EncodedRows
from streamnb.model.settings import Roles
from streamnb.model.state import ModelState
from streamnb.records.decoding import Row
from streamnb.records.examples import remove_roles

# A slow stream is described whole. Of a fast one, a share is.
_ROWS_A_SECOND, _SHARE = 100, 1 / 40
# A look has a fixed cost, so rows wait until there are enough, unless events are few.
_LEAST_ROWS, _LONGEST_WAIT_SECONDS = 16, 0.1
_SECONDS_BETWEEN_READINGS = 2.0  # Of the model's own fields.
_GOLDEN_RATIO = 0.618_033_988_75


class FieldSampler:
    def __init__(self) -> None:
        self._rows: list[Row] = []
        self._credit = self._phase = 0.0
        self._credited_at = self._looked_at = self._read_at = -float("inf")
        self._expected: dict[str, float | None] = {}

    def add(self, rows: Sequence[Row], model: ModelState, roles: Roles) -> list[Sample]:
        """Call before scoring, which changes the rows. Returns a sample, if one is due."""
        now = time.monotonic()
        earned = min(self._credit + _ROWS_A_SECOND * (now - self._credited_at), _ROWS_A_SECOND)
        credit, self._credited_at = earned + _SHARE * len(rows), now
        count = min(len(rows), int(credit))
        self._credit = credit - count
        places = []
        for place in range(count):
            # One row of each stretch, at a place that varies, as kinds of event may take turns.
            self._phase = (self._phase + _GOLDEN_RATIO) % 1
            start, end = place * len(rows) // count, (place + 1) * len(rows) // count
            places.append(start + int(self._phase * (end - start)))
        if isinstance(rows, EncodedRows):
            self._rows += rows.only(np.array(places, np.intp))
        else:
            self._rows += [dict(rows[place]) for place in places]
        is_due = len(self._rows) >= _LEAST_ROWS or now - self._looked_at > _LONGEST_WAIT_SECONDS
        if not (self._rows and is_due):
            return []
        if not self._expected or now - self._read_at > _SECONDS_BETWEEN_READINGS:
            self._expected, self._read_at = expected_fields(model) if model.labels else {}, now
        sampled, self._rows, self._looked_at = self._rows, [], now
        # Events that lose their lists of classes get wrong answers, so that field is followed too.
        remove_roles(sampled, replace(roles, classes_field=UNSET))
        lists = {roles.classes_field: None} if roles.classes_field else {}
        return [sample_of(sampled, model, self._expected | lists)]
