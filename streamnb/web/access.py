"""Where a server listens, and whom it answers. What it shows has words from users' data."""

import base64
import hmac
import socket
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from ipaddress import ip_address
from typing import NamedTuple

from streamnb.errors import SettingsError

CHALLENGE = 'Basic realm="streamnb", charset="UTF-8"'


class Port(NamedTuple):
    title: str
    default: int
    option: str


DASHBOARD_PORT = Port("The dashboard", 8642, "--port")
SERVER_PORT = Port("The HTTP service", 8643, "--serve-port")


class Access:
    def __init__(
        self, host: str, token: str | None, no_token: bool, names: Collection[str]
    ) -> None:
        # A secret that comes from a file often ends in a newline, which no header can carry.
        token = token and token.strip()
        if token and no_token:
            raise SettingsError("Give a token or --no-token, not both.")
        if not (_is_loopback(host) or token or no_token):
            raise SettingsError(
                f"On --host {host!r} others could read the words in the model. Set STREAMNB_TOKEN, "
                "or give --no-token if something else keeps them out."
            )
        self._token = (token or "").encode(errors="surrogateescape")
        self._names = {_without_port(name) for name in names}
        self._checks_host = _is_loopback(host) or bool(names)

    def knows_host(self, header: str) -> bool:
        """Stops DNS rebinding: a site can point its name here, but cannot forge the Host header."""
        name = _without_port(header)
        return not self._checks_host or _is_loopback(name) or name in self._names

    def admits(self, authorization: str) -> bool:
        """The token comes as a bearer token or, from a browser, as the password."""
        if not self._token:
            return True
        scheme, _, rest = authorization.partition(" ")
        given = rest.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
        if scheme.lower() == "basic":
            with suppress(ValueError):
                given = base64.b64decode(rest).partition(b":")[2].strip()
        return hmac.compare_digest(given, self._token)


def listen(
    host: str, port: int | None, any_if_taken: bool = False, kind: Port = DASHBOARD_PORT
) -> socket.socket:
    wanted = kind.default if port is None else port
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, wanted), family=family)
    except OSError as error:
        if any_if_taken and port is None:
            return listen(host, 0)
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise SettingsError(
            f"Cannot listen on port {wanted} of {host}: {cause}. Check {kind.option} and --host."
        ) from None
    # Connections inherit this. Otherwise an answer's body would wait for its headers' receipt.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ip_address(host).is_unspecified:
        host = "localhost"
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def _without_port(host: str) -> str:
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    return name.lower()


@lru_cache(64)
def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host.lower() == "localhost"
