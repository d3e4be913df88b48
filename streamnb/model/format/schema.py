"""Every name that is stored with a model. docs/formats.md describes them.

The values that settings can have, such as the names of the modes, are in `model/settings.py`.

The field names of these structs are the format, so none may be renamed. A new field needs a
default. If an older reader would go wrong by ignoring it, it also needs an entry in REQUIREMENTS.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import UNSET, Meta, Raw, Struct, UnsetType

if TYPE_CHECKING:
    from streamnb.model.format.stored import Stored

MAGIC = b"STREAMNB"
FORMAT_VERSION = 1
# This changes whenever the same text would give other tokens.
TOKENIZERS = 1, 2

# A reader refuses a container that requires a name it lacks. Each says when a model requires it.
REQUIREMENTS: dict[str, Callable[["Stored"], object]] = {
    "adaptive": lambda stored: stored.faster,
    "classes_field": lambda stored: stored.header.roles.classes_field,
    "crosses": lambda stored: stored.header.settings.crosses,
    "epoch": lambda stored: stored.header.epoch,
    "half_life": lambda stored: stored.header.settings.half_life,
    "removed": lambda stored: stored.removed,
    "renames": lambda stored: stored.header.settings.renames,
    "tenant": lambda stored: stored.header.settings.tenant,
    "text_model": lambda stored: stored.header.settings.text_model != "multinomial",
    "time_unit": lambda stored: stored.header.roles.time_unit,
    "weights": lambda stored: stored.header.settings.has_weights,
}

# Each set of counts has CLASS_WEIGHTS, and for each table the sections "table.name".
CLASS_WEIGHTS = "class_weights"
INDEX_SECTIONS = ("groups", "text_lengths", "cell_counts", "classes")
TEXT_SECTION = "text"
FIELD_COLUMNS = ("token_rows", "token_total", "number_rows", "mean", "squares")
VALUE_COLUMNS = ("count",)
TABLE_COLUMNS = {"fields": FIELD_COLUMNS, "values": VALUE_COLUMNS}
# The sections of further sets of counts start with one of these, a number and a slash.
FASTER, REMOVED = "faster", "removed"
# The stored name of each type of section, and NumPy's.
SECTION_TYPES = {"u1": "u1", "u4": "<u4", "f8": "<f8"}

# Weighted mode's table is these two sections: the number of its entries, and them compressed.
WEIGHT_COUNT, WEIGHT_ENTRIES = "weights.count", "weights.entries"
# These slots are for the model as a whole. Bias and arrivals have a cell for each class.
GAMMA_SLOT, PRIOR_SLOT, TILES_SLOT, GRAMS_SLOT, BIAS_SLOT = range(1, 6)
BETA_SLOT, CREDIT_SLOT, ROW_WEIGHT_SLOT, ARRIVALS_SLOT, LIFT_SLOT, SHARED_SLOT = range(6, 12)
# These start the ranges into which fields, tokens and patterns (tiles and grams) are hashed.
SLOT_BITS = 20
FIELD_SLOTS, TOKEN_SLOTS, PATTERN_SLOTS = (n << SLOT_BITS for n in (1, 2, 3))
GRAM_TOTALS_SLOT = 4 << SLOT_BITS  # It fades as the patterns do, and has a cell for each class.
# Each tenant has one weight, which fades too. Its range is wide, so that few tenants share a slot.
TENANT_BITS = 30
TENANT_SLOTS = 1 << TENANT_BITS
NO_CLASS = 0xFFFF

DEFAULT_MAX_KEYS = 10_000_000
LOWEST_BETA, HIGHEST_BETA = -6.0, 3.0

Count = Annotated[int, Meta(ge=0, le=2**62)]
SquaredGradients = Annotated[float, Meta(ge=1.0)]  # AdaGrad's running sum.
TunedWeight = tuple[Annotated[float, Meta(ge=0.0, le=1e12)], SquaredGradients]
UNTUNED = (1.0, 1.0)


class Contents(Struct):
    """The JSON at the start of a container."""

    requires: list[str]  # What a reader must know, beyond the format version, to use the model.
    tokenizer: int
    sections: list[tuple[str, str, Count]]  # Name, type and number of items.
    model: Raw  # The header, which is decoded only once `requires` has been checked.


class SettingsSchema(Struct, frozen=True):
    """The fields of `Settings`, which checks them."""

    features: dict[str, str] = {}
    mode: str = "robust"
    alpha: float = 1.0
    word_pairs: bool = True
    origins: dict[str, float] = {}
    half_life: float | str | None = None  # As `checked_half_life` gives it.
    max_keys: int = DEFAULT_MAX_KEYS
    text_model: str = "multinomial"
    crosses: tuple[tuple[str, str], ...] = ()
    # The mode of adaptive mode's copy that never fades. If it is absent, that copy is robust.
    base: Literal["weighted"] | UnsetType = UNSET
    # How values become tokens and numbers. If it is absent, that is by tokenizer 1.
    tokenizer: Literal[2] | UnsetType = UNSET
    unicode: str | UnsetType = UNSET  # The version of Unicode with which the model was begun.
    # From each former name of a field to its present one. The order matters: see `renames.py`.
    renames: dict[str, str] | UnsetType = UNSET
    tenant: str | UnsetType = UNSET  # The field that says whose a row is.


class RolesSchema(Struct, frozen=True):
    """The fields of `Roles`, which checks them."""

    label: str = "label"
    id: str = "id"
    weight: str | None = None
    time: str | None = None
    time_unit: str | UnsetType = UNSET  # What numbers in the time field count, if that was given.
    classes_field: str | UnsetType = UNSET  # It lists the classes that an event allows.


class Run(Struct, frozen=True):
    """The latest rows, which all had one label."""

    label: str
    rows: Count
    surprise: Annotated[float, Meta(ge=0.0)]
    is_first: bool  # Whether they were the class's first rows.


class Tuning(Struct, frozen=True, omit_defaults=True):
    """What a model learns by gradient descent. Unlike counts, it cannot be added up."""

    beta: Annotated[float, Meta(ge=LOWEST_BETA, le=HIGHEST_BETA)] = 0.0
    squared_gradients: SquaredGradients = 1.0
    # Only adaptive mode uses the next four fields.
    loss: Annotated[float, Meta(ge=0.0, le=1e6)] = 0.0
    prior: TunedWeight = UNTUNED
    fields: dict[str, TunedWeight] = {}
    faster: tuple["Tuning", ...] = ()  # One for each further half-life.
    run: Run | None = None  # Only a model with weights follows runs.


class Source(Struct, frozen=True):
    """How far into one partition of examples the counts reach."""

    topic_id: str
    partition: Count
    offset: Count
    # Which of those examples they hold. `pipeline/model_topic/ledger.py` has its names.
    ledger: dict[str, Any] | UnsetType = UNSET


class Change(Struct, frozen=True):
    """A command that replaced a live model."""

    id: str
    time: float  # Epoch seconds.
    command: str
    summary: str
    replaced: list[str] = []  # The names of the settings and roles that it gave other values.


class HeaderSchema(Struct, frozen=True):
    """The fields of `Header`."""

    settings: SettingsSchema
    classes: list[bool | int | float | str]
    examples: Count
    tuning: Tuning
    roles: RolesSchema = RolesSchema()
    id: str = ""
    version: Count = 1
    sources: list[Source] = []
    clock: Annotated[float, Meta(ge=0.0, le=1e18)] = 0.0  # Epoch seconds, or examples so far.
    retracted: Count = 0  # Examples that `removed` takes back.
    # A bound on the error that unlearning has left in any sum of squares. Absent if there is none.
    squares_error: Annotated[float, Meta(ge=0.0)] | UnsetType = UNSET
    # The next three are only on the model topic. The epoch is the number of changes so far.
    epoch: Count | UnsetType = UNSET
    changes: list[Change] | UnsetType = UNSET  # In the snapshots of partition 0.
    is_owed: bool | UnsetType = UNSET  # Whether `removed` is for counts that shard 0 holds.
    replaced_by: str | UnsetType = UNSET  # In the file that a change saves first, its id.


class ServedScores(Struct, array_like=True):
    """The terms of an event's score, which are kept with the event until its label arrives."""

    classes: list[str]
    # One float32 matrix of terms by classes for each half-life. It is empty if nothing was known.
    terms: list[bytes]
