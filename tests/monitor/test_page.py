"""The dashboard and the report, in a real browser."""

import json
import re

import pytest
from playwright.sync_api import expect

from streamnb.monitor.checkpoint import Checkpoints
from tests.changes.helpers import change, flipped, on, status, without
from tests.support.command import as_json_lines, call
from tests.support.late_labels import LateLabels, event, label
from tests.support.monitoring import monitoring
from tests.support.streams import examples, in_background, of_tenants

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"
TALL = {"width": 1280, "height": 3000}  # Charts are drawn only when they are near.


def with_markup(rows):
    return [row | {"label": MARKUP} if row["label"] == "a" else row for row in rows]


def test_the_page_follows_a_stream_and_shows_its_text_as_text(local_bench, visit):
    bench, rows = local_bench, with_markup(examples(700))
    with (
        monitoring(bench.stream, token="sésame") as monitor,
        in_background(bench.learner(until_idle=False)),
        in_background(bench.scorer(until_idle=False)),
    ):
        login = {"username": "anyone", "password": "sésame"}
        page = visit(monitor.url, viewport=TALL, http_credentials=login)
        expect(page.locator("#verdict-title")).to_have_text("Waiting for examples")

        bench.send("examples", [*rows[:300], {MARKUP: 1}])
        expect(page.locator("#examples")).to_have_text("300")
        expect(page.locator("#verdict-title")).to_have_text("All is well")
        expect(page.locator("#verdict-detail")).to_contain_text("15 minutes, in 299 answers.")
        expect(page.locator("#quality-note")).to_contain_text("Test-then-train")
        bench.send("examples", rows[300:])
        bench.send("events", [{"id": MARKUP, "text": "w1 w2 w3", "size": -1}])
        expect(page.locator("#examples")).to_have_text("700")
        expect(page.locator("#scored")).to_have_text("1")
        expect(page.locator("#dead")).to_have_text("1")
        expect(page.locator("#scorers")).to_contain_text("current")
        for part in "classes", "mistakes", "priors", "table", "predictions", "letters":
            expect(page.locator(f"#{part}")).to_contain_text(MARKUP)
        expect(page.locator("#confusion-chart")).to_contain_text(MARKUP[:12])
        page.select_option("#class-choice", MARKUP)
        expect(page.locator("#accuracy-chart")).to_contain_text("recall")

        page.fill("#event", '{"text": "w1 w2 w3", "size": -1, "label": "c"}')
        page.press("#event", "Control+Enter")
        answer = page.locator("#answer")
        expect(answer.locator("tbody tr").first).to_contain_text(MARKUP, timeout=200_000)
        expect(answer).to_contain_text("“w1” in text")
        page.fill("#event", '{"text": ')
        page.get_by_role("button", name="Score it").click()
        expect(answer).to_contain_text("Not scored: the value is not JSON")
        assert (bench.model().examples, len(bench.records("predictions"))) == (700, 1)
        assert page.locator("main img").count() == 0

        swapped = {MARKUP: "b", "b": "c", "c": MARKUP}
        bench.send("examples", [row | {"label": swapped[row["label"]]} for row in rows[:200]])
        fell = re.compile(r"Accuracy fell at \d\d:\d\d")
        expect(page.locator("#verdict-title")).to_have_text(fell)
        expect(page.locator("#accuracy-chart")).to_contain_text("Accuracy fell")
        page.close()


def test_on_kafka_behind_a_password_until_the_broker_goes(
    own_kafka, open_bench, visit, browser, tmp_path
):
    bench, rows = open_bench(own_kafka.address), examples(400, seed=1)
    late = LateLabels(bench, tmp_path / "state")
    with (
        monitoring(bench.stream, token="secret\n") as monitor,
        browser.new_context(http_credentials={"username": "me", "password": "wrong"}) as stranger,
    ):
        refusal = stranger.new_page().goto(monitor.url)
        assert (refusal.status, refusal.headers["www-authenticate"][:5]) == (401, "Basic")
        bench.learn(examples(300))
        late.score([event(n, text=row["text"], size=row["size"]) for n, row in enumerate(rows)])
        late.join([label(n, row["label"]) for n, row in enumerate(rows[:300])])
        page = visit(
            monitor.url, viewport=TALL, http_credentials={"username": "me", "password": "secret"}
        )
        expect(page.locator("#quality-note")).to_contain_text("300 got a label, 100 wait for one")

        page.select_option("#threshold-class", "b")
        expect(page.locator("#cut-option code")).to_contain_text("--threshold b=")
        page.locator("#threshold").fill("40")
        threshold = float(page.locator("#cut-option code").text_content().partition("=")[2])
        served = bench.lines("predictions")[:300]
        flagged = [
            rows[own["id"]]["label"] for own in served if own["probabilities"]["b"] >= threshold
        ]
        caught, positives = flagged.count("b"), sum(row["label"] == "b" for row in rows[:300])
        expect(page.locator("#cut-flagged")).to_have_text(str(len(flagged)))
        expect(page.locator("#cut-precision")).to_have_text(f"{caught / len(flagged):.1%}")
        expect(page.locator("#cut-recall")).to_have_text(f"{caught / positives:.1%}")

        bench.score({"body": row["text"], "size": row["size"]} for row in examples(1000, seed=2))
        expect(page.locator("#verdict")).to_contain_text("“text” vanished and “body” appeared")
        expect(page.locator("#inputs tr", has_text="body")).to_contain_text("appeared")

        page.get_by_role("button", name="Pause").click()
        bench.log.close()
        own_kafka.kill()
        expect(page.locator("#verdict-title")).to_have_text("Broker unreachable")
        expect(page.locator("#paused")).to_contain_text("Paused")
        page.close()


