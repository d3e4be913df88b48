"""The settings that travel with a model."""

import math
from enum import IntEnum
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from streamnb.errors import SettingsError

MODES = ("robust", "textbook")


class Kind(IntEnum):
    UNDECLARED = 0
    CATEGORY = 1
    TEXT = 2
    COUNTS = 3
    NUMBER = 4
    IGNORE = 5


KINDS = {kind.name.lower(): kind for kind in Kind if kind is not Kind.UNDECLARED}


class Settings(msgspec.Struct, frozen=True):
    """The arguments of `NaiveBayes`, checked."""

    features: dict[str, str] = {}
    mode: str = "robust"
    alpha: float = 1.0
    word_pairs: bool = True
    origins: dict[str, float] = {}

    def __post_init__(self) -> None:
        if self.mode not in MODES:
            raise SettingsError(f"{self.mode!r} is not a mode. Use one of: {', '.join(MODES)}.")
        if not (self.alpha == 0 or 1e-30 <= self.alpha <= 1e30):
            raise SettingsError(f"alpha is {self.alpha}. Use 0, or a number from 1e-30 to 1e30.")
        for pattern, kind in self.features.items():
            if kind not in KINDS:
                raise SettingsError(
                    f"The kind of {pattern!r} is {kind!r}. Use one of: {', '.join(KINDS)}."
                )
        for field, origin in self.origins.items():
            if not math.isfinite(origin):
                raise SettingsError(f"The origin of {field!r} is {origin}. Use a finite number.")

    def kind_of(self, field: str) -> Kind:
        """The field's own entry, or else the longest pattern that matches it or a parent of it."""
        if field in self.features:
            return KINDS[self.features[field]]
        matches = [
            (len(pattern), pattern)
            for pattern in self.features
            if fnmatchcase(field, pattern) or fnmatchcase(field, pattern + ".*")
        ]
        return KINDS[self.features[max(matches)[1]]] if matches else Kind.UNDECLARED


class Roles(msgspec.Struct, frozen=True):
    """The fields of a record that are not features."""

    label: str = "label"
    id: str = "id"
    weight: str | None = None

    def __post_init__(self) -> None:
        if len({self.label, self.id, self.weight}) < 3:
            raise SettingsError(
                f"The label ({self.label!r}), the id ({self.id!r}) and the weight "
                f"({self.weight!r}) must be different fields. Set --label, --id or --weight."
            )


def differences(stored: Settings | Roles, given: dict[str, Any]) -> list[str]:
    """Describe each given value that is not the stored one."""
    return [
        f"{name} is {getattr(stored, name)!r}, not {value!r}"
        for name, value in given.items()
        if getattr(stored, name) != value
    ]
