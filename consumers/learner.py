"""A learner that takes the options of `streamnb learn`. Copy it to add your own preprocessing.

python consumers/learner.py --broker kafka://localhost:9092
"""

from typing import Any

import streamnb


def preprocess(record: dict[str, Any]) -> dict[str, Any] | None:
    """Change or add fields here, as the scorer does. Return None to skip the record."""
    return record


if __name__ == "__main__":
    streamnb.run_learner(preprocess)
