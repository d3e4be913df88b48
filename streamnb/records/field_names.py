"""The names of a row's fields, for a message about one that it lacks."""

import difflib
from collections.abc import Callable, Iterable
from functools import lru_cache

_MOST_CHARACTERS, _LONGEST_NAME = 600, 40
_AT_EACH_END, _MOST_ALIKE = 5, 3
_MOST_COMPARED = 2000


def field_names(row: Iterable[object], wanted: str = "", shown: Callable[[str], str] = str) -> str:
    """All of them, or of a wide row the first, the last, and those most like the `wanted` one."""
    names = [_shortened(str(name)) for name in row]
    listed = names
    if sum(map(len, names)) + 2 * len(names) > _MOST_CHARACTERS:
        alike = _most_like(wanted.lower(), tuple(names[:_MOST_COMPARED]))
        listed = list(dict.fromkeys([*names[:_AT_EACH_END], *alike, *names[-_AT_EACH_END:]]))
    text, others = ", ".join(map(shown, listed)) or "no fields", len(names) - len(listed)
    return f"{text}, and {others:,} other fields" if others else text


@lru_cache(8)  # The rows of a stream are mostly alike, and all of them may be refused.
def _most_like(wanted: str, names: tuple[str, ...]) -> list[str]:
    by_lower = {name.lower(): name for name in names}
    alike = [name for name in by_lower if wanted and wanted in name][:_MOST_ALIKE]
    return [by_lower[name] for name in alike or difflib.get_close_matches(wanted, by_lower)]


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
