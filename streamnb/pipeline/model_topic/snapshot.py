"""A snapshot on its way to the model topic. A large one is written beside the next deltas."""

from collections import deque
from collections.abc import Callable, Iterable

from streamnb.background import in_background
from streamnb.log import Message


class PendingSnapshot:
    """A reader that starts at the snapshot skips the deltas between its pieces.

    So those are written again after its last piece, in the same transaction.
    """

    def __init__(self, make_pieces: Callable[[], list[Message]]) -> None:
        self.offset: int | None = None  # At or before its first piece, once that is taken.
        self.is_finished = False
        self.delta_bytes = 0
        self._deltas: list[Message] = []
        self._pieces = in_background("snapshot", lambda: deque(make_pieces()))

    @property
    def is_ready(self) -> bool:
        return self._pieces.done()

    @property
    def bytes_left(self) -> int:
        return _bytes_in(self._pieces.result())

    def note_delta(self, messages: list[Message]) -> None:
        self._deltas += messages
        self.delta_bytes += _bytes_in(messages)

    def take(self, least_bytes: float) -> list[Message]:
        """The next pieces, of which there is at least one. It waits until they are made."""
        pieces = self._pieces.result()
        taken: list[Message] = []
        while pieces and (least_bytes > 0 or not taken):
            taken.append(pieces.popleft())
            least_bytes -= len(taken[-1].value or b"")
        self.is_finished = not pieces
        return taken + self._deltas if self.is_finished else taken


def _bytes_in(messages: Iterable[Message]) -> int:
    return sum(len(message.value or b"") for message in messages)
