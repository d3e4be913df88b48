"""A real one-node Kafka broker on loopback, for tests and benchmarks.

    with start_broker() as broker:
        log = connect(broker.address)

It runs in Docker where an engine answers, and otherwise from Apache's jars, fetched by Maven.
"""

import base64
import functools
import hashlib
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import ExitStack, closing
from pathlib import Path
from xml.etree import ElementTree

from tests.support import wire
from tests.support.maven import ServerUnavailable, fetched, java, run
from tests.support.proxy import Proxy

POM = Path(__file__).with_name("pom.xml")
TETHER = Path(__file__).with_name("tether.py")
KAFKA_VERSION = ElementTree.parse(POM).findtext(".//{*}dependency/{*}version")
START_SECONDS = 120

SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "group.initial.rebalance.delay.ms": "0",
    "auto.create.topics.enable": "false",
    # Everything is allowed until a test puts an access rule on its own topic or group.
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
    # A killed broker cannot register again until its old session has run out.
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "4000",
    "log.cleaner.backoff.ms": "500",
    "log.cleaner.dedupe.buffer.size": str(8 << 20),
    # Kafka 4.4.0, killed together with its controller, starts to load the groups' offsets, drops
    # that load and starts another. If the first is still busy with its buffer (5 MB by default),
    # its end is taken for that of the second. The broker then denies offsets that it has, and loses
    # joins, which stalls a group for minutes. With a small buffer the first load ends in time.
    "offsets.load.buffer.size": str(32 << 10),
}


def start_broker(settings=None, listeners=None, proxied=False):
    """Start a broker, with `settings` on top of ours, and return once it answers.

    `listeners` gives the protocols of further listeners by their names. See `Broker.ports`.
    If it is `proxied`, clients of `broker.proxied_address` go through `broker.proxy`.
    """
    protocols = {"PLAINTEXT": "PLAINTEXT"} | (listeners or {})
    protocols |= {"PROXIED": "PLAINTEXT"} if proxied else {}
    inner = {"CONTROLLER": "PLAINTEXT", "INSIDE": "PLAINTEXT"}
    pairs = ",".join(f"{name}:{protocol}" for name, protocol in (protocols | inner).items())
    kind = DockerBroker if _docker_runs() else JavaBroker
    proxy_port, controller, *ports = free_ports(2 + len(protocols))
    broker = kind(
        SETTINGS | {"listener.security.protocol.map": pairs} | (settings or {}),
        dict(zip(protocols, ports, strict=True)) | {"CONTROLLER": controller},
        proxy_port if proxied else None,
    )
    try:
        if proxied:
            broker.proxy = Proxy({proxy_port: broker.ports["PROXIED"]})
        broker.start()
    except BaseException:
        broker.stop()
        raise
    return broker


class Broker:
    """`kill()` is SIGKILL, `start()` resumes on the same data and port, `stop()` removes it all."""

    proxy = None

    def __init__(self, ports, proxy_port):
        self.ports = {name: port for name, port in ports.items() if name != "CONTROLLER"}
        self.proxy_port = proxy_port
        advertised = self.ports | ({"PROXIED": proxy_port} if proxy_port else {})
        self._advertised = _listeners(advertised, "127.0.0.1")

    @property
    def port(self):
        return self.ports["PLAINTEXT"]

    @property
    def address(self):
        return f"kafka://127.0.0.1:{self.port}"

    @property
    def proxied_address(self):
        return f"kafka://127.0.0.1:{self.proxy_port}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        if not self._is_running():
            self._launch()
        deadline = time.monotonic() + START_SECONDS
        while not ((metadata := wire.metadata(self.port)) and metadata.brokers):
            if not self._is_running() or time.monotonic() > deadline:
                raise RuntimeError(f"Kafka did not start:\n{self.output()[-4000:]}")
            time.sleep(0.1)

    def stop(self):
        self._remove()
        if self.proxy:
            self.proxy.stop()
            self.proxy = None


