"""What a process does with the tokens of a callback that sometimes fails."""

import time

import pytest

from streamnb.log import Interrupted
from streamnb.log.oauth import TokenSource


def test_an_old_token_serves_while_no_other_can_be_had(callback, tmp_path, monkeypatch):
    now, file = 2e9, tmp_path / "token"
    monkeypatch.setattr(time, "time", lambda: now)
    source = TokenSource(callback(f"return Path({str(file)!r}).read_text(), time.time() + 100"))
    file.write_text("s3cret")
    assert "s3cret" not in repr(source.get())
    file.unlink()
    now += 90
    assert source.get().text == "s3cret"
    now += 10
    with pytest.raises(Interrupted, match="raised FileNotFoundError"):
        source.get()
    file.write_text("second")
    assert source.get().text == "second"
