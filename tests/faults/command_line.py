"""What the long runs share: their options, and a rig on a broker of their own."""

import argparse
from contextlib import contextmanager

from streamnb.log import CLIENTS
from streamnb.pipeline.stream import Stream
from tests.faults.rig import BROKER_SETTINGS, Rig
from tests.support.broker import start_broker


def make_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--client", choices=CLIENTS, default=CLIENTS[0], help="the Kafka library")
    return parser


@contextmanager
def rig_on_kafka(client, partitions, verbose=False):
    with start_broker(BROKER_SETTINGS) as broker:
        stream = Stream(broker.address, partitions=partitions, client=client)
        with Rig(stream, broker, verbose) as rig:
            yield rig
