"""Write 150 days of made-up payments for the fraud tutorial, and their chargebacks."""

import csv
import json
import random
from datetime import datetime, timedelta
from pathlib import Path

chance = random.Random(0)


def payment(number):
    is_fraud = chance.random() < 0.03
    return {
        "id": f"p{number}",
        "at": (datetime(2025, 1, 1) + timedelta(days=number / 100)).isoformat(),
        "amount": round(chance.lognormvariate(5 if is_fraud else 3.5, 0.8), 2),
        "goods": chance.choices(["books", "food", "gift-cards"], [5, 5, 30 if is_fraud else 1])[0],
        "new_device": chance.random() < (0.8 if is_fraud else 0.1),
    }, is_fraud


def write_lines(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))


payments = [payment(number) for number in range(15000)]
history = payments[:3000]
with Path("history.csv").open("w", newline="") as file:
    table = csv.writer(file)
    table.writerow([*history[0][0], "label"])
    table.writerows([*row.values(), "fraud" if is_fraud else "fine"] for row, is_fraud in history)
for prefix, live in ("", payments[3000:9000]), ("later-", payments[9000:]):
    write_lines(f"{prefix}payments.jsonl", (row for row, _ in live))
    frauds = (row for row, is_fraud in live if is_fraud)
    write_lines(f"{prefix}chargebacks.jsonl", ({"payment": row["id"]} for row in frauds))
