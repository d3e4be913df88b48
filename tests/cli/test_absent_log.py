"""Commands that only look do not create the embedded log."""

import json

import pytest

from streamnb.errors import StreamnbError
from tests.support.command import call


def test_looking_at_no_log_says_so_and_leaves_no_file(tmp_path):
    assert call("status").stdout == "There is no log at sqlite:///streamnb.db.\n"
    as_json = call("status", "--json")
    assert json.loads(as_json.stdout)["examples"] == 0
    assert "There is no log" in as_json.stderr
    assert "There is no log" in call("check").stdout
    call("reset", "--yes")
    with pytest.raises(StreamnbError, match="There is no log"):
        call("export", "model.snb")
    assert list(tmp_path.iterdir()) == []


def test_check_lists_the_topics_of_a_log_that_exists(tmp_path):
    (tmp_path / "events.csv").write_text("n\n1\n")
    call("send", "events", "events.csv")
    assert "ok       streamnb.events has 1 partition" in call("check").stdout
