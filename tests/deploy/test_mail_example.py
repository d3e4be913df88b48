import sys
from pathlib import Path

from tests.support.command import as_json_lines, call, json_lines, run


def test_the_example_learns_and_scores_on_the_features_that_it_makes(
    pytestconfig, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    examples = [
        {"from": "A <a@prizes.example>", "body": "hi https://win.example/1", "label": "spam"},
        {"from": "b@work.example", "body": "hi https://wiki.example/2", "label": "ham"},
        {"is_test": True, "label": "test"},
        {"body": "no sender", "label": "ham"},
    ]
    # Only the domains tie these to the examples.
    events = [
        {"id": 1, "from": "C <c@PRIZES.example>", "body": "news"},
        {"id": 2, "from": "d@other.example", "body": "https://WIN.example/3"},
        {"id": 3, "from": "e@work.example", "body": "news"},
    ]
    script = [sys.executable, pytestconfig.rootpath / "consumers/mail.py"]
    for role, rows, service, tally in [
        ("examples", examples, "learn", "2 learnt, 1 refused, 1 skipped"),
        ("events", events, "score", "3 scored"),
    ]:
        Path("rows.jsonl").write_text(as_json_lines(rows))
        call("send", role, "rows.jsonl")
        assert tally in run(service, "--until-idle", program=script).stderr
    predictions = json_lines(call("tail", "predictions", "--until-idle"))
    assert {each["id"]: each["label"] for each in predictions} == {1: "spam", 2: "spam", 3: "ham"}
