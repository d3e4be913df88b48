"""A large file gives what a small one would, on any number of threads."""

import csv
import random
import threading
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamnb.cli import large_files
from streamnb.errors import InputError
from streamnb.model import threads
from streamnb.model.format.files import read_model
from streamnb.records.packing import answers, roles
from tests.support.command import as_json_lines, call


def rows_of(count, seed=0):
    draw = random.Random(seed)
    for number in range(count):
        label = draw.choice(["spam", "ham", 'é "3"'])
        row = {"id": number, "label": label, "shop": draw.choice("abc"), "w": draw.choice([1, 2.5])}
        words = draw.choices(
            [label, "Free", "free", "lunch,", "x y", "ﬁn", "12"], [9] * 5 + [1, 1], k=2
        )
        yield row | {"text": " ".join(words), "size": round(draw.gauss(len(label), 2), 3)}


def write(name, rows):
    if name.endswith(".jsonl"):
        Path(name).write_text(as_json_lines(rows))
        return
    if name.endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist(rows), name)
        return
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, list(rows[0]))
        table.writeheader()
        table.writerows(rows)


@pytest.fixture
def same_on_every_path(monkeypatch, caplog):
    """The command's output, warnings, error and model, once they are known to be the same."""

    def outcome(least_bytes, cores, arguments):
        monkeypatch.setattr(large_files, "LEAST_BYTES", least_bytes)
        monkeypatch.setattr(threads, "usable_cores", lambda: cores)
        caplog.clear()
        try:
            output = call(*arguments).stdout
        except InputError as error:
            output = str(error)
        model = Path("model.snb")
        warnings = [each for each in caplog.messages if not each.startswith("Compiling")]
        return output, warnings, model.exists() and model.read_bytes()

    def check(*arguments):
        expected = outcome(2**40, 1, arguments)
        assert [outcome(0, cores, arguments) == expected for cores in (1, 3)] == [True, True]
        assert not [each for each in threading.enumerate() if "streamnb-helper" in each.name]
        return expected[0]

    return check


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.csv", "rows.parquet"])
@pytest.mark.parametrize(
    "settings",
    [
        "",
        "--mode robust --weight w --feature shop=ignore",
        "--mode adaptive --feature size=category",
        "--tenant shop",
        "--classes-field shop",
    ],
)
def test_models_and_predictions_are_the_same(same_on_every_path, name, settings):
    write(name, list(rows_of(4500)))
    same_on_every_path("train", name, "-o", "model.snb", *settings.split())
    assert same_on_every_path("predict", "model.snb", name).count("\n") == 4500


@pytest.mark.parametrize(
    "options", ["--csv", "--top 1", "--keep text", "--min-confidence 0.9", "--id text", "--explain"]
)
def test_every_form_of_answer_is_the_same(same_on_every_path, monkeypatch, options):
    write("rows.jsonl", list(rows_of(300)))
    call("train", "rows.jsonl", "-o", "model.snb")
    monkeypatch.setattr("streamnb.records.predictions.rows_at_once", lambda *_: 40)
    output = same_on_every_path("predict", "model.snb", "rows.jsonl", *options.split())
    assert output.count("\n") >= 300


@pytest.mark.parametrize(
    "odd",
    [
        {"label": None},
        {"label": ["a"]},
        {"label": 1.0},
        {"w": 0},
        {"w": -1},
        {"w": None},
        {"id": {"a": 2**70}},
        {"size": 1e300},
        {"size": "5"},
        {"text": {"nested": ["a", "b"]}},
        {"text": "many words " * 60_000},
        {f"field {n}": n for n in range(5000)},
    ],
    ids=lambda odd: str(odd)[:30],
)
def test_an_odd_row_has_the_same_effect(same_on_every_path, monkeypatch, odd):
    rows = list(rows_of(1200))
    write("rows.jsonl", rows)
    call("train", "rows.jsonl", "-o", "model.snb")
    rows[1100] |= odd
    write("rows.jsonl", rows)
    monkeypatch.setattr("streamnb.records.predictions.rows_at_once", lambda *_: 400)
    assert same_on_every_path("predict", "model.snb", "rows.jsonl")
    same_on_every_path("train", "rows.jsonl", "-o", "model.snb", "--weight", "w")
    assert same_on_every_path("evaluate", "rows.jsonl", "--weight", "w", "--skip-unlabelled")


def test_a_sorted_file_is_fitted_on_the_same_sample(same_on_every_path):
    write("rows.jsonl", sorted(rows_of(3000), key=lambda row: row["label"]))
    same_on_every_path("train", "rows.jsonl", "-o", "model.snb")
    assert '"label":"spam"' in same_on_every_path("predict", "model.snb", "rows.jsonl")


def test_a_settled_robust_model_is_tuned_on_a_sample_wherever_chunks_end(
    same_on_every_path, monkeypatch
):
    def tuning():
        same_on_every_path("train", "rows.jsonl", "-o", "model.snb", "--mode", "robust")
        return read_model("model.snb").header.tuning

    write("rows.jsonl", list(rows_of(3000)))
    on_every_row = tuning()
    monkeypatch.setattr("streamnb.model.state._SETTLED_EXAMPLES", 1500)
    on_a_sample = tuning()
    monkeypatch.setattr("streamnb.cli.learning._LEARNING_CHUNK", 700)
    assert tuning() == on_a_sample != on_every_row
    assert on_a_sample.beta == pytest.approx(on_every_row.beta, abs=0.2)


def test_ordinary_rows_take_the_kernels(monkeypatch):
    taken = []

    def noting(function):
        return lambda *arguments: taken.append(result := function(*arguments)) or result

    monkeypatch.setattr(large_files, "LEAST_BYTES", 0)
    monkeypatch.setattr(roles, "ready_examples", noting(roles.ready_examples))
    monkeypatch.setattr(answers, "prediction_lines", noting(answers.prediction_lines))
    write("rows.jsonl", list(rows_of(1000)))
    call("train", "rows.jsonl", "-o", "model.snb")
    call("predict", "model.snb", "rows.jsonl")
    assert list(map(bool, taken)) == [True] * 2
