import pytest

from streamnb.errors import InputError
from streamnb.records.files import FileOptions, read_rows


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write text or bytes to a file in the working folder, and give its name."""
    monkeypatch.chdir(tmp_path)

    def write(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    return write


@pytest.fixture
def read(write):
    """The rows of a file with this content."""

    def read(content, name="data.csv", **options):
        return [row for _, row in read_rows(write(content, name), FileOptions(**options))]

    return read


@pytest.fixture
def refusal(read):
    """The message with which a file with this content is refused."""

    def refusal(content, name="data.csv", **options):
        with pytest.raises(InputError) as caught:
            read(content, name, **options)
        return str(caught.value)

    return refusal
