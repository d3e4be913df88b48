"""The options of `evaluate`: how late labels come, and what is wanted of a class."""

import math
from typing import TYPE_CHECKING, Annotated, NamedTuple

from streamnb.cli.options.declare import Option, OptionGroup
from streamnb.cli.options.model import pairs
from streamnb.errors import SettingsError
from streamnb.model.input.times import seconds_in, spelt

if TYPE_CHECKING:
    from streamnb.analysis.targets import Target

DelayOption = Annotated[
    str | None,
    Option("Learn each label late: by rows (100) or by event time (3d).", metavar="N|TIME"),
]


class Delay(NamedTuple):
    length: float
    is_in_time: bool

    @classmethod
    def parsed(cls, text: str | None, time_field: str | None) -> "Delay":
        if (text := (text or "0").strip()).isdecimal() and len(text) < 19:
            return cls(int(text), False)
        if (seconds := seconds_in(text)) is None or not math.isfinite(seconds):
            raise SettingsError(
                f"Cannot use --delay {text[:40]!r}. Give a number of rows, such as 100, or a "
                "length of event time in s, m, h, d or w, such as 3d."
            )
        if not time_field:
            raise SettingsError(
                "A delay in event time needs the file's times. Name their field with --time."
            )
        return cls(seconds, True)

    def __str__(self) -> str:
        if not self.length:
            return "just"
        rows = "1 row" if self.length == 1 else f"{self.length:,} rows"
        return f"{spelt(self.length)} of event time" if self.is_in_time else rows


class TargetOptions(OptionGroup, frozen=True):
    target_precision: Annotated[
        tuple[str, ...],
        Option("Find the threshold with the most recall at this precision.", metavar="LABEL=P"),
    ] = ()
    target_recall: Annotated[
        tuple[str, ...],
        Option("Find the threshold with the most precision at this recall.", metavar="LABEL=R"),
    ] = ()
    cost: Annotated[
        tuple[str, ...],
        Option(
            "Find the cheapest threshold, given the costs of a false alarm and of a miss.",
            metavar="LABEL=FP,FN",
        ),
    ] = ()

    def targets(self) -> "dict[str, Target]":
        from streamnb.analysis.targets import Cost, Precision, Recall

        kinds = (
            ("--target-precision", self.target_precision, lambda p: Precision(_share(p)), "0.9"),
            ("--target-recall", self.target_recall, lambda r: Recall(_share(r)), "0.9"),
            ("--cost", self.cost, lambda costs: Cost(*_costs(costs)), "1,20"),
        )
        targets: dict[str, Target] = {}
        for flag, texts, convert, example in kinds:
            for text in texts:
                ((label, target),) = pairs(flag, (text,), convert, f"fraud={example}").items()
                if targets.setdefault(label, target) != target:
                    raise SettingsError(
                        f"{label!r} has two targets, {targets[label]} and {target}, but can have "
                        "only one threshold. Keep one."
                    )
        return targets


def _share(text: str) -> float:
    if not 0 < (share := float(text)) <= 1:
        raise ValueError
    return share


def _costs(text: str) -> tuple[float, float]:
    false_alarm, miss = map(float, text.split(","))
    if not (0 < false_alarm < 1e100 and 0 < miss < 1e100):
        raise ValueError
    return false_alarm, miss
