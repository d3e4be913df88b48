"""A real Prometheus, with the config and the rules of deploy/, scrapes a real monitor."""

import json
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

import pytest

from tests.support.broker import free_ports
from tests.support.monitoring import Client, monitoring, program
from tests.support.streams import examples
from tests.support.waiting import wait_for

pytestmark = pytest.mark.slow

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_promtool_accepts_the_config_and_each_alert_fires_in_its_test():
    folder = DEPLOY / "prometheus"
    for arguments in ("check", "config", "prometheus.yml"), ("test", "rules", "alerts.test.yml"):
        subprocess.run([program("promtool"), *arguments], cwd=folder, check=True)
    alerts = re.findall(r"alert: (\w+)", (folder / "alerts.yml").read_text())
    assert alerts == re.findall(r"- alertname: (\w+)", (folder / "alerts.test.yml").read_text())


def grafana_queries(name):
    dashboard = json.loads((DEPLOY / "grafana/dashboards/streamnb.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    queries += re.findall(r"label_values\((\w+), name\)", json.dumps(dashboard["templating"]))
    return [query.replace("$name", name).replace("$__rate_interval", "1m") for query in queries]


def test_every_query_has_data_and_flipped_labels_fire_the_alert(local_bench, tmp_path):
    bench, (port,), path = local_bench, free_ports(1), program("prometheus")
    rows = [row | {"label": 'say "a"\n\\'} if row["label"] == "a" else row for row in examples(600)]
    bench.learn(rows)
    bench.score(rows)

    def api(route, **query):
        with suppress(OSError, ValueError):
            return json.loads(Client(port).ask(f"/api/v1/{route}?{urlencode(query)}")[1])["data"]

    def values(query):
        return [each["value"][1] for each in api("query", query=query)["result"]]

    with monitoring(bench.stream) as monitor:
        config = Path(shutil.copytree(DEPLOY / "prometheus", tmp_path / "config"), "prometheus.yml")
        text = config.read_text().replace("monitor:8642", f"127.0.0.1:{monitor.port}")
        config.write_text(text.replace("15s", "500ms"))
        command = [path, f"--config.file={config}", f"--storage.tsdb.path={tmp_path / 'data'}"]
        with subprocess.Popen([*command, f"--web.listen-address=127.0.0.1:{port}"]) as prometheus:
            try:
                (group,) = wait_for(lambda: (api("rules") or {}).get("groups"), timeout=60)
                wait_for(lambda: values("rate(streamnb_examples_total[1m])"), 60, interval=0.2)
                assert values('ALERTS{alertname="StreamnbAccuracyFell"}') == []
                bench.learn([b"junk", *(row | {"label": "flipped"} for row in rows[:100])])
                firing = 'ALERTS{alertname="StreamnbAccuracyFell", alertstate="firing"}'
                wait_for(lambda: values(firing), interval=0.2)

                bench.score({"body": row["text"], "size": row["size"]} for row in rows)
                named = 'ALERTS{kind="field_vanished", subject="text", alertstate="firing"}'
                wait_for(lambda: values(named), interval=0.2)

                # With `bool` a threshold gives 0 or 1, and not nothing, while all is well.
                alerts = [re.sub(r" ([<>]) ", r" \1 bool ", own["query"]) for own in group["rules"]]
                queries = alerts + grafana_queries(bench.stream.name)
                assert len(queries) > 30
                assert [q for q in queries if not set(values(q)) - {"NaN"}] == []
                assert values("streamnb_examples_total") == ["700"]
                classes = {
                    s["metric"]["class"] for s in api("query", query="streamnb_recall")["result"]
                }
                assert classes == {'say "a"\n\\', "b", "c", "flipped"}
            finally:
                prometheus.kill()
        series = monitor.ask("/metrics")[1]
    subprocess.run([program("promtool"), "check", "metrics"], input=series, text=True, check=True)
