"""An example of your own preprocessing: raw mail to features, alike for learning and scoring.

python consumers/mail.py learn --broker kafka://localhost:9092
python consumers/mail.py score --broker kafka://localhost:9092
"""

import re
import sys
from email.utils import parseaddr
from typing import Any

import streamnb

LINK = re.compile(r"https?://([\w.-]+)\S*")


def preprocess(record: dict[str, Any]) -> dict[str, Any] | None:
    """A record with no `from` or `body` raises, and so becomes a dead letter."""
    if record.get("is_test"):
        return None
    # Whole addresses and links hardly ever come again, but their domains do.
    _, address = parseaddr(record.pop("from"))
    body = record.pop("body")
    # What is left of the record includes its id and label.
    return record | {
        "sender_domain": address.rpartition("@")[2].lower(),
        "link_domains": [domain.lower() for domain in LINK.findall(body)],
        "text": LINK.sub(" ", body),
    }


if __name__ == "__main__":
    services = {"learn": streamnb.run_learner, "score": streamnb.run_scorer}
    if len(sys.argv) < 2 or sys.argv[1] not in services:
        sys.exit(__doc__)
    services[sys.argv.pop(1)](preprocess)
