"""The options of a model: its settings, the roles of fields, and how a label is chosen."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

import click
from msgspec.structs import asdict

from streamnb.cli.options.declare import Only, Option, OptionGroup
from streamnb.errors import SettingsError
from streamnb.model.input.times import TIME_UNITS
from streamnb.model.settings import KINDS, MODES, TEXT_MODELS, Roles, Settings, checked_half_life

if TYPE_CHECKING:
    from streamnb.model.decisions import Rule
    from streamnb.records.predictions import Answering


class ModelOptions(OptionGroup, frozen=True):
    """An option that is None or empty was not given, so a stored model's setting holds."""

    mode: Annotated[
        str | None, Option("The formulas.  [default: weighted]", type=click.Choice(MODES))
    ] = None
    alpha: Annotated[
        float | None, Option("Smoothing in textbook mode.  [default: 1]", type=float)
    ] = None
    feature: Annotated[
        tuple[str, ...],
        Option(
            f"The kind of the fields that match: {', '.join(KINDS)}. May be repeated.",
            metavar="GLOB=KIND",
        ),
    ] = ()
    cross: Annotated[
        tuple[str, ...], Option("Replace two fields by their pair. May be repeated.", metavar="A,B")
    ] = ()
    # This stays text in either unit. To learn the unit, ask `Settings.uses_event_time`.
    half_life: Annotated[
        str | None, Option("Forget: in examples (5000) or in event time (30d).", metavar="N|TIME")
    ] = None
    max_keys: Annotated[
        int | None, Option("The most keys to keep.  [default: 10,000,000]", type=int, metavar="N")
    ] = None
    text_model: Annotated[
        str | None,
        Option(
            "For text in textbook mode.  [default: multinomial]", type=click.Choice(TEXT_MODELS)
        ),
    ] = None
    word_pairs: Annotated[
        bool | None,
        Option(
            "Count adjacent pairs of tokens, except in textbook mode.  [default: on]",
            "--word-pairs/--no-word-pairs",
            default=None,
        ),
    ] = None
    origin: Annotated[
        tuple[str, ...],
        Option(
            "A typical value of a number that lies far from zero. May be repeated.",
            metavar="FIELD=VALUE",
        ),
    ] = ()
    tenant: Annotated[
        str | None,
        Option("A field that says whose a row is. Each also gets its own counts.", metavar="FIELD"),
    ] = None

    def given(self) -> dict[str, Any]:
        """The fields of `Settings` that the user gave, checked."""
        every = {
            "mode": self.mode,
            "alpha": self.alpha,
            "word_pairs": self.word_pairs,
            "max_keys": self.max_keys,
            "text_model": self.text_model,
            "half_life": checked_half_life(self.half_life),
            "crosses": tuple(map(_cross, self.cross)) or None,
            "features": pairs("--feature", self.feature, str.lower, "zip=category") or None,
            "origins": pairs("--origin", self.origin, float, "kelvin=290") or None,
            "tenant": self.tenant or None,
        }
        given: dict[str, Any] = {name: value for name, value in every.items() if value is not None}
        # A text model needs textbook mode, but that mode may yet come from a stored model.
        assumed: dict[str, Any] = {"mode": "textbook"} if self.text_model else {}
        if self.tenant:
            assumed["mode"] = "weighted"
        Settings(**assumed | given)
        return given

    def with_defaults(self) -> Settings:
        return Settings.for_new_model(**self.given())


class RoleOptions(OptionGroup, frozen=True):
    """The fields of a record that are not features. Each is named as in `Roles`."""

    label: Annotated[
        str | None, Option("The field to predict.  [default: label]", metavar="FIELD")
    ] = None
    id: Annotated[
        str | None, Option("The field that names a record.  [default: id]", metavar="FIELD")
    ] = None
    weight: Annotated[str | None, Option("A field that weights examples.", metavar="FIELD")] = None
    time: Annotated[str | None, Option("A field with the event's time.", metavar="FIELD")] = None
    time_unit: Annotated[
        str | None,
        Option(
            "What numbers in the time field count since 1970.  [default: by their size]",
            type=click.Choice(list(TIME_UNITS)),
        ),
    ] = None
    classes_field: Annotated[
        str | None,
        Option("A field that lists the classes allowed. It is not learnt.", metavar="FIELD"),
    ] = None

    def given(self) -> dict[str, str]:
        """The fields of `Roles` that the user gave, checked."""
        given = {role: field for role, field in asdict(self).items() if field}
        Roles(**given)
        return given

    def with_defaults(self) -> Roles:
        return Roles(**self.given())


class RuleOptions(OptionGroup, frozen=True):
    threshold: Annotated[
        tuple[str, ...],
        Option(
            "Choose this label when, and only when, its probability reaches P. May be repeated.",
            metavar="LABEL=P",
        ),
    ] = ()
    min_confidence: Annotated[
        float | None, Option("Give no label below this probability.", type=float, metavar="P")
    ] = None

    def rule(self) -> "Rule":
        from streamnb.model.decisions import Rule

        thresholds = pairs("--threshold", self.threshold, float, "fraud=0.2")
        return Rule(thresholds, self.min_confidence or 0.0)


class AnswerOptions(OptionGroup, frozen=True):
    """What goes into a prediction."""

    decision: RuleOptions = RuleOptions()
    explain: Annotated[bool, Option("Add each value's share of the log odds.")] = False
    top: Annotated[
        int | None,
        Option("Give only the N most probable classes.", type=click.IntRange(1), metavar="N"),
    ] = None
    keep: Annotated[
        str | None, Option("Give these fields of each event back, under fields.", metavar="A,B")
    ] = None

    def answering(self) -> "Answering":
        from streamnb.records.predictions import Answering

        names = (name.strip() for name in (self.keep or "").split(","))
        keep = tuple(dict.fromkeys(filter(None, names)))
        return Answering(self.decision.rule(), self.explain, self.top, keep)


FeatureOnly = Annotated[ModelOptions, Only("feature")]
LabelAndId = Annotated[RoleOptions, Only("label", "id")]


def _cross(text: str) -> tuple[str, ...]:
    names = tuple(name.strip() for name in text.split(","))
    if len(names) != 2:
        raise SettingsError(f"Cannot read --cross {text!r}. Name two fields, as in --cross A,B.")
    return names


def pairs(
    flag: str, texts: tuple[str, ...], convert: Callable[[str], Any], example: str
) -> dict[str, Any]:
    given = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.rpartition("="))
        try:
            given[name] = convert(value)
        except ValueError:
            name = ""
        if not name:
            raise SettingsError(f"Cannot read {flag} {text!r}. Write it as in {flag} {example}.")
    return given
