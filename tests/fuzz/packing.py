"""Any file gives the same rows, warnings and error, whether or not kernels pack its lines.

The first byte of an input picks JSON Lines or the options for a table, and the rest is the file.
"""

import logging
import random
import tempfile
from pathlib import Path

from tests.fuzz.harness import fuzz
from tests.records.files.test_packing import TABLE_OPTIONS, json_line, table_lines
from tests.support.packing import check_packing

KINDS = [("rows.jsonl", TABLE_OPTIONS[0]), *(("rows.csv", each) for each in TABLE_OPTIONS)]


def check(data):
    name, options = KINDS[sum(data[:1]) % len(KINDS)]
    with tempfile.TemporaryDirectory() as folder:
        # Bad bytes would stop nearly every file before a kernel saw it.
        Path(folder, name).write_bytes(data[1:].decode(errors="ignore").encode())
        check_packing(Path(folder, name), options)


def seed(number):
    draw = random.Random(number)
    lines = [json_line(draw, 0) for _ in range(6)]
    if number % len(KINDS):
        lines = list(table_lines(draw, 0))[:12]
    return bytes([number]) + "\n".join(lines).encode()


if __name__ == "__main__":
    logging.disable()
    fuzz(check, [seed(number) for number in range(10 * len(KINDS))])
