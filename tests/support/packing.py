"""Reading a file with and without the kernels that pack its ordinary rows."""

from unittest.mock import patch

from msgspec.structs import replace

from streamnb.errors import InputError
from streamnb.records.files import read_rows


def outcome(path, options, packs):
    """The rows with their lines, the warnings and the error, in order. And how many were packed."""
    events, packed = [], 0
    try:
        for line, item in read_rows(str(path), replace(options, warn=events.append), packs=packs):
            rows = [item] if type(item) is dict else list(item)
            packed += 0 if type(item) is dict else len(rows)
            # As text, 1 differs from 1.0 and from True.
            events += map(ascii, enumerate(rows, line))
    except InputError as error:
        events.append(str(error))
    return events, packed


def check_packing(path, options, block_bytes=200):
    """Check that packing changes nothing, and return how many rows it took."""
    with (
        patch("streamnb.records.files.csv.rows.SAMPLE_ROWS", 3),
        patch("streamnb.records.packing.blocks.BLOCK_BYTES", block_bytes),
    ):
        (expected, _), (found, packed) = (outcome(path, options, packs) for packs in (False, True))
    # Text is decoded in blocks, and none of the rows in a block with a bad byte is given.
    if expected and "is not valid" in expected[-1]:
        expected, found = expected[-1:], found[-1:]
    assert found == expected
    return packed
