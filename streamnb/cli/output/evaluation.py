"""The figures of `streamnb evaluate` as text."""

import shlex
from typing import Any

from streamnb.cli.output.terminal import listed_classes, printable, shortened, table, unlisted_note

_WIDEST_MATRIX = 12
_WORST_TENANTS = 10


def as_text(figures: dict[str, Any]) -> str:
    rows = [["examples", f"{figures['examples']:,}"], ["accuracy", _percent(figures["accuracy"])]]
    if "tenant" in figures:
        judged = sum(own["examples"] for own in figures["classes"].values())
        rows.insert(1, [f"judged: tenant {shortened(figures['tenant'])}", f"{judged:,}"])
    if figures["abstained"]:
        rows.append(["abstained", _percent(figures["abstained"])])
    rarest = figures["classes"].get(figures["rarest_class"], {})
    rows += [
        ["log loss", _number(figures["log_loss"])],
        ["calibration error", _percent(figures["calibration_error"])],
        ["  in the rarest class", _percent(rarest.get("calibration_error"))],
        ["baseline: commonest label", _percent(figures["baselines"]["majority"])],
        ["baseline: latest label", _percent(figures["baselines"]["repeat_last"])],
        ["baseline: log loss", _number(figures["baselines"]["log_loss"])],
    ]
    classes = figures["classes"]
    listed = {
        name: classes[name]
        for name in listed_classes({n: c["examples"] for n, c in classes.items()})
    }
    by_class = [
        [name, f"{own['examples']:,}", *(_percent(own[n]) for n in ("precision", "recall", "f1"))]
        for name, own in listed.items()
    ]
    sections = [
        table(rows),
        "By class\n"
        + table([["class", "examples", "precision", "recall", "F1"], *by_class])
        + unlisted_note(len(listed), len(classes)),
        _ranking(listed),
        _confusion(figures["confusion"], list(classes)),
    ]
    if "tenants" in figures:
        sections.append(_tenants(figures["tenants"]))
    if "thresholds" in figures:
        sections.append(_thresholds(figures["thresholds"]))
    if "comparison" in figures:
        sections.append(_comparison(figures["comparison"], figures["rarest_class"]))
    if "dependence" in figures:
        pairs = [
            [",".join(pair["fields"]), f"{pair['bits']:.3f}"] for pair in figures["dependence"]
        ]
        heading = "Fields that depend on each other within a class; try the first with --cross\n"
        sections.append(heading + table([["fields", "bits"], *pairs] if pairs else [["none"]]))
    return "\n\n".join(sections)


def _ranking(classes: dict[str, Any]) -> str:
    heading = ["class", "ROC-AUC", "average precision", "examples", "expected", "calibration error"]
    rows = [
        [
            name,
            *(_number(own[figure]) for figure in ("roc_auc", "average_precision")),
            f"{own['examples']:,}",
            _number(own["expected"], ",.1f"),
            _percent(own["calibration_error"]),
        ]
        for name, own in classes.items()
    ]
    return "By each class's own probability, whatever the threshold\n" + table([heading, *rows])


def _tenants(tenants: dict[str, Any]) -> str:
    rows = [
        [own["tenant"], f"{own['examples']:,}", _percent(own["accuracy"]), _number(own["log_loss"])]
        for own in tenants["worst"][:_WORST_TENANTS]
    ]
    lines = [
        f"The tenants that do worst: {len(rows)} of {tenants['count']:,}",
        table([["tenant", "examples", "accuracy", "log loss"], *rows]),
        "  For all the figures of one, give --for-tenant.",
    ]
    if left_out := tenants["left_out"]:
        lines.append(f"  There are too many to follow in full, so {left_out:,} rows are left out.")
    return "\n".join(lines)


def _thresholds(thresholds: dict[str, Any]) -> str:
    rows = [
        [
            *(name, own["target"], _number(own["threshold"], "")),
            *(_percent(own["precision"]), _percent(own["recall"]), _number(own["flagged"], ",")),
        ]
        for name, own in thresholds.items()
    ]
    heading = ["class", "target", "threshold", "precision", "recall", "flagged"]
    options = [
        "--threshold " + shlex.quote(f"{printable(name)}={own['threshold']}")
        for name, own in thresholds.items()
        if own["threshold"]
    ]
    advice = f"\n  Use: {' '.join(options)}" if options else ""
    return f"Thresholds\n{table([heading, *rows], 2)}{advice}"


def _comparison(comparison: dict[str, Any], rarest_class: str | None) -> str:
    rarest = f"average precision of {shortened(rarest_class or 'none', 20)}"
    rows = [
        [
            *(run["options"], _number(run["log_loss"]), _percent(run["accuracy"])),
            _number(run["average_precision"]),
        ]
        for run in comparison["runs"]
    ]
    best, is_own = comparison["best"], comparison["best"] == rows[0][0]
    advice = f"Keep: {best}" if is_own else f"Use: {best}"
    dropped = [flag for flag in rows[0][0].split()[::2] if flag not in best.split()]
    return (
        "Compared by log loss. The figures above are those of the first\n"
        + table([["options", "log loss", "accuracy", rarest], *rows])
        + f"\n  {advice}"
        + (f"\n  Leave out: {' '.join(dropped)}" if dropped else "")
    )


def _confusion(confusion: dict[str, dict[str, int]], names: list[str]) -> str:
    if len(names) <= _WIDEST_MATRIX:
        rows = [[a, *(f"{confusion.get(a, {}).get(b, 0):,}" for b in names)] for a in names]
        heading = ["", *(shortened(name, 12) for name in names)]
        return "Confusion: true classes down, predicted across\n" + table([heading, *rows])
    mistakes = [(n, a, b) for a, row in confusion.items() for b, n in row.items() if a != b]
    rows = [[a, b, f"{n:,}"] for n, a, b in sorted(mistakes, reverse=True)[:20]]
    title = f"Commonest confusions: {len(rows)} of {len(mistakes):,}\n"
    return title + table([["true", "predicted", "rows"], *rows], 2)


def _percent(share: float | None) -> str:
    return _number(share, ".2%")


def _number(number: float | None, form: str = ".4f") -> str:
    return "none" if number is None else format(number, form)
