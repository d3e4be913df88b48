"""Three real Kafka brokers on loopback, with three replicas of everything. It needs Java.

with start_cluster() as cluster:
    stream = Stream(cluster.proxied_address)  # `cluster.address` goes round the proxy.
    node = cluster.group_coordinator(stream.group("scorer"))
    node.shut_down()  # Or `node.kill()`.
    node.start()
    cluster.wait_until_whole()
    cluster.proxy.swallow([node.proxy_port])
"""

from concurrent.futures import ThreadPoolExecutor

from tests.support import wire
from tests.support.broker import SETTINGS, START_SECONDS, JavaBroker, cluster_id, free_ports
from tests.support.proxy import Proxy
from tests.support.waiting import wait_for

NODES = 3
NICENESS = 5  # Three brokers have many threads, which would starve the workers on a small machine.
_LISTENERS = ("PLAINTEXT", "PROXIED", "CONTROLLER")
_REPLICATED = {
    "listener.security.protocol.map": ",".join(f"{name}:PLAINTEXT" for name in _LISTENERS),
    # An authorizer waits for the metadata, and would refuse the votes that elect its keeper.
    "authorizer.class.name": "",
    "default.replication.factor": NODES,
    "min.insync.replicas": 2,
    "offsets.topic.replication.factor": NODES,
    "offsets.topic.num.partitions": 6,
    "transaction.state.log.replication.factor": NODES,
    "transaction.state.log.min.isr": 2,
    "transaction.state.log.num.partitions": 6,
    "num.network.threads": 1,
    "num.io.threads": 4,
    "background.threads": 2,
    "group.coordinator.threads": 1,
}


def start_cluster(settings=None, niceness=NICENESS):
    """Start the brokers, with `settings` on top of ours, and return once the cluster is whole."""
    cluster = Cluster(SETTINGS | _REPLICATED | (settings or {}), niceness)
    try:
        cluster.start()
    except BaseException:
        cluster.stop()
        raise
    return cluster


class Cluster:
    """`nodes` holds a `JavaBroker` for each node id."""

    def __init__(self, settings, niceness):
        unused, self.nodes = iter(free_ports(NODES * (len(_LISTENERS) + 1))), {}
        ports = {n: {name: next(unused) for name in _LISTENERS} for n in range(1, NODES + 1)}
        voters = ",".join(f"{n}@127.0.0.1:{each['CONTROLLER']}" for n, each in ports.items())
        shared_id = cluster_id()
        for n, each in ports.items():
            own = {"node.id": n, "controller.quorum.voters": voters}
            self.nodes[n] = JavaBroker(settings | own, each, next(unused), shared_id, niceness)
        self.proxy = Proxy({node.proxy_port: node.ports["PROXIED"] for node in self.nodes.values()})

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    @property
    def address(self):
        return _address(node.port for node in self.nodes.values())

    @property
    def proxied_address(self):
        return _address(node.proxy_port for node in self.nodes.values())

    def start(self):
        """Start the nodes that are down. They start together, since none is ready alone."""
        with ThreadPoolExecutor() as pool:
            list(pool.map(JavaBroker.start, self.nodes.values()))
        # Kafka makes its two internal topics when it is first asked for a coordinator.
        self.group_coordinator("any")
        self.transaction_coordinator("any")
        self.wait_until_whole()

    def kill(self):
        for node in self.nodes.values():
            node.kill()

    def stop(self):
        for node in self.nodes.values():
            node.stop()
        self.proxy.stop()

    def output(self):
        return "".join(f"==> Node {n}\n{node.output()}" for n, node in self.nodes.items())

    def is_whole(self):
        """Whether every node sees all the others, and a leader and all replicas in sync."""
        return all(_is_whole(wire.metadata(node.port)) for node in self.nodes.values())

    def wait_until_whole(self):
        wait_for(self.is_whole, START_SECONDS, interval=0.2)

    def group_coordinator(self, group):
        return self._coordinator(wire.GROUP, group)

    def transaction_coordinator(self, transactional_id):
        return self._coordinator(wire.TRANSACTION, transactional_id)

    def _coordinator(self, kind, key):
        def find_coordinator():
            answers = (wire.coordinator(node.port, kind, key) for node in self.nodes.values())
            return next(filter(None, answers), None)

        return self.nodes[wait_for(find_coordinator, START_SECONDS, interval=0.2)]


def _address(ports):
    return "kafka://" + ",".join(f"127.0.0.1:{port}" for port in ports)


def _is_whole(metadata):
    if metadata is None or metadata.brokers < NODES:
        return False
    return all(
        leader in in_sync and len(in_sync) == len(replicas)
        for partitions in metadata.topics.values()
        for leader, replicas, in_sync in partitions
    )
