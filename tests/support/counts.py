"""Every cell of a model's tables as plain dicts, so that models can be compared."""

import math

from streamnb.model.format.stored import Stored
from streamnb.model.input.labels import canonical
from streamnb.model.state import ModelState

# Classes go by their canonical text, and a count of zero has no entry. A tenant's own field is
# (tenant, field).
COUNT_TABLES = (
    "classes",  # class
    "token_rows",  # (field, class)
    "token_totals",  # (field, class)
    "number_rows",  # (field, class)
    "tokens",  # (field, token, class)
    "bins",  # (field, bin, class), where a bin is (b, float64_bits >> (52 − b)) or ZERO_BIN
)
ZERO_BIN = (0xFF, 0)


def no_cells():
    """`moments` maps (field, class) to the mean and the sum of squared deviations."""
    return {table: {} for table in (*COUNT_TABLES, "moments")}


def cells(source):
    """The tables of a `NaiveBayes`, a `ModelState` or a `Stored`, by name."""
    if not isinstance(source, Stored):
        source = (source if isinstance(source, ModelState) else source._state).stored()
    labels, dump = [canonical(label) for label in source.header.classes], source.dump
    tables = no_cells()

    def put(table, key, count):
        assert key not in tables[table], f"{key} is stored twice in {table}"
        if count:
            tables[table][key] = count

    for label, weight in zip(labels, dump.class_weights.tolist(), strict=True):
        put("classes", label, weight)
    fields = []
    for length, name, field_cells in _keys(dump.fields):
        tenant, field = name[:length].decode(), name[length:].decode()
        fields.append((tenant, field) if tenant else field)
        for label, (token_rows, token_total, number_rows, mean, squares) in field_cells:
            key = fields[-1], labels[label]
            put("token_rows", key, token_rows)
            put("token_totals", key, token_total)
            put("number_rows", key, number_rows)
            if number_rows:
                put("moments", key, (mean, squares))
    for group, text, value_cells in _keys(dump.values):
        field, is_bin = divmod(group, 2)
        value = (text[3], int.from_bytes(text[:3], "little")) if is_bin else text.decode()
        for label, (count,) in value_cells:
            put("bins" if is_bin else "tokens", (fields[field], value, labels[label]), count)
    return tables


def _keys(table):
    """The group, the text and the (class number, amounts) cells of each key."""
    text = table.text.tobytes()
    all_cells = list(zip(table.classes.tolist(), table.amounts.T.tolist(), strict=True))
    byte = cell = 0
    for group, length, count in zip(
        table.groups.tolist(), table.text_lengths.tolist(), table.cell_counts.tolist(), strict=True
    ):
        yield group, text[byte : byte + length], all_cells[cell : cell + count]
        byte, cell = byte + length, cell + count


def assert_same_counts(actual, expected, tolerance=0.0, rounding=0.0):
    """Each side is a result of `cells`, or anything that it takes.

    Counts must be equal, unless a relative `tolerance` allows for weights such as 0.1 that add up
    with rounding. Moments depend on the order of the rows, so they need only be close.
    Taking large numbers out of them can leave an absolute error, which `rounding` allows for.
    """
    actual, expected = (side if type(side) is dict else cells(side) for side in (actual, expected))
    for table in COUNT_TABLES:
        found, wanted = actual[table], expected[table]
        wrong = [
            f"{key}: {found.get(key, 0)}, not {wanted.get(key, 0)}"
            for key in found | wanted
            if not math.isclose(found.get(key, 0), wanted.get(key, 0), rel_tol=tolerance)
        ]
        assert not wrong, f"{len(wrong)} cells of {table} differ: {'; '.join(wrong[:5])}"
    for key, (mean, squares) in expected["moments"].items():
        rows, (found_mean, found_squares) = expected["number_rows"][key], actual["moments"][key]
        deviation, found_deviation = math.sqrt(squares / rows), math.sqrt(found_squares / rows)
        allowed = 1e-6 * deviation + 1e-12 * abs(mean) + rounding
        assert abs(found_mean - mean) <= allowed, f"the mean of {key} is {found_mean}, not {mean}"
        assert abs(found_deviation - deviation) <= allowed, (
            f"the standard deviation of {key} is {found_deviation}, not {deviation}"
        )
