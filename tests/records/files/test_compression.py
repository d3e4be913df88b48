import bz2
import gzip
import io
import lzma
import os
import sys
import tarfile
import zipfile

import pytest
import zstandard

from streamnb.records.files import read_rows

CSV = b"n\n" + b"".join(b"%d\n" % n for n in range(2000))
ROWS = [{"n": n} for n in range(2000)]


def zipped(content, others=("__MACOSX/._a.csv", "folder/")):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in others:
            archive.writestr(name, "")
        archive.writestr("folder/a.csv", content)
    return buffer.getvalue()


STREAMS = {"gzip": gzip.compress, "bzip2": bz2.compress, "xz": lzma.compress}
STREAMS["zstd"] = zstandard.compress
PACKERS = STREAMS | {"zip": zipped}


@pytest.mark.parametrize("name", PACKERS)
def test_a_file_and_a_pipe_are_unpacked(read, name, monkeypatch):
    packed = PACKERS[name](CSV)
    assert read(packed) == ROWS
    reading, writing = os.pipe()
    os.write(writing, packed)
    os.close(writing)
    with os.fdopen(reading) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert [row for _, row in read_rows("-")] == ROWS


@pytest.mark.parametrize("pack", STREAMS.values(), ids=STREAMS)
def test_parts_that_were_joined_are_all_read(read, pack):
    assert read(pack(CSV[:999]) + pack(CSV[999:])) == ROWS


@pytest.mark.parametrize("name", PACKERS)
@pytest.mark.parametrize("lost", [1, 500])
def test_a_file_that_is_cut_off_is_refused(refusal, name, lost):
    assert f"the {name} data is cut off" in refusal(PACKERS[name](CSV)[:-lost])


def test_archives_of_other_things_are_refused(refusal):
    assert "holds 2 files" in refusal(zipped(CSV, ["b.csv"]))
    assert "workbook" in refusal(zipped(CSV, ["[Content_Types].xml"]))
    assert "tar archive" in refusal(gzip.compress(tarfile.TarInfo("a.csv").tobuf()))
