"""Which of an event's labels outranks the others."""

import logging
from dataclasses import dataclass, field
from typing import Self

from streamnb.errors import InputError, SettingsError
from streamnb.model.input.tenants import tenant_of
from streamnb.records.decoding import Row

logger = logging.getLogger(__name__)

_MOST_WARNINGS = 10


@dataclass
class Priority:
    """A label's *author* is its value in the field `by`. Letter case does not matter."""

    by: str = ""
    authors: tuple[str, ...] = ()  # The highest first.
    _warned_of: set[str | None] = field(default_factory=set)

    @classmethod
    def parse(cls, text: str) -> Self:
        by, _, values = (part.strip() for part in text.partition("="))
        authors = tuple(value.strip().casefold() for value in values.split(","))
        if not (by and all(authors)) or len(set(authors)) < len(authors):
            raise SettingsError(
                f"Cannot read --priority {text[:80]!r}. Name a field of the labels and its values, "
                "each once and the highest first, as in --priority by=agent,rule."
            )
        return cls(by, authors)

    def author_of(self, row: Row) -> str:
        """Empty for an author that is not listed."""
        if not self.by:
            return ""
        try:
            given = tenant_of(row, self.by)  # An author is read as a tenant is.
        except InputError:
            given = None
        if (author := (given or "").strip().casefold()) in self.authors:
            return author
        what = "no usable value" if given is None else f"the value {given[:40]!a}"
        self._warn(given, f"A label has {what} in {self.by!a}, so it ranks below all the others.")
        return ""

    def rank(self, author: str) -> int:
        if author in self.authors:
            return len(self.authors) - self.authors.index(author)
        if author:
            self._warn(author, f"--priority no longer lists {author!a}, so those labels rank last.")
        return 0

    def _warn(self, subject: str | None, warning: str) -> None:
        if subject not in self._warned_of and len(self._warned_of) < _MOST_WARNINGS:
            self._warned_of.add(subject)
            logger.warning("%s", warning)