class JavaBroker(Broker):
    def __init__(self, settings, ports, proxy_port=None, shared_id=None, niceness=0):
        """A node of a cluster is given the cluster's id. Without one it stands alone."""
        super().__init__(ports, proxy_port)
        heap = "-Xmx512m" if shared_id else "-Xmx1g"
        self._java = java(heap, "-Dlog4j2.level=WARN", "-cp", str(_jars() / "*"))
        self._java = ["nice", f"-n{niceness}", *self._java] if niceness else self._java
        # Ctrl-C is for the caller, which then stops us. Linux may share the cores equally among
        # sessions, whatever their niceness, so a nice broker has to stay in the caller's.
        self._apart = {"process_group": 0} if niceness else {"start_new_session": True}
        self._format_options = [f"--cluster-id={shared_id or cluster_id()}"]
        self._process = None
        self._folder = Path(tempfile.mkdtemp(prefix="streamnb-kafka-"))
        self._config = self._folder / "server.properties"
        self._output = self._folder / "output.txt"
        settings = settings | {
            "listeners": _listeners(ports, "127.0.0.1"),
            "advertised.listeners": self._advertised,
            "log.dirs": self._folder / "data",
        }
        if not shared_id:
            self._format_options.append("--standalone")
            settings["controller.quorum.bootstrap.servers"] = f"127.0.0.1:{ports['CONTROLLER']}"
        self._config.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))

    def kill(self):
        if self._process is not None:
            self._process.stdin.close()  # The tether answers with SIGKILL.
            self._process.terminate()  # Likewise, should a forked child hold the pipe open.
            self._process.wait()
            self._process = None

    def shut_down(self):
        """SIGTERM, on which a broker hands its partitions to the others before it exits."""
        self._process.send_signal(signal.SIGUSR1)
        self._process.wait(START_SECONDS)
        self.kill()

    def _remove(self):
        self.kill()
        shutil.rmtree(self._folder, ignore_errors=True)

    def output(self):
        return self._output.read_text(errors="replace")

    def _is_running(self):
        return self._process is not None and self._process.poll() is None

    def _launch(self):
        if not (self._folder / "data").exists():
            tool = [*self._java, "kafka.tools.StorageTool", "format"]
            done = run([*tool, *self._format_options, "-c", self._config])
            if done.returncode:
                raise ServerUnavailable(f"Kafka needs Java 17 or later:\n{done.stdout[-2000:]}")
        with self._output.open("ab") as output:
            self._process = subprocess.Popen(
                [sys.executable, TETHER, *self._java, "kafka.Kafka", self._config],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=subprocess.STDOUT,
                **self._apart,
            )


class DockerBroker(Broker):
    def __init__(self, settings, ports, proxy_port=None):
        from testcontainers.core.container import DockerContainer

        # The port is fixed, since the broker advertises it and must keep it over a restart.
        super().__init__(ports, proxy_port)
        inside = "INSIDE://localhost:9094"
        settings = settings | {
            "listeners": f"{_listeners(self.ports, '')},CONTROLLER://localhost:9093,{inside}",
            "advertised.listeners": f"{self._advertised},{inside}",
            "inter.broker.listener.name": "INSIDE",
            "controller.quorum.voters": "1@localhost:9093",
        }
        self._container = DockerContainer(f"apache/kafka:{KAFKA_VERSION}")
        # with_bind_ports takes no host address, and would listen on all of them.
        for port in self.ports.values():
            self._container.ports[f"{port}/tcp"] = ("127.0.0.1", port)
        self._container.with_env("CLUSTER_ID", cluster_id())
        for key, value in settings.items():
            name = key.upper().replace(".", "_").replace("-", "___")
            self._container.with_env(f"KAFKA_{name}", str(value))
        self._docker = None

    def kill(self):
        if self._is_running():
            self._docker.kill()
            self._docker.wait()

    def _remove(self):
        if self._docker is not None:
            self._container.stop()
            self._docker = None

    def output(self):
        return self._docker.logs().decode(errors="replace")

    def _is_running(self):
        if self._docker is None:
            return False
        self._docker.reload()
        return self._docker.status == "running"

    def _launch(self):
        if self._docker is None:
            self._docker = self._container.start().get_wrapped_container()
        else:
            self._docker.start()


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


def _listeners(ports, host):
    return ",".join(f"{name}://{host}:{port}" for name, port in ports.items())


@functools.cache
def _docker_runs():
    try:
        import docker

        with closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except Exception:  # No package, no socket or no right to it: each fails in its own way.
        return False


def _jars():
    name = f"kafka-{KAFKA_VERSION}-{hashlib.sha256(POM.read_bytes()).hexdigest()[:8]}"
    return fetched(name, "dependency:copy-dependencies", pom=POM)


def cluster_id():
    # The leading zero byte keeps it from starting with "-", which would read as an option.
    return base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
