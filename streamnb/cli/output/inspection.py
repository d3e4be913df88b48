"""A model's description as text."""

from streamnb.analysis.description import Description, NumberTable, TokenTable
from streamnb.cli.output.terminal import amount, shortened, table, unlisted_note

# With more classes than this, a table has a line for each class instead of a column.
_WIDEST = 6


def as_text(model: Description, all_classes: int) -> str:
    smoothing = f", alpha {model.alpha:g}" if model.mode == "textbook" else ""
    tenants = f", {model.tenants:,} tenant(s)" if model.tenants else ""
    priors = [[c.label, amount(c.count), f"{c.prior:.4f}"] for c in model.classes]
    sections = [
        f"{model.mode} mode{smoothing}: {model.examples:,} examples, {model.keys:,} keys{tenants}",
        "Priors\n"
        + table([["class", "count", "P(class)"], *priors])
        + unlisted_note(len(priors), all_classes),
    ]
    labels = [c.label for c in model.classes]
    sections += [_token_table(tokens, labels, model.mode) for tokens in model.tokens]
    sections += [_number_table(numbers, labels) for numbers in model.numbers]
    if model.omitted_tables:
        sections.append(
            f"{model.omitted_tables:,} more tables are left out, as each has {len(labels):,} "
            "classes. Choose fields with --field."
        )
    telling = [
        [c.label, feature.field, feature.value, f"{feature.strength:.1f}"]
        for c in model.classes
        for feature in c.telling
    ]
    if telling:
        heading = "Most telling features, in standard errors from the other classes\n"
        sections.append(heading + table([["class", "field", "value", "strength"], *telling], 3))
    return "\n\n".join(sections)


def _token_table(tokens: TokenTable, labels: list[str], mode: str) -> str:
    field, smoothing = shortened(tokens.field), f"alpha × {tokens.distinct:,}"
    if tokens.formula == "bernoulli":
        heading = f"P({field} has the value | class) = (count + alpha) / (rows + alpha × 2)"
    elif tokens.formula == "complement":
        heading = (
            f"P({field} | not class) = (other classes' count + alpha) / (their total + {smoothing})"
        )
    elif mode == "textbook":
        heading = f"P({field} | class) = (count + alpha) / (total + {smoothing})"
    else:
        heading = f"P({field} | class) = count / total"
    if len(tokens.values) < tokens.distinct:
        heading += f", for the {len(tokens.values)} commonest of {tokens.distinct:,} values"
    rows = [["value (count)", *labels]]
    for value in tokens.values:
        cells = zip(value.probabilities, value.counts, strict=True)
        rows.append([value.text, *(f"{p:.4f} ({amount(count)})" for p, count in cells)])
    below = "(rows)" if tokens.formula == "bernoulli" else "(total)"
    rows.append([below, *(f"({amount(total)})" for total in tokens.totals)])
    return f"{heading}\n{table(rows if len(labels) <= _WIDEST else zip(*rows, strict=True))}"


def _number_table(numbers: NumberTable, labels: list[str]) -> str:
    rows = [
        [label, amount(count), f"{mean:.6g}", f"{deviation:.6g}"]
        for label, count, mean, deviation in zip(
            labels, numbers.counts, numbers.means, numbers.deviations, strict=True
        )
        if count
    ]
    heading = f"{shortened(numbers.field)}, a number, by class\n"
    return heading + table([["class", "count", "mean", "standard deviation"], *rows])
