"""The monitor's peak memory, and its time to start, as its history grows.

A learner and a scorer each report on 77 classes, every five minutes, to an embedded log.
"""

import sys
import time
from contextlib import closing
from tempfile import TemporaryDirectory

import msgspec
import psutil

from benchmarks.report import print_headings, print_row
from benchmarks.services import ENVIRONMENT
from streamnb.pipeline.stream import Stream
from tests.support.monitoring import reports
from tests.support.streams import Bench

DAY = 86_400


def fill(bench, days):
    rows = [{"text": f"w{n % 77} w{n % 5}", "label": n % 77} for n in range(300)]
    bench.learn(rows)
    bench.score(rows)
    pair, now = reports(bench), int(time.time())
    key = bench.records("metrics")[0].key
    bench.log.delete_topic(bench.stream.topic("metrics"))
    for day in range(now - days * DAY, now, DAY):
        times = range(day, day + DAY, 300)
        dated = (msgspec.structs.replace(own, time=at) for at in times for own in pair)
        bench.send("metrics", map(msgspec.json.encode, dated), key=key)


def start(stream):
    """Seconds until it has caught up and exited, and the most memory that it was seen to hold."""
    arguments = "monitor", "--until-idle", "--port", "0", "--broker", stream.broker
    started, memory = time.perf_counter(), 0
    with psutil.Popen([sys.executable, "-m", "streamnb", *arguments], env=ENVIRONMENT) as child:
        while child.poll() is None:
            memory = max(memory, child.memory_info().rss)
            time.sleep(0.02)
        assert child.returncode == 0
    return f"{time.perf_counter() - started:.1f} s, {memory / 1e6:.0f} MB"


def main():
    print_headings("days", "reports", "first start", "later start", "checkpoint")
    for days in 7, 31, 93:
        with TemporaryDirectory() as folder:
            stream = Stream(f"sqlite:///{folder}/log.db")
            with closing(stream.connect()) as log:
                fill(bench := Bench(stream, log), days)
                starts = start(stream), start(stream)
                saved = sum(len(record.value) for record in bench.records("monitor-state"))
        print_row([str(days), f"{days * 576:,}", *starts, f"{saved / 1e3:.0f} kB"])


if __name__ == "__main__":
    main()
