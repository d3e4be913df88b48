"""Checks and packs Python rows. Each row is checked whole before any of it is counted."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from streamnb.errors import InputError, RefusalKind
from streamnb.model.counts.hash_table import FULL, PADDING, HashTable, empty_table, find, grown
from streamnb.model.input.among import Allowed
from streamnb.model.input.encoded_rows import EncodedRows
from streamnb.model.input.flatten import FlatRow, as_dict, cross, flatten, plain, renamed
from streamnb.model.input.folding import ascii_table, folding_table
from streamnb.model.input.limits import MAX_ROW_BYTES, MAX_TOKENS
from streamnb.model.input.packed_rows import IRREGULAR, SOME_IRREGULAR, TRAILER, Rows, index_rows
from streamnb.model.input.tenants import tenant_of
from streamnb.model.input.tokens import Characters, character_table, tokenise
from streamnb.model.jit import Bytes, Ints, kernel
from streamnb.model.settings import Kind, Settings
from streamnb.model.weights.slots import field_id

_ENCODER = msgspec.msgpack.Encoder(enc_hook=plain, decimal_format="number")
_BYTE, _INDEX = np.dtype(np.uint8), np.dtype(np.int64)
_DECLARATION_WIDTH = 4


class CheckedRows(NamedTuple):
    rows: Rows
    longest: int  # The bytes of the longest row, from which the workspace is sized.
    among: NDArray[np.object_] | None = None  # Each row's `Allowed`, if any row has a list.

    @property
    def size(self) -> int:
        return len(self.rows.starts)

    def only(self, is_kept: NDArray[np.bool_] | Ints | slice) -> "CheckedRows":
        rows = self.rows._replace(starts=self.rows.starts[is_kept])
        return CheckedRows(rows, self.longest, None if self.among is None else self.among[is_kept])

    def allowing(self, among: Sequence[Allowed]) -> "CheckedRows":
        """The rows, each to be scored among its own classes."""
        if all(allowed is None for allowed in among):
            return self
        return self._replace(among=np.fromiter(among, object, self.size))

    def unpacked(self) -> list[dict[str, Any]]:
        """All the flat rows that were packed together, including any that `only` left out."""
        rows: list[dict[str, Any]] = msgspec.msgpack.decode(self.rows.packed[: -len(TRAILER)].data)
        return rows


class RowChecker:
    def __init__(self, settings: Settings, ignores: Callable[[str], bool] | None = None) -> None:
        """`ignores` says whether a cross, or a field by its name in the row, is left out too."""

        def kind_in_row(field: str) -> Kind:
            is_ignored = ignores and field != settings.tenant and ignores(field)
            return Kind.IGNORE if is_ignored else settings.kind_of(field)

        self._settings = settings
        self._kind_of = lru_cache(maxsize=4096)(settings.kind_of)
        self._kind_in_row = lru_cache(maxsize=4096)(kind_in_row)
        self._always_flattens = bool(settings.crosses or ignores)
        self._present_name = lru_cache(maxsize=4096)(settings.present_name)
        crosses = map(",".join, settings.crosses)
        self._ignored_crosses = [name for name in crosses if ignores and ignores(name)]
        named = settings.features, settings.origins, settings.crosses, settings.renames
        self._declares = any((*named, settings.tenant))
        self._folds = settings.folds
        self._characters = ascii_table() if self._folds else character_table()
        self._names: set[str] = set()
        self._declared = empty_table(_DECLARATION_WIDTH)
        self._declared_for({""})

    def __deepcopy__(self, memo: object) -> "RowChecker":
        """It holds only caches, which copies of a model can share as threads do."""
        return self

    def check(self, rows: Sequence[Any]) -> CheckedRows:
        """Pack all of the rows, or raise for the first that cannot be used."""
        checked, refusals = self.sift(rows)
        if refusals:
            place, error = next(iter(refusals.items()))
            reason = str(error) if len(rows) == 1 else f"row {place}: {error}"
            raise InputError(reason, kind=error.kind, advice=error.advice)
        return checked

    def sift(self, rows: Sequence[Any]) -> tuple[CheckedRows, dict[int, InputError]]:
        """Pack the rows that can be used, and give the error of each other row by its index."""
        try:
            if not self._always_flattens:
                checked = self._pack(rows, self._declared, flattened=False)
                if checked.longest == SOME_IRREGULAR:
                    checked = self._mended(rows, checked.rows)
                if checked.longest != IRREGULAR:
                    return checked, {}
        except (InputError, TypeError, ValueError, OverflowError, RecursionError):
            pass  # `flatten` mends the row or says what is wrong with it.

        flat_rows, refusals = [], {}
        names: set[str] = set()
        for place, row in enumerate(rows):
            try:
                flat = self.flat(row)
            except InputError as error:
                # A copy has no traceback, which would keep the whole batch in memory.
                refusals[place] = InputError(*error.args, kind=error.kind, advice=error.advice)
                continue
            flat_rows.append(flat)
            if self._declares:
                names.update(flat)
                # Once its ignored fields are known too, the next such row needs no flattening.
                given = row if isinstance(row, dict) else ()
                names.update(filter(self._is_worth_knowing, given))
        return self._pack(flat_rows, self._declared_for(names), flattened=True), refusals

    def flat(self, row: Any) -> FlatRow:
        """The row's fields as the model counts them."""
        if self._folds:
            self._characters = folding_table()
        flat = flatten(row, self._kind_in_row, self._folds)
        if self._settings.renames:
            flat = renamed(flat, self._present_name)
        cross(flat, self._settings.crosses)
        for name in self._ignored_crosses:
            flat.pop(name, None)
        if field := self._settings.tenant:
            flat.pop(field, None)  # A field that was renamed to it.
            if tenant := tenant_of(as_dict(row), field):
                flat[field] = tenant
        self._check_size(flat)
        return flat

    def _mended(self, rows: Sequence[Any], packed: Rows) -> CheckedRows:
        """Flatten only the rows that need it, so that one accent does not slow a whole batch."""
        places = np.flatnonzero(packed.starts == IRREGULAR).tolist()
        if type(rows) is EncodedRows:
            return self._pack(rows.changed(places, self.flat), packed.declared, flattened=True)
        mended = list(rows)
        for place in places:
            mended[place] = self.flat(mended[place])
        return self._pack(mended, packed.declared, flattened=True)

    def _pack(self, rows: Sequence[Any], declared: HashTable, flattened: bool) -> CheckedRows:
        if type(rows) is EncodedRows:
            packed = rows.as_array()
        else:
            _ENCODER.encode_into(rows, packed := bytearray())
        packed += TRAILER
        # For a single row, the named tuples' own constructors would take as long as the packing.
        starts = np.empty(len(rows), _INDEX)
        result = tuple.__new__(
            Rows, (np.frombuffer(packed, _BYTE), starts, declared, self._characters)
        )
        longest = index_rows(result, self._folds, flattened)
        return tuple.__new__(CheckedRows, (result, longest, None))

    def _is_worth_knowing(self, name: object) -> bool:
        """Rows with a former name, or with the tokens of a bag of words, are always flattened."""
        if type(name) is not str or not name.isprintable():
            return False
        is_former = self._settings.renames and self._present_name(name) != name
        return not is_former and self._kind_of(name) is not Kind.COUNTS

    def _check_size(self, flat: FlatRow) -> None:
        size = len(_ENCODER.encode(flat))
        if size > MAX_ROW_BYTES:
            raise InputError(
                f"the row has {size:,} bytes, over the limit of {MAX_ROW_BYTES:,}",
                kind=RefusalKind.TOO_LARGE,
            )
        if size > MAX_TOKENS and sum(map(self._tokens_in, flat.items())) > MAX_TOKENS:
            raise InputError(
                f"the row has more tokens than the limit of {MAX_TOKENS:,}",
                kind=RefusalKind.TOO_LARGE,
            )

    def _tokens_in(self, field: tuple[str, object]) -> int:
        name, value = field
        if isinstance(value, dict):
            return len(value)
        if not isinstance(value, str) or self._kind_of(name) not in (Kind.UNDECLARED, Kind.TEXT):
            return 1
        text = _padded(value)
        out, ends = np.empty(2 * len(text), np.uint8), np.empty(len(text), np.int64)
        return _count_tokens(self._characters, text, self._settings.is_robust, out, ends)

    def _declared_for(self, names: set[str]) -> HashTable:
        """A table that has these names. It is never changed, as other threads may be reading it."""
        known, declared = self._names, self._declared
        if not self._declares or names <= known:
            return declared
        # Keep the earlier names unless they are many: some rows bring new ones for ever.
        names = names | known if len(known) <= 4 * len(names) + 64 else names
        declared = empty_table(_DECLARATION_WIDTH)
        for name in names:
            while _insert(declared, _padded(name)) == FULL:
                declared = grown(declared)
        cells = np.array(list(map(self._declaration, names)), np.float64)
        declared = declared._replace(cells=cells)
        self._names, self._declared = names, declared
        return declared

    def _declaration(self, name: str) -> tuple[float, ...]:
        first = self._settings.names_of(name)[0]
        halves = divmod(0 if first == name else field_id(first), 1 << 32)
        return self._kind_of(name), self._settings.origins.get(name, 0.0), *halves


def _padded(text: str) -> Bytes:
    return np.frombuffer(bytearray(text.encode() + bytes(PADDING)), np.uint8)


@kernel
def _insert(table: HashTable, text: Bytes) -> int:
    return find(table, 0, text, 0, len(text) - PADDING, True)


@kernel
def _count_tokens(characters: Characters, text: Bytes, robust: bool, out: Bytes, ends: Ints) -> int:
    return tokenise(characters, text, 0, len(text) - PADDING, robust, out, ends)
