"""A joiner that takes the options of `streamnb join`. Copy it to add your own preprocessing.

python consumers/joiner.py --broker kafka://localhost:9092
"""

from typing import Any

import streamnb


def preprocess(record: dict[str, Any]) -> dict[str, Any] | None:
    """Give a record of the labels topic its id and label here. Return None to skip the record."""
    return record


if __name__ == "__main__":
    streamnb.run_joiner(preprocess)