def test_looking_inside_one_model_and_then_another(local_bench, visit):
    bench = local_bench
    bench.score([{"text": "too early"}] * 3)
    with monitoring(bench.stream) as monitor:
        page = visit(f"{monitor.url}?period=31d", viewport=TALL)
        expect(page.locator("#predicted-chart")).to_contain_text("no model yet, so 3 events")
        bench.learn(examples(100))
        expect(page.locator("#priors tbody tr")).to_have_count(3)
        page.fill("#word", "W5")
        expect(page.locator("#matches tbody tr").first.locator(".name")).to_have_text("w5")
        page.locator("#priors button", has_text="c").click()
        expect(page.locator("#matches tbody tr").first).to_contain_text("w5")
        expect(page.locator("#search-classes")).to_contain_text("c")

        page.fill("#event", "nothing known here")
        page.press("#event", "Control+Enter")
        answer = page.locator("#answer")
        expect(answer).to_contain_text("Nothing in this event is known", timeout=200_000)
        expect(answer).to_contain_text("The model has not seen this value")
        assert answer.evaluate("card => card.scrollHeight <= card.clientHeight")

        page.locator("#model-tables").scroll_into_view_if_needed()
        bench.learn(examples(10, seed=1))
        page.get_by_role("button", name="Update").click()
        expect(page.locator("#tables-age")).to_be_hidden()

        page.get_by_role("button", name="Pause").click()
        call("reset", "--yes", "--broker", bench.stream.broker, "--name", bench.stream.name)
        bench.log.delete_topic(bench.stream.topic("examples"))
        for name in "new", "newer":
            bench.learn([{"text": "other words", "label": name}])
        page.get_by_role("button", name="Pause").click()
        expect(page.locator("#priors button")).to_have_text(["new", "newer"])
        page.close()


def test_a_stray_value_of_another_type_does_not_stand_for_its_field(local_bench, visit):
    texts = [{"text": row["text"], "label": row["label"]} for row in examples(100)]
    local_bench.learn([*texts, {"text": 645, "label": "a"}])
    with monitoring(local_bench.stream) as monitor:
        page = visit(monitor.url, viewport=TALL)
        expect(page.locator("#field option")).to_have_text(["text", "text (number)"])
        assert page.input_value("#field") == "tokens:text"
        assert page.locator("#priors .chips small").count() == 0
        assert json.loads(page.input_value("#event"))["text"].startswith("w")

        local_bench.learn([*examples(200), {"size": "unknown", "label": "a"}])
        expect(page.locator("#field option")).to_have_count(4)
        assert not isinstance(json.loads(page.input_value("#event"))["size"], str)
        page.close()


def test_changes_are_listed_and_an_alert_outlasts_them_until_it_is_disproved(
    local_bench, visit, tmp_path, monkeypatch
):
    bench, events = local_bench, without(examples(300, seed=1), "label")
    monkeypatch.chdir(tmp_path)
    bench.learn(examples(600))
    bench.score(events)
    on(bench, "export", "good.snb")
    bench.learn(flipped(examples(300, seed=2)))
    bench.score({"body": row["text"], "size": row["size"]} for row in events)
    with monitoring(bench.stream) as monitor:
        page = visit(monitor.url, viewport=TALL)
        verdict = page.locator("#verdict")
        expect(verdict).to_contain_text("“text” vanished and “body” appeared")
        expect(verdict).to_contain_text("Accuracy fell")
        expect(page.locator("#changes-card")).to_be_hidden()

        on(bench, "learn", "--until-idle", "--challenger", "trial")
        change(bench, "promote", "trial")
        change(bench, "undo", "--where", f"id == 'bad' || id == '{MARKUP}'")
        change(bench, "restore", "good.snb")
        change(bench, "alter", "--rename", "text=body")
        change(bench, "forget", "--field", "size")
        listed = status(bench)["changes"][::-1]
        assert {own["command"] for own in listed} == {
            "undo",
            "restore",
            "promote",
            "alter",
            "forget",
        }
        for column, name in (2, "command"), (3, "summary"):
            cells = page.locator(f"#changes td:nth-child({column})")
            expect(cells).to_have_text([own[name] for own in listed])
        expect(page.locator("#changes td").first).to_have_text(re.compile(r"\d\d:\d\d:\d\d"))
        expect(page.locator("#changes")).to_contain_text(MARKUP)
        expect(page.locator("#accuracy-chart")).to_contain_text("forget")
        expect(page.locator("#field option")).to_have_text(["body"])

        bench.score({"body": row["text"], "size": row["size"]} for row in events)
        expect(verdict).not_to_contain_text("vanished")
        expect(verdict).to_contain_text("The model was changed at")
        expect(page.locator("#verdict.bad")).to_contain_text("Accuracy fell")
        for seed in range(3, 7):
            bench.learn(examples(500, seed))
        expect(verdict).to_contain_text("It has come back since")
        page.close()


