"""The settings that travel with a model."""

import logging
import math
import unicodedata
from collections.abc import Mapping
from datetime import timedelta
from enum import IntEnum
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, Self

from msgspec import UNSET, UnsetType
from msgspec.structs import asdict

from streamnb.errors import SettingsError
from streamnb.model.format.schema import RolesSchema, SettingsSchema
from streamnb.model.input.times import TIME_UNITS, seconds_in, spelt
from streamnb.model.renames import all_names, is_within, present_name

# The names of the modes, the text models and the kinds are stored, so none may be renamed.
DEFAULT_MODE = "weighted"
MODES = ("weighted", "robust", "textbook", "adaptive")
TEXT_MODELS = ("multinomial", "bernoulli", "complement")

# These are in examples, and 0 means that nothing fades.
ADAPTIVE_HALF_LIVES = (0.0, 1000.0, 100.0, 10.0)


class Kind(IntEnum):
    UNDECLARED = 0
    CATEGORY = 1
    TEXT = 2
    COUNTS = 3
    NUMBER = 4
    IGNORE = 5
    TENANT = 6  # The tenant field's alone. No entry of `features` can give it.


# A rename writes `undeclared` for a field whose new name alone matches a pattern.
_STORED_KINDS = {kind.name.lower(): kind for kind in Kind if kind is not Kind.TENANT}
KINDS = {name: kind for name, kind in _STORED_KINDS.items() if kind is not Kind.UNDECLARED}


class Formula(NamedTuple):
    """The settings that choose among the formulas, in a form that kernels can read."""

    robust: bool
    adaptive: bool
    word_pairs: bool
    folds: bool  # Whether values are read by tokenizer 2.
    bernoulli: bool
    complement: bool
    alpha: float
    tenants: bool  # Whether a row has its tenant's own keys, beside the shared ones.


class Settings(SettingsSchema, frozen=True):
    """The arguments of `NaiveBayes`, checked. The schema lists them, because they are stored."""

    @classmethod
    def for_new_model(cls, **given: Any) -> Self:
        """The schema's own defaults are what a stored model means by leaving a setting out."""
        mode = given.setdefault("mode", DEFAULT_MODE)
        given.setdefault("base", "weighted" if mode == "adaptive" else UNSET)
        # Textbook mode keeps to scikit-learn's tokens.
        if given.setdefault("tokenizer", UNSET if mode == "textbook" else 2):
            given.setdefault("unicode", unicodedata.unidata_version)
        return cls(**given)

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise SettingsError(f"{self.mode!r} is not a mode. Use one of: {', '.join(MODES)}.")
        if not (self.alpha == 0 or 1e-30 <= self.alpha <= 1e30):
            raise SettingsError(f"alpha is {self.alpha}. Use 0, or a number from 1e-30 to 1e30.")
        for pattern, kind in self.features.items():
            if kind not in _STORED_KINDS:
                raise SettingsError(
                    f"The kind of {pattern!r} is {kind!r}. Use one of: {', '.join(KINDS)}."
                )
        for field, origin in self.origins.items():
            if not math.isfinite(origin):
                raise SettingsError(f"The origin of {field!r} is {origin}. Use a finite number.")
        if not 10 <= self.max_keys <= 2**31:
            raise SettingsError(f"max_keys is {self.max_keys}. Use a number from 10 to 2^31.")
        for one, other in self.crosses:
            if one == other or not (one and other):
                raise SettingsError(f"A cross takes two different fields, not {one!r}, {other!r}.")
            for field in one, other:
                if self.kind_of(field) is Kind.IGNORE:
                    raise SettingsError(f"{field!r} is crossed, but ignored. Give it a kind.")
        self._check_forgetting()
        self._check_text_model()
        self._check_tenant()

    def _check_tenant(self) -> None:
        if (field := self.tenant) is UNSET:
            return
        if not (isinstance(field, str) and field and field.isprintable()):
            raise SettingsError(f"The tenant field is {field!r}. Give the name of a field.")
        if self.mode != "weighted":
            raise SettingsError(
                f"Tenants need weighted mode, not {self.mode} mode. Leave out the mode or the "
                "tenant field."
            )
        if any(field in pair or field == ",".join(pair) for pair in self.crosses):
            raise SettingsError(
                f"{field!r} is the tenant field, so it cannot be crossed. Each tenant already has "
                "its own counts of every field."
            )

    def _check_forgetting(self) -> None:
        checked_half_life(self.half_life)
        if self.half_life is not None and self.mode == "adaptive":
            raise SettingsError("Adaptive mode has half-lives of its own. Leave the half-life out.")

    def _check_text_model(self) -> None:
        name = self.text_model
        if name not in TEXT_MODELS:
            raise SettingsError(
                f"{name!r} is not a text model. Use one of: {', '.join(TEXT_MODELS)}."
            )
        if name != "multinomial" and (self.mode != "textbook" or self.alpha == 0):
            raise SettingsError(f"The {name} text model needs textbook mode, and alpha above 0.")
        if name == "bernoulli" and self.half_life is not None:
            raise SettingsError("The bernoulli text model cannot forget. Leave the half-life out.")

    @property
    def formula(self) -> Formula:
        return Formula(
            robust=self.is_robust,
            adaptive=self.mode == "adaptive",
            word_pairs=self.word_pairs and self.is_robust,
            folds=self.folds,
            bernoulli=self.text_model == "bernoulli",
            complement=self.text_model == "complement",
            alpha=self.alpha,
            tenants=bool(self.tenant),
        )

    @property
    def is_robust(self) -> bool:
        """Weighted and adaptive mode are built on robust mode's counts."""
        return self.mode != "textbook"

    @property
    def arguments(self) -> dict[str, Any]:
        """The settings that a user can give a new model."""
        others = "base", "tokenizer", "unicode", "renames"
        return {name: value for name, value in asdict(self).items() if name not in others}

    @property
    def folds(self) -> bool:
        """Whether values are read by tokenizer 2."""
        return self.tokenizer == 2

    @property
    def has_weights(self) -> bool:
        return "weighted" in (self.mode, self.base)

    def counts_like(self, other: "Settings") -> bool:
        """Whether the two modes keep the same counts, whatever else they learn."""
        return self.mode == other.mode or {self.mode, other.mode} == {"weighted", "robust"}

    @property
    def uses_event_time(self) -> bool:
        return isinstance(self.half_life, str)

    @property
    def half_lives(self) -> tuple[float, ...]:
        """One for each copy of the tables, in seconds or examples. 0 is never."""
        if self.mode == "adaptive":
            return ADAPTIVE_HALF_LIVES
        half_life = self.half_life
        return ((seconds_in(half_life) if isinstance(half_life, str) else half_life) or 0.0,)

    @property
    def depends_on_order(self) -> bool:
        """Whether examples age by the examples after them, which needs them in one sequence."""
        return any(self.half_lives) and not self.uses_event_time

    @property
    def ages_by_examples(self) -> bool:
        """Whether even its longest copy does, so that nobody knows how far an example has faded."""
        return self.half_life is not None and not self.uses_event_time

    @property
    def without_effect(self) -> dict[str, str]:
        """A warning by the name of each setting that was given, but that this mode ignores."""
        ignored = f"has no effect in {self.mode} mode. Leave it out, or use"
        if self.is_robust and self.alpha != 1:
            return {"alpha": f"An alpha of {self.alpha:g} {ignored} textbook mode."}
        if not self.is_robust and self.origins:
            return {"origins": f"An origin {ignored} another mode."}
        return {}

    def warn_if_without_effect(self) -> None:
        for warning in self.without_effect.values():
            logging.getLogger(__name__).warning(warning)

    def kind_of(self, field: str) -> Kind:
        """The kind of the field that has or had this name."""
        if field == self.tenant:
            return Kind.TENANT
        if self.crosses and field in map(",".join, self.crosses):
            return Kind.CATEGORY
        return declared_kind(self.features, self.present_name(field))

    def present_name(self, field: str) -> str:
        """What the field or cross that has or had this name is called now."""
        if not self.renames:
            return field
        crossed = ",".join(present_name(self.renames, part) for part in field.split(","))
        is_cross = crossed in map(",".join, self.crosses)
        return crossed if is_cross else present_name(self.renames, field)

    def names_of(self, field: str) -> list[str]:
        """All that a field or cross has been called. Its weights are hashed by the first."""
        if not self.renames:
            return [field]
        for pair in self.crosses:
            if field == ",".join(pair):
                ones, others = (all_names(self.renames, name) for name in pair)
                return [f"{one},{other}" for one in ones for other in others]
        return all_names(self.renames, field)


