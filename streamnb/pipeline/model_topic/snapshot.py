"""A snapshot on its way to the model topic. A large one is written beside the next deltas."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

from streamnb.log import Message


class PendingSnapshot:
    """A reader that starts at the snapshot skips the deltas between its pieces.

    So those are written again after its last piece, in the same transaction.
    """

    def __init__(self, make_pieces: Callable[[], list[Message]], in_background: bool) -> None:
        self.offset: int | None = None  # At or before its first piece, once that is taken.
        self.is_finished = False
        self.delta_bytes = 0
        self._deltas: list[Message] = []
        self._pieces: Future[deque[Message]] = Future()
        if in_background:
            threading.Thread(target=self._make, args=[make_pieces], daemon=True).start()
        else:
            self._make(make_pieces)

    @property
    def is_ready(self) -> bool:
        return self._pieces.done()

    def note_delta(self, messages: list[Message]) -> None:
        self._deltas += messages
        self.delta_bytes += sum(len(message.value or b"") for message in messages)

    def take(self, least_bytes: float) -> list[Message]:
        """The next pieces, of which there is at least one. It waits until they are made."""
        pieces, taken = self._pieces.result(), []
        while pieces and (least_bytes > 0 or not taken):
            taken.append(pieces.popleft())
            least_bytes -= len(taken[-1].value or b"")
        self.is_finished = not pieces
        return taken + self._deltas if self.is_finished else taken

    def _make(self, make_pieces: Callable[[], list[Message]]) -> None:
        try:
            self._pieces.set_result(deque(make_pieces()))
        except Exception as error:
            self._pieces.set_exception(error)
