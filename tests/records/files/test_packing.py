"""The kernels for large files give the rows, warnings and errors that the readers give."""

import json
import math
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamnb.records.files import FileOptions
from tests.support.packing import check_packing

NUMBERS = [
    *[
        "0",
        "-0",
        "-0.0",
        "7",
        "127",
        "128",
        "-1",
        "-33",
        "1.5",
        "0.1",
        "0.30000000000000004",
        "123456789012345.6",
        "1e5",
        "1E-7",
    ],
    *["9007199254740992", "9007199254740993", "-9223372036854775808", "18446744073709551616"],
    *["1e999", "5e-324", "1e-999", "0.000000000000001", "1.7976931348623157e308"],
]
NOT_JSON = [
    "01",
    "1.",
    ".5",
    "+1",
    "1e",
    "1e+",
    "-",
    "0x1",
    "1_0",
    "NaN",
    "-Infinity",
    "tru",
    "True",
    "nul",
    "'a'",
]
STRINGS = [
    *("", "a", "two words", "é😀", "x" * 31, "x" * 32, "x" * 256, "\u2028", "\x7f"),
    *(r"\"\\\/\b\f\n\r\t", r"\u00e9\u0000", r"\ud83d\ude00", r"\ud83d", r"\ude00x", r"\n" * 20),
]
BAD_STRINGS = [r"\x", r"\u12", r"\u12g4", "\t", "\\", '"']
CELLS = [
    *NUMBERS,
    *NOT_JSON,
    *("", " ", " 5 ", "NA", "null", "?", "inf", "true", "FALSE", "1.10", "1.1", "00501", "1 000"),
    *("word", " padded\xa0", "\u3000é😀", "x" * 300, 'a"b', "a", "\0", "1,5", "1;5", "3/4/2024"),
    *('"a,b"', '"a;b"', '"a\tb"', '"1,000"', '"1,5"', '"a""b"', '""', '" 5"', '"a\nb"', '""""'),
]
BAD_CELLS = ['"open', '"a"b', '"a" ', '"1,2,3\n4,5,6"', '"1\t2\t3\n4\t5\t6"']
TABLE_OPTIONS = [
    FileOptions(),
    FileOptions(label_column="c", id_column="a", needs_labels=True),
    FileOptions(label_column="a", time_column="b", quote='"'),
    FileOptions(text_columns=lambda name: name == "a", strict_columns=lambda name: name == "b"),
    FileOptions(quote="", encoding="utf-8"),
]


def json_line(draw, oddness):
    def value():
        if draw.random() < oddness:
            odd = *NOT_JSON, *(f'"{text}"' for text in BAD_STRINGS), "[1]", '{"a": {}}', ""
            return draw.choice(odd)
        return draw.choice([*NUMBERS, *(f'"{text}"' for text in STRINGS), "true", "false", "null"])

    def space():
        return draw.choice(["", "", " ", "\t "])

    if draw.random() < oddness:
        return draw.choice(["", " ", "{}", "[{}, {}]", "7", '{"a": 1,}', '{"a": 1} x', '{"a" 1}'])
    names = draw.choices(["a", r"\u0061", "b", "label", *STRINGS], k=draw.randint(1, 4))
    fields = (f'{space()}"{name}"{space()}:{space()}{value()}{space()}' for name in names)
    return f"{space()}{{{','.join(fields)}}}{space()}"


def table_lines(draw, oddness):
    separator = draw.choice(",,;\t| ")
    columns = [draw.sample(draw.choice([NUMBERS[:12], CELLS]), 3) for _ in "abc"]
    yield separator.join("abc")
    for _ in range(60):
        cells = [draw.choice(CELLS if draw.random() < 0.05 else usual) for usual in columns]
        if draw.random() < oddness:
            bad = draw.choice(BAD_CELLS)
            cells = draw.choice([[], cells[:2], [*cells, ""], "abc", [""] * 3, [*cells[:2], bad]])
        yield separator.join(cells)


