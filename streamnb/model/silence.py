"""Which of some rows' values are *silent*: their field was learnt, but they give no evidence."""

import numpy as np

from streamnb.model.counts.hash_table import cells_of, is_live, key_text
from streamnb.model.counts.lookup import look_up
from streamnb.model.counts.tables import NUMBER_ROWS, TOKEN_ROWS, Tables
from streamnb.model.counts.workspace import Workspace
from streamnb.model.input.checker import CheckedRows
from streamnb.model.input.limits import MAX_FIELDS
from streamnb.model.input.packed_rows import Rows
from streamnb.model.jit import Ints, kernel
from streamnb.model.settings import Formula
from streamnb.model.state import ModelState

# A value gives evidence, or is a number or a string where the other was learnt, or is new.
KNOWN, NUMBER, STRING, NEW = range(4)


def silent_fields(model: ModelState, checked: CheckedRows) -> dict[str, list[int]]:
    """For each learnt field, how many of its values are KNOWN, NUMBER, STRING and NEW."""
    tables = model.tables[0]
    out = np.empty((checked.size * min(checked.longest, MAX_FIELDS), 2), np.int64)
    shared = model.formula._replace(tenants=False)
    found = out[: _judge_values(tables, checked.rows, model.workspace(checked), shared, out)]
    fields, places = np.unique(found[:, 0], return_inverse=True)
    counts = np.bincount(4 * places + found[:, 1], minlength=4 * len(fields)).reshape(-1, 4)
    names = [key_text(tables.fields, field) for field in fields.tolist()]
    return dict(zip(names, counts.tolist(), strict=True))


@kernel
def _judge_values(tables: Tables, rows: Rows, work: Workspace, formula: Formula, out: Ints) -> int:
    """Write each value's field and verdict, and return how many there are."""
    written = 0
    for row in range(len(rows.starts)):
        for feature in work.features[: look_up(tables, rows, row, work, formula, False, False)]:
            if not is_live(tables.fields, feature["field"]):
                continue
            column, learnt = NUMBER_ROWS if feature["is_number"] else TOKEN_ROWS, 0.0
            for cell in cells_of(tables.fields, feature["field"]):
                learnt += tables.fields.cells[cell, column]
            verdict = KNOWN if feature["is_number"] else NEW
            for place in range(feature["first"], feature["last"]):
                verdict = KNOWN if is_live(tables.values, work.keys[place]) else verdict
            if not learnt:
                verdict = NUMBER if feature["is_number"] else STRING
            out[written, 0], out[written, 1] = feature["field"], verdict
            written += 1
    return written
