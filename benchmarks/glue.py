"""river glued to kafka-python by hand, with no guarantee: `python -m benchmarks.glue FILE ...`.

It learns for a few seconds, then scores for a few, and prints both rates. Time starts at the first
record. The client is set up for throughput, with large polls and batches.
"""

import json
import sys
import time
from pathlib import Path

from kafka import KafkaConsumer, KafkaProducer

from benchmarks import datasets, river_peer

SECONDS = 4.0


def consume(servers, topic, group, handle, finish):
    consumer = KafkaConsumer(
        topic,
        bootstrap_servers=servers,
        group_id=group,
        auto_offset_reset="earliest",
        max_poll_records=2000,
        max_partition_fetch_bytes=4 << 20,
    )
    done, start = 0, None
    while start is None or time.perf_counter() - start < SECONDS:
        polled = consumer.poll(1000)
        if start and not polled:
            raise RuntimeError(f"{topic} has too few records.")
        for records in polled.values():
            start = start or time.perf_counter()
            for record in records:
                handle(json.loads(record.value))
            done += len(records)
    finish()
    seconds = time.perf_counter() - start
    consumer.close()
    return done / seconds


def main(file, servers, topic, output):
    model = river_peer.build(datasets.load(Path(file))[0])
    producer = KafkaProducer(bootstrap_servers=servers, linger_ms=20, batch_size=256 << 10)

    def learn(row):
        label = row.pop("label")
        model.learn_one(row, label)

    def score(row):
        del row["label"]
        probabilities = model.predict_proba_one(row)
        answer = {
            "label": max(probabilities, key=probabilities.get),
            "probabilities": probabilities,
        }
        producer.send(output, json.dumps(answer).encode())

    learnt = consume(servers, topic, f"{output}.learner", learn, lambda: None)
    scored = consume(servers, topic, f"{output}.scorer", score, producer.flush)
    print(json.dumps([learnt, scored]))


if __name__ == "__main__":
    main(*sys.argv[1:])
