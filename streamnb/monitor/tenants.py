"""The tenants' quality in the monitor's history, and how their names leave it."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

from streamnb.analysis.tenants import TenantSums, TenantTable
from streamnb.monitor.totals import SOURCES
from streamnb.pipeline.model_topic.ledger import Erasure

LATEST_ROWS = 500
_KEPT_SECONDS = 31 * 86_400
_LATE_SECONDS = 60  # Workers may judge a few more of a tenant's rows just after it is forgotten.


class Forgotten(NamedTuple):
    time: float
    erasure: Erasure  # It knows the names only by their digests.


class StoredTenants(Struct):
    tables: dict[str, tuple[TenantSums, list[float]]] = {}
    settled: list[str] = []


class TenantHistory:
    def __init__(self, stored: StoredTenants) -> None:
        self.tables = {source: TenantTable(LATEST_ROWS) for source in SOURCES}
        for source in stored.tables.keys() & self.tables.keys():
            self.tables[source].add(*stored.tables[source])
        self._settled = set(stored.settled)  # The ids of the changes that need no further look.

    def stored(self) -> StoredTenants:
        tables = {source: table.stored() for source, table in self.tables.items()}
        return StoredTenants(tables, sorted(self._settled))

    def tend(self, forgotten: Iterable[Forgotten], began: float, now: float) -> None:
        """Call only once the reports so far are read. `began` is when the history did."""
        for table in self.tables.values():
            table.forget_before(now - _KEPT_SECONDS)
        for time, erasure in forgotten:
            if erasure.change not in self._settled and began < time + _LATE_SECONDS:
                for table in self.tables.values():
                    table.forget(erasure.names)
                if now > time + _LATE_SECONDS:
                    self._settled.add(erasure.change)