def saved(draw, lines):
    end = draw.choice(["\n", "\n", "\r\n", "\r"])
    return draw.choice(["", "\ufeff"]) + end.join(lines) + draw.choice(["", end])


@pytest.mark.parametrize("oddness", [0, 0.02])
def test_json_lines_are_read_alike(write, oddness):
    draw, packed = random.Random(1), 0
    for _ in range(150):
        text = saved(draw, [json_line(draw, oddness) for _ in range(30)])
        packed += check_packing(write(text, "rows.jsonl"), FileOptions())
    assert packed > 500


@pytest.mark.parametrize("oddness", [0, 0.03])
@pytest.mark.parametrize("options", TABLE_OPTIONS)
def test_tables_are_read_alike(write, options, oddness):
    draw, packed = random.Random(2), 0
    for _ in range(60):
        packed += check_packing(write(saved(draw, table_lines(draw, oddness))), options)
    assert packed > 100


def test_every_float_is_rounded_as_python_does_it(write):
    draw = random.Random(3)
    numbers = [
        round(draw.uniform(-1, 1) * 10 ** draw.randint(-5, 15), draw.randint(0, 18))
        for _ in range(3000)
    ]
    text = "".join(json.dumps({"x": number}) + "\n" for number in numbers)
    assert check_packing(write(text, "rows.jsonl"), FileOptions(), 4096) == len(numbers) - 1


@pytest.mark.parametrize("odd", [b"\xff", b"\xed\xa0\x80", b"x" * 2**21], ids=len)
@pytest.mark.parametrize(
    ("name", "first", "line"), [("a.jsonl", b"", b'{"a": "%b"}\n'), ("a.csv", b"a,b\n", b"%b,1\n")]
)
def test_bad_bytes_and_long_lines_far_down_are_read_alike(write, name, first, line, odd):
    lines = line % b"x" * 5000
    assert check_packing(write(first + lines + line % odd + lines, name), FileOptions()) > 4000


PARQUET_VALUES = [
    (pa.int8(), [0, -128, 127]),
    (pa.uint32(), [0, 2**32 - 1]),
    (pa.int64(), [5, -(2**63), 2**63 - 1]),
    (pa.uint64(), [5, 2**64 - 1]),
    (pa.bool_(), [True, False]),
    (pa.float16(), [0.5, 3.0]),
    (pa.float32(), [0.1, math.inf]),
    (pa.float64(), [0.1, -0.0, 1e300, math.nan, -math.inf]),
    (pa.string(), ["", "red", "é" * 20, "x" * 300]),
    (pa.large_string(), ["", "a b"]),
    (pa.string_view(), ["a", "x" * 40]),
    (pa.dictionary(pa.int8(), pa.string()), ["red", "blue"]),
    (pa.binary(), [b"text", b"\xff"]),
    (pa.decimal128(38, 2), [Decimal("1.50"), Decimal(10**30)]),
    (pa.date32(), [0] * 200 + [2**30]),
    (pa.timestamp("ns", "UTC"), [0, 10**18 + 1]),
    (pa.list_(pa.float64()), [[], [1.5, None, math.nan]]),
    (pa.struct({"a": pa.string()}), [{"a": None}, {"a": "b"}]),
    (pa.null(), [None]),
]


@pytest.mark.parametrize("seed", range(5))
def test_parquet_gives_the_same_by_columns(tmp_path, seed):
    draw, path, packed = random.Random(seed), tmp_path / "rows.parquet", 0
    for _ in range(20):
        rows, columns = draw.randint(1, 600), {}
        for kind, values in draw.sample(PARQUET_VALUES, draw.randint(1, 5)):
            drawn = draw.choices(values + [None] * draw.randint(0, 1), k=rows)
            columns[str(kind)] = pa.array(drawn, kind)
        if draw.random() < 0.1:
            columns["broken"] = pa.array([b"a"] * (rows - 1) + [b"\xff"]).view(pa.string())
        pq.write_table(pa.table(columns), path, row_group_size=draw.randint(50, 600))
        packed += check_packing(path, FileOptions())
    assert packed > 1000
