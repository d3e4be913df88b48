"""The names of the model's label and id, and its settings, for those who do not hold it."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import asdict

from streamnb.errors import StreamnbError
from streamnb.log import Log
from streamnb.model.format import container
from streamnb.model.settings import Roles, Settings
from streamnb.pipeline.model_topic.entries import latest_entries
from streamnb.pipeline.model_topic.follower import read_live_model
from streamnb.pipeline.stream import Stream


class ModelRoles:
    def __init__(self, stream: Stream, log: Log, given: Mapping[str, str]) -> None:
        self._stream, self._log = stream, log
        self._assumed = Roles(**given)
        self._stored: Roles | None = None
        self._tenant_field: str | None = None

    def get(self) -> Roles:
        """The model's names, or the given ones until there is a model."""
        return self.stored() or self._assumed

    def stored(self) -> Roles | None:
        if self._stored is None and (found := read_settings_and_roles(self._log, self._stream)):
            settings, self._stored = found
            self._tenant_field = settings.tenant or None
        return self._stored

    def tenant_field(self, given: str | None) -> str | None:
        return self._tenant_field if self.stored() else given


def read_settings_and_roles(log: Log, stream: Stream) -> tuple[Settings, Roles] | None:
    topic = stream.topic("model")
    if not any(span.end for span in log.spans(topic).values()):
        return None
    for entry in reversed(latest_entries(log, topic)):
        header = container.decode(entry.data, f"Topic {topic}").header
        return header.settings, header.roles
    follower = read_live_model(log, stream)  # A large seed is too long for a peek.
    return (follower.model.settings, follower.model.roles) if follower and follower.model else None


def expected_settings(log: Log, stream: Stream, given: Mapping[str, Any]) -> Settings:
    """A quick guess, to choose the kernels to compile. The worker itself reports any fault."""
    topic = stream.topic("model")
    with suppress(StreamnbError):
        for entry in reversed(latest_entries(log, topic)):
            return container.decode(entry.data, f"Topic {topic}").header.settings
    return Settings.for_new_model(**{name: given[name] for name in given.keys() & {"mode", "base"}})


def inherited(log: Log, champion: Stream) -> tuple[dict[str, Any], dict[str, Any]]:
    """The settings and roles that describe the data, with which a challenger begins."""
    if (found := read_settings_and_roles(log, champion)) is None:
        return {}, {}
    settings, roles = found
    names = "features", "origins", "renames", "tenant"
    return {name: getattr(settings, name) for name in names}, asdict(roles)