def test_tenants_on_kafka_are_listed_found_and_forgotten(kafka, open_bench, visit, tmp_path):
    bench, rows = open_bench(kafka.address), of_tenants(400, MARKUP)
    bench.learn(rows, settings={"tenant": "org"})
    with monitoring(bench.stream) as monitor:
        page = visit(monitor.url, viewport={"width": 390, "height": 3000})
        names = page.locator("#tenants .name")
        expect(names).to_have_count(4)
        expect(names.first).to_have_text(MARKUP)
        page.fill("#tenant", "ZÜR")
        expect(names).to_have_text(["zürich"])
        page.fill("#tenant", "")
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert "acme" not in monitor.ask("/metrics")[1]

        change(bench, "forget", "--tenant", "acme")
        expect(names).to_have_count(3)
        page.close()
    ids = [bench.log.describe(bench.stream.topic(role)).id for role in ("metrics", "model")]
    saved = Checkpoints(bench.stream, bench.log, ids).load().tenants.tables["test_then_train"]
    assert sorted(saved.stored()[0].names) == ["7", MARKUP, "zürich"]

    (data := tmp_path / "rows.jsonl").write_text(as_json_lines(rows))
    call("evaluate", data, "--tenant", "org", "--report", report := tmp_path / "report.html")
    expect(visit(report.as_uri()).locator("#tenants .name").first).to_have_text(MARKUP)


def test_77_classes_fit_a_phone_in_the_dark(local_bench, visit):
    rows = [{"text": f"w{n % 77}", "label": f"a_long_class_name_{n % 77}"} for n in range(400)]
    local_bench.learn(rows)
    local_bench.score(rows)
    with monitoring(local_bench.stream) as monitor:
        page = visit(monitor.url, viewport={"width": 360, "height": 3000}, color_scheme="dark")
        expect(page.locator("#classes tbody tr")).to_have_count(77)
        expect(page.locator("#priors tbody tr")).to_have_count(77)
        page.locator("#predicted-chart").scroll_into_view_if_needed()
        expect(page.locator("#predicted-chart")).to_contain_text("classes that moved most")
        expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 23)")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        names = page.locator("#classes .name")
        assert names.evaluate_all("all => all.every(own => own.scrollWidth <= own.clientWidth)")
        ticks = page.locator("#predicted-chart .ytick text").all_text_contents()
        assert len(set(ticks)) == len(ticks) == 14
        page.close()


def test_the_report_is_one_file_with_the_figures_of_evaluate(visit, tmp_path):
    data, report = tmp_path / "rows.jsonl", tmp_path / "report.html"
    rows = [*with_markup(examples(2000)), {"text": "w1", "label": "</script><!--"}]
    rows += [{"text": f"t{n}", "label": n} for n in range(147)]
    data.write_text(as_json_lines(rows))
    options = "--json", "--min-confidence", 0.8, "--target-recall", "b=0.7"
    figures = json.loads(call("evaluate", data, *options, "--report", report).stdout)
    assert figures["confusion"] == json.loads(call("evaluate", data, *options).stdout)["confusion"]
    page = visit(report.as_uri(), viewport=TALL)
    expect(page.locator("#examples")).to_have_text("2,148")
    expect(page.locator("#tiles")).to_contain_text("151 classes")
    expect(page.locator("#baseline")).to_have_text(f"{figures['baselines']['majority']:.1%}")
    expect(page.locator("#repeat")).to_have_text(f"{figures['baselines']['repeat_last']:.1%}")
    expect(page.locator("#targets")).to_contain_text(str(figures["thresholds"]["b"]["threshold"]))
    expect(page.locator("#threshold-class")).to_have_value("b")
    expect(page.locator("#accuracy")).to_have_text(f"{figures['accuracy']:.1%}")
    expect(page.locator("#calibration")).to_have_text(f"{figures['calibration_error']:.1%}")
    expect(page.locator("#loss")).to_have_text(f"{figures['log_loss']:.4g}")
    row = page.locator("#classes tr", has_text=MARKUP)
    expect(row).to_contain_text(f"{figures['classes'][MARKUP]['recall']:.1%}")
    expect(row).to_contain_text(f"{figures['classes'][MARKUP]['average_precision']:.3f}")
    expect(page.locator("#classes")).to_contain_text("</script><!--")
    expect(page.locator(".js-plotly-plot")).to_have_count(5)
