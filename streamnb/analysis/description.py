"""What a stored model holds, in terms that a person can check by hand."""

import sys
from fnmatch import fnmatchcase

import numpy as np
from msgspec import Struct

from streamnb.model.changes.flat_keys import only_shared
from streamnb.model.changes.forget import tenants_in
from streamnb.model.counts.dump import DumpKeys
from streamnb.model.explanation.telling import TopFeature, ratio, telling_features
from streamnb.model.format.stored import Stored
from streamnb.model.formulas.prior import priors
from streamnb.model.input.labels import canonical
from streamnb.model.jit import Floats, Ints
from streamnb.model.settings import Kind

# A table has a cell for every class, where the model has one only for each class that it has seen.
# So tables stop at this many cells, or at twice the model's own if that is more.
_TABLE_CELLS = 1_000_000


class Class(Struct):
    label: str
    count: float
    prior: float
    telling: list[TopFeature]


class Value(Struct):
    text: str
    counts: list[float]
    probabilities: list[float]


class TokenTable(Struct, omit_defaults=True):
    field: str
    distinct: int
    totals: list[float]  # Of tokens, or under the Bernoulli formula of rows.
    values: list[Value]  # Only the commonest values are listed.
    formula: str = "multinomial"


class NumberTable(Struct):
    field: str
    counts: list[float]
    means: list[float]
    deviations: list[float]


class Description(Struct, omit_defaults=True):
    """Every list of figures has one entry for each of `classes`, in that order."""

    mode: str
    alpha: float
    examples: int
    keys: int
    classes: list[Class]
    tokens: list[TokenTable]
    numbers: list[NumberTable]
    omitted_tables: int = 0  # There was no room for these.
    tenants: int = 0  # The tables are of the counts that they share.


def fields_as_text(stored: Stored) -> dict[str, bool | None]:
    """By each name of a field: True if it only had tokens, False if only numbers, else None."""
    stored = stored.with_counts(only_shared)
    fields = DumpKeys(stored.dump.fields, len(stored.header.classes))
    token_rows, _, number_rows, _, _ = stored.dump.fields.amounts
    count = len(stored.dump.fields.groups)
    has_tokens = np.bincount(fields.of_cell, token_rows, count) > 0
    has_numbers = np.bincount(fields.of_cell, number_rows, count) > 0
    return {
        name: bool(has_tokens[key]) if has_tokens[key] != has_numbers[key] else None
        for key in range(count)
        for name in stored.header.settings.names_of(fields.text(key))
    }


def describe(
    stored: Stored,
    top: int,
    pattern: str | None = None,
    most_classes: int | None = None,
    most_tables: int | None = None,
) -> Description:
    """Describe the model, with `top` values for each field and `top` features for each class.

    Only fields that match `pattern` get tables, and at most `most_tables` of each kind do. With
    `most_classes`, only the commonest classes are described, in that order.
    """
    keys_in_all, tenants = len(stored.dump.values.groups), len(tenants_in(stored))
    stored = stored.with_counts(only_shared)
    header, dump, settings = stored.header, stored.dump, stored.header.settings
    labels = list(map(canonical, header.classes))
    live = sorted(np.flatnonzero(dump.class_weights).tolist(), key=labels.__getitem__)
    if most_classes:
        live = sorted(live, key=lambda label: -dump.class_weights[label])[:most_classes]
    fields, values = DumpKeys(dump.fields, len(labels)), DumpKeys(dump.values, len(labels))
    field_count = len(dump.fields.groups)
    key_totals = values.totals()
    by_group = np.lexsort((-key_totals, dump.values.groups))
    bounds = np.searchsorted(dump.values.groups[by_group], np.arange(2 * field_count + 1))
    has_numbers = np.bincount(fields.of_cell, dump.fields.amounts[2], field_count) > 0

    tokens: list[TokenTable] = []
    numbers: list[NumberTable] = []
    room = max(_TABLE_CELLS, 2 * (len(fields.of_cell) + len(values.of_cell))) // max(len(live), 1)
    most_tables, omitted = most_tables or field_count, 0
    for field in range(field_count):
        name = fields.text(field)
        if pattern and name != pattern and not fnmatchcase(name, pattern):
            continue
        if len(keys := by_group[bounds[2 * field] : bounds[2 * field + 1]]):
            if room > 1 and len(tokens) < most_tables:
                shown = keys[: min(top, room - 1)]
                tokens.append(_token_table(stored, fields, values, field, shown, len(keys), live))
                room -= len(shown) + 1
            else:
                omitted += 1
        if has_numbers[field]:
            if room > 1 and len(numbers) < most_tables:
                numbers.append(_number_table(name, fields.amounts(field)[:, live]))
                room -= 2
            else:
                omitted += 1

    best = telling_features(stored, top)
    prior = priors(dump.class_weights, settings.is_robust)
    classes = [
        Class(labels[label], float(dump.class_weights[label]), float(prior[label]), best[label])
        for label in live
    ]
    sizes = header.examples, keys_in_all
    return Description(
        settings.mode, settings.alpha, *sizes, classes, tokens, numbers, omitted, tenants
    )


def _token_table(
    stored: Stored,
    fields: DumpKeys,
    values: DumpKeys,
    field: int,
    keys: Ints,
    distinct: int,
    live: list[int],
) -> TokenTable:
    """The probabilities of these keys, by the formula with which the model scores the field."""
    settings, name = stored.header.settings, fields.text(field)
    alpha = settings.alpha if settings.mode == "textbook" else 0.0
    formula = "multinomial" if settings.kind_of(name) is Kind.CATEGORY else settings.text_model
    rows, totals = fields.amounts(field)[:2]
    totals, outcomes = (rows, 2) if formula == "bernoulli" else (totals, distinct)

    def counted(own: Floats) -> Floats:
        return np.maximum(own.sum() - own, 0) if formula == "complement" else own

    shown = []
    for key in keys:
        counts = values.amounts(key)[0]
        shares = ratio(counted(counts) + alpha, counted(totals) + alpha * outcomes)
        shown.append(Value(values.text(key), counts[live].tolist(), shares[live].tolist()))
    # msgspec leaves a default out of the JSON only if it is the very same object.
    return TokenTable(name, distinct, totals[live].tolist(), shown, sys.intern(formula))


def _number_table(name: str, amounts: Floats) -> NumberTable:
    _, _, counts, means, squares = amounts
    deviations = np.sqrt(ratio(squares, counts))
    return NumberTable(name, counts.tolist(), means.tolist(), deviations.tolist())
