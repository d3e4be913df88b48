import pytest

from streamnb.errors import InputError, SettingsError
from streamnb.records.selection import Selection

ROW = {"text": "hi", "label": "a"}


@pytest.mark.parametrize(
    ("expression", "value", "row"),
    [
        ("after", {"op": "c", "before": None, "after": ROW}, ROW),
        ("after", {"op": "d", "before": ROW, "after": None}, None),
        ("payload.after", {"schema": {}, "payload": {"after": ROW}}, ROW),
        ("op != 'u' && after", {"op": "u", "after": ROW}, None),
        ("merge(after, {id: key()})", {"after": ROW}, ROW | {"id": "k"}),
        ("merge(after, {id: key()})", {"after": None}, None),
        ("from_json(after)", {"after": '{"text": "hi", "label": "a"}'}, ROW),
        ("from_json(after)", {"after": None}, None),
        ("merge(data, {id: id})", {"id": "e1", "data": ROW}, ROW | {"id": "e1"}),
        ("merge(@, {id: header('ce_id')})", ROW, ROW | {"id": "e2"}),
        ("{id: header('binary'), other: header('absent')}", ROW, {"id": "/w=="}),
        ("{id: key(), label: @}", "spam", {"id": "k", "label": "spam"}),
        ("{label: amount > `100`}", {"amount": 5}, {"label": False}),
        ("{words: words[:1]}", {"words": ["a", "b"]}, {"words": ["a"]}),
    ],
)
def test_an_expression_makes_the_row_or_filters_the_record_out(expression, value, row):
    headers = [("ce_id", b"e1"), ("ce_id", b"e2"), ("binary", b"\xff")]
    assert Selection(expression).row_of(value, lambda: "k", headers) == row


@pytest.mark.parametrize(
    ("path", "is_null"),
    [
        ("verdict", True),
        ("verdikt", False),
        ("case.verdict", True),
        ("case.verdikt", False),
        ("kase.verdict", False),
        ("case | verdict", True),
        ("verdikt || verdict", True),
        ("verdict || verdikt", False),
        ("verdikt && 'a'", False),
        ("case && verdict", True),
        ("`null`", True),
        ("to_number('many')", False),
    ],
)
def test_only_a_null_that_is_there_becomes_a_null_label(path, is_null):
    value = {"verdict": None, "case": {"verdict": None}}
    row = Selection(f"{{label: {path}}}").row_of(value)
    assert row == ({"label": None} if is_null else {})


def test_changing_a_row_does_not_change_the_next():
    selection = Selection('after || `{"label": "a"}`')
    selection.row_of({}).clear()
    assert selection.row_of({}) == {"label": "a"}


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("after.", "not JMESPath at character"),
        ("amount > 100", "in backticks"),
        ("{id: 'open}", "not JMESPath at character 6"),
        ("", "not JMESPath"),
        ("(" * 5000 + "a" + ")" * 5000, "not JMESPath"),
        ("a && {id: heder('x')}", r"no function heder\(\). Try header\(\)"),
        ("{id: key('x')}", r"key\(\) takes 0 argument"),
        ("merge()", r"merge\(\) takes 1 argument"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_expression_is_refused_before_any_record(expression, message):
    with pytest.raises(SettingsError, match=message):
        Selection(expression)


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("text", "gave a str, not an object"),
        ("text == 'hi'", "CONDITION && @"),
        ("{n: abs(text)}", r"abs\(\) needs number, not string"),
        ("text > `1` && @", "--select failed"),
        ("merge(@, text)", r"merge\(\) needs objects"),
        ("from_json(text)", r"in from_json\(\), the value is not JSON"),
    ],
)
def test_a_record_that_does_not_fit_is_refused_with_the_reason(expression, message):
    with pytest.raises(InputError, match=message):
        Selection(expression).row_of(ROW)