def covers(pattern: str, field: str) -> bool:
    """Whether an entry of `features` matches the field, or an object that contains it."""
    return field == pattern or fnmatchcase(field, pattern) or fnmatchcase(field, pattern + ".*")


def declared_kind(features: Mapping[str, str], field: str) -> Kind:
    """The field's own entry, or else the longest pattern that covers it."""
    if field in features:
        return _STORED_KINDS[features[field]]
    matches = [(len(pattern), pattern) for pattern in features if covers(pattern, field)]
    return _STORED_KINDS[features[max(matches)[1]]] if matches else Kind.UNDECLARED


def checked_half_life(value: float | str | timedelta | None) -> float | str | None:
    """A number of examples, or a length of event time in its one spelling."""
    if value is None:
        return None
    seconds = seconds_in(value) if isinstance(value, str) else None
    if isinstance(value, timedelta):
        seconds = value.total_seconds()
    try:
        length = seconds if seconds is not None else float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        length = math.nan
    if not (1e-3 if seconds is not None else 1) <= length <= 1e15:
        raise SettingsError(
            f"The half-life is {value!r}. Give a number of examples, such as 5000, or a length of "
            "event time in s, m, h, d or w, such as 30d."
        )
    return length if seconds is None else spelt(length)


class Roles(RolesSchema, frozen=True):
    """The fields of a record that are not features, and the unit of the time field."""

    def __post_init__(self) -> None:
        if self.time_unit is not UNSET and self.time_unit not in TIME_UNITS:
            raise SettingsError(
                f"{self.time_unit!r} is not a unit of time. Use one of: {', '.join(TIME_UNITS)}."
            )
        if len(set(self.names)) < len(self.names):
            last = ", --time and --classes-field" if self.classes_field else " and --time"
            raise SettingsError(
                f"--label, --id, --weight{last} must name different fields, not "
                f"{', '.join(self.names)}."
            )

    @property
    def names(self) -> list[str]:
        names = self.label, self.id, self.weight, self.time, self.classes_field
        return [name for name in names if name]

    def check_apart_from(self, tenant: str | UnsetType) -> None:
        """A field with a role is taken out of its row, which would then have no tenant."""
        if tenant and any(is_within(tenant, name) for name in self.names):
            raise SettingsError(
                f"{tenant!r} is the tenant field, so it cannot be any of: {', '.join(self.names)}. "
                "Name other fields with --label, --id, --weight, --time or --classes-field."
            )


def differences(stored: Settings | Roles, given: dict[str, Any]) -> list[str]:
    """Describe each given value that is not the stored one."""
    return [
        f"{name} is {_shown(getattr(stored, name))}, not {_shown(value)}"
        for name, value in given.items()
        if getattr(stored, name) != value
    ]


def _shown(setting: object) -> str:
    return "unset" if setting is UNSET else repr(setting)
