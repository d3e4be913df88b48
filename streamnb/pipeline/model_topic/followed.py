"""The live model as a classifier that can only be read."""

import os
from collections.abc import Callable
from typing import Any, NoReturn, Self, TypeVar

from msgspec import UNSET

from streamnb.errors import StreamnbError
from streamnb.model.classifier import NaiveBayes
from streamnb.model.settings import Settings
from streamnb.model.state import ModelState
from streamnb.pipeline.model_topic.follower_thread import FollowerThread

Result = TypeVar("Result")

_CLOSE_SECONDS = 5.0


class FollowedModel(NaiveBayes):
    """What `streamnb.follow` gives: a `NaiveBayes` that a thread keeps fresh, until `close`."""

    def __init__(self, follower: FollowerThread) -> None:
        self._follower, self._process = follower, os.getpid()
        self._empty, self._warned_of = ModelState(Settings.for_new_model()), set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        self._follower.stopping.set()

    def __getattr__(self, name: str) -> Any:
        """The settings, such as `mode`, are those of the model as it now is."""
        if name not in Settings.__struct_fields__:
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        value = getattr(self._state.settings, name)
        return None if value is UNSET else value

    def __repr__(self) -> str:
        return f"<the live model {self._follower.stream.name!r}, version {self.version}>"

    __str__ = __repr__

    def __reduce__(self) -> Any:
        """A pickle or a copy is a plain `NaiveBayes`."""
        return NaiveBayes, (), self.copy().__getstate__()

    @property
    def version(self) -> int:
        """The `model.version` that a prediction would have now."""
        return self._follower.stamp.version

    @property
    def problem(self) -> str | None:
        """Why the model is not being kept fresh, or None while it is. It answers either way."""
        follower = self._follower
        return (
            "It is closed." if follower.stopping.is_set() else follower.problem or follower.outage
        )

    def copy(self) -> NaiveBayes:
        """The model as it is now, as a `NaiveBayes` of your own that can learn."""
        return NaiveBayes._holding(ModelState.restore(self._read(ModelState.stored)))

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Any:
        """As for `copy()`."""
        if include_attributes:
            return self.copy().clone(new_params, include_attributes)
        return self._holding(ModelState(self._state.settings)).clone(new_params)

    def close(self) -> None:
        """Stop following. The model goes on answering as it last did."""
        self._follower.stopping.set()
        self._follower.join(_CLOSE_SECONDS)

    @classmethod
    def _holding(cls, state: ModelState) -> Any:
        return NaiveBayes._holding(state)

    def _get_params(self) -> dict[str, Any]:
        return self._state.settings.arguments

    @property
    def _state(self) -> ModelState:  # type: ignore[override]
        return self._follower.model or self._empty

    def _read(self, action: Callable[..., Result], *arguments: Any) -> Result:
        if os.getpid() != self._process:
            raise StreamnbError(
                "This model was followed before the process was forked, so it would never be "
                "fresh here. Call streamnb.follow() in each worker process."
            )
        with self._follower.lock:
            return action(self._state, *arguments)

    def _change(self, action: Callable[[ModelState, Any], None], argument: Any) -> NoReturn:
        raise StreamnbError(
            "The live model cannot be changed here. Send examples to its stream, or change a "
            "model.copy()."
        )
