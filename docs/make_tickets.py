"""Prints made-up tickets of three customers as CSV, for the tutorial in tenants.md."""

import random

TOPICS = {
    "refund": ["I want my money back", "please refund my order", "still waiting for a refund"],
    "login": ["I cannot log in", "my password does not work", "locked out of my account"],
    "delivery": ["where is my parcel", "the parcel came late", "nothing was delivered"],
}
# Each customer's queue for each topic.
QUEUES = {
    "acme": {"refund": "billing", "login": "support", "delivery": "shipping"},
    "globex": {"refund": "billing", "login": "security", "delivery": "shipping"},
    "initech": {"refund": "support", "login": "security", "delivery": "support"},
}

chance = random.Random(0)
print("customer,text,queue")
for _ in range(600):
    customer, topic = chance.choice(list(QUEUES)), chance.choice(list(TOPICS))
    words = chance.choice(["", "hello", "urgent"]), chance.choice(TOPICS[topic])
    print(customer, " ".join(words).strip(), QUEUES[customer][topic], sep=",")
