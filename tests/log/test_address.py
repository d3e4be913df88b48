import subprocess
import sys
from pathlib import Path

import pytest

from streamnb.errors import SettingsError
from streamnb.log import connect
from streamnb.log.address import KafkaAddress, SqliteAddress, parse_address


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("sqlite:///a.db", SqliteAddress(Path("a.db"), None)),
        ("sqlite:////var/me@work/a b.db", SqliteAddress(Path("/var/me@work/a b.db"), None)),
        ("sqlite:///a.db?retention=90m", SqliteAddress(Path("a.db"), 5_400_000)),
        ("sqlite:///a.db?retention=0.5s", SqliteAddress(Path("a.db"), 500)),
        ("kafka://host:9092", KafkaAddress(("host:9092",))),
        ("kafka://a.example:1, [::1]:2/", KafkaAddress(("a.example:1", "[::1]:2"))),
    ],
)
def test_accepted_spellings(text, expected):
    assert parse_address(text) == expected


@pytest.mark.parametrize(
    "text",
    ["", "a.db", "sqlite://a.db", "sqlite:///", "sqlite:///:memory:", "kafka://h", "kafka://h:0"],
)
def test_others_are_told_the_spellings(text):
    with pytest.raises(SettingsError, match=r"sqlite:///relative\.db.*kafka://host:9092"):
        parse_address(text)


@pytest.mark.parametrize("text", ["localhost:9092", "PLAINTEXT://localhost:9092"])
def test_a_bare_server_gets_a_suggestion(text):
    with pytest.raises(SettingsError, match="did you mean kafka://localhost:9092"):
        parse_address(text)


@pytest.mark.parametrize(
    "text",
    [
        "kafka://me:hunter2@host:9092",
        "me:hunter2@host:9092",
        "kafka://me:hunter2",
        "kafka://host:9092?password=hunter2",
        "sqlite:///a.db?password=hunter2",
    ],
)
def test_credentials_are_refused_and_not_repeated(text):
    with pytest.raises(SettingsError) as caught:
        parse_address(text)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("option", ["retention=7", "retention=-1d", "retention=1w", "keep=1d"])
def test_a_bad_retention_gets_an_example(option):
    with pytest.raises(SettingsError, match="retention=7d"):
        parse_address(f"sqlite:///a.db?{option}")


def test_an_unknown_client_is_refused(tmp_path):
    with pytest.raises(SettingsError, match="kafka-python"):
        connect(f"sqlite:///{tmp_path}/a.db", client="other")


def test_the_embedded_log_does_not_import_kafka(tmp_path):
    code = (
        "import sys, streamnb.log as l; l.connect('sqlite:///a.db'); exit('kafka' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert (tmp_path / "a.db").exists()
