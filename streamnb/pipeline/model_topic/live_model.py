"""The live model: the sum of the model topic's shards."""

import hashlib

import msgspec

from streamnb.errors import SettingsError
from streamnb.log import NO_TOPIC_IDS, Batch, Partition
from streamnb.model.format.schema import Change, Tuning
from streamnb.model.format.stored import Stored, only_removed
from streamnb.model.formulas.parameters import mean_tuning
from streamnb.model.settings import Roles, Settings, differences
from streamnb.model.state import ModelState
from streamnb.pipeline.model_topic.shard import START_OVER, Shard, without_removed
from streamnb.records.predictions import ModelStamp


def model_id_of(topic_id: str) -> str:
    return hashlib.sha256(topic_id.encode()).hexdigest()[:12]


# Without topic ids, learners that begin together can derive different ids for one model.
_IDS_WITHOUT_TOPIC_ID = frozenset(map(model_id_of, NO_TOPIC_IDS))


class LiveModel:
    """Adds each delta to one merged model, so that staying fresh costs as much as the change.

    A learner sets `keep_shards`, because it needs each shard's own counts to write a snapshot.
    """

    def __init__(self, topic: str, topic_id: str, *, keep_shards: bool = False) -> None:
        self.topic, self.topic_id = topic, topic_id
        self.model: ModelState | None = None  # None until something has been learnt.
        self.shards: dict[int, Shard] = {}
        self.learnt_at: float | None = None  # When the newest delta that was read was written.
        # Every learner derives the same id without asking the others.
        self.id = model_id_of(topic_id)
        self.epoch = 0
        self.changes: list[Change] = []  # The commands that have replaced the model, in order.
        self._keep_shards = keep_shards
        self._debts: list[Stored] = []  # They wait for shard 0, as no count can go below zero.

    @property
    def stamp(self) -> ModelStamp:
        version = sum(shard.sequence for shard in self.shards.values())
        return ModelStamp(self.id, version, self.model.examples if self.model else 0)

    @property
    def tuning(self) -> Tuning:
        return mean_tuning((shard.tuning, shard.examples) for shard in self.shards.values())

    def begin(self, settings: Settings, roles: Roles) -> ModelState:
        """The model, which is begun with these settings if there is none."""
        if self.model is None:
            roles.check_apart_from(settings.tenant)
            self.model = ModelState(settings, roles, evicts=False)
        return self.model

    def add_shard(self, number: int, first_offset: int = 0) -> None:
        """Note a partition of the model topic, unless it is known."""
        if number in self.shards:
            return
        if self.model and len(self.shards) == 1 and self.shards[0].counts is self.model:
            # The only shard shared the model's memory, and now needs its own.
            self.shards[0].counts = self.model.copy()
        self.shards[number] = Shard(Partition(self.topic, number), first_offset, first_offset > 0)

    def read(self, batch: Batch) -> None:
        """Take the next records of one partition of the model topic."""
        shard = self.shards[batch.partition.number]
        for record in batch.records:
            if stored := shard.read(record, self.epoch):
                self.add(shard, stored)
                self.learnt_at = max(self.learnt_at or 0.0, record.timestamp_ms / 1000)
        shard.position = batch.end

    def add(self, shard: Shard, stored: Stored) -> None:
        """Add the counts by which the shard has advanced."""
        header = stored.header
        if self.model is None:
            self.id = header.id
        model = self.begin(header.settings, header.roles)
        self._check_belongs(shard, stored, model)
        self.changes = header.changes or self.changes
        if header.is_owed and not self.shards[0].sequence:
            self._debts.append(only_removed(stored))
            model.add(without_removed(stored))
        else:
            model.add(stored)
        while self._debts and self.shards[0].sequence:
            model.add(self._debts.pop(0))
        model.tuning = self.tuning
        if self._keep_shards and (counts := self.counts_of(shard)) is not model:
            shard.keep(counts, stored)

    def forget(self) -> None:
        self.model, self.shards, self.changes, self._debts = None, {}, [], []

    def take_over(self, other: "LiveModel") -> None:
        """Become what the other has read."""
        self.model, self.shards, self.learnt_at = other.model, other.shards, other.learnt_at
        self.id, self.epoch, self.changes = other.id, other.epoch, other.changes
        self._debts = other._debts

    def counts_of(self, shard: Shard) -> ModelState:
        """The shard's own counts. The only shard is the model itself, and takes no more memory."""
        assert self.model is not None
        if shard.counts is None:
            own = ModelState(self.model.settings, self.model.roles, evicts=False)
            shard.counts = self.model if len(self.shards) == 1 else own
        return shard.counts

    def _check_belongs(self, shard: Shard, stored: Stored, model: ModelState) -> None:
        header = stored.header
        is_same = header.id == self.id or bool({header.id, self.id} & _IDS_WITHOUT_TOPIC_ID)
        # Learners that begin together may run on different versions of Python.
        settings = msgspec.structs.replace(header.settings, unicode=model.settings.unicode)
        if is_same and (settings, header.roles) == (model.settings, model.roles):
            return
        differing = differences(model.settings, msgspec.structs.asdict(settings))
        differing += differences(model.roles, msgspec.structs.asdict(header.roles))
        raise SettingsError(
            f"{shard} holds another model than the rest: in those, "
            f"{'; '.join(differing) or f'the id is {self.id}, not {header.id}'}. {START_OVER}"
        )
