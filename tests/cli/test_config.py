import json
from pathlib import Path

import pytest

from streamnb import SettingsError
from tests.support.command import call


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b'half_lief = "3d"', "Did you mean half-life?"),
        (b'[features]\nzip = "category"', "Did you mean feature?"),
        (b'[feature]\nzip = "catagory"', "'zip' a kind that is unknown. Did you mean category?"),
        (b'[feature]\nbroker = "hunter2"', "move it above the line [feature]"),
        (b'[kafka]\nbroker = "hunter2"', "under no heading"),
        (b'label = "a"\nLabel = "b"', "both 'label' and 'Label'"),
        ('label = "a"'.encode("utf-16"), "Save it as UTF-8"),
        (b"label = a", "not valid TOML"),
    ],
)
def test_a_slip_is_named(content, expected):
    Path("streamnb.toml").write_bytes(content)
    with pytest.raises(SettingsError) as caught:
        call("status")
    assert expected in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_a_file_from_notepad_is_read():
    Path("streamnb.toml").write_bytes(b'\xef\xbb\xbfName = "mine"\r\n')
    assert json.loads(call("status", "--json").stdout)["name"] == "mine"


def test_a_misspelt_variable_is_warned_of(monkeypatch, caplog):
    monkeypatch.setenv("STREAMNB_BROKERS", "kafka://somewhere:9092")
    monkeypatch.setenv("STREAMNB_SERVICE_HOST", "a variable of Kubernetes")
    monkeypatch.setenv("STREAMNB_TLS_KEY_PASSWORD", "no option, but a setting")
    call("status")
    assert caplog.messages == ["'STREAMNB_BROKERS' is not a setting. Did you mean STREAMNB_BROKER?"]
