"""A real broker with a listener for each way in, which allows only what an ACL does."""

import base64
import json
import time

import trustme
from cryptography.hazmat.primitives import serialization
from kafka import KafkaAdminClient
from kafka.admin import (
    ACL,
    ACLOperation,
    ACLPermissionType,
    ACLResourcePatternType,
    ResourcePattern,
    ResourceType,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from tests.support.broker import start_broker
from tests.support.waiting import wait_for

PASSWORD = "s3cret pass=wörd,%$"
KEY_PASSWORD = "key-s3cret"
ODD_USER = "CN=app,O=shop"  # SCRAM must escape it.
# These may do anything. Any other user has only the rights that a test grants.
SUPER_USERS = ("ANONYMOUS", "root", ODD_USER)
PLAIN_USERS = ("root", "app")
LISTENERS = {"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_PLAINTEXT", "BOTH": "SASL_SSL"}


class Secured:
    def __init__(self, folder):
        self.folder = folder
        self.broker = start_broker(self._certificates() | _logins(), LISTENERS)
        self.admin = KafkaAdminClient(bootstrap_servers=f"127.0.0.1:{self.broker.port}")
        self.admin.alter_user_scram_credentials(
            [UserScramCredentialUpsertion("root", ScramMechanism.SCRAM_SHA_256, PASSWORD)]
        )
        self.admin.alter_user_scram_credentials(
            [
                UserScramCredentialUpsertion(user, ScramMechanism.SCRAM_SHA_512, PASSWORD)
                for user in (*PLAIN_USERS, ODD_USER)
            ]
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.admin.close()
        self.broker.stop()

    def address(self, listener, host="127.0.0.1"):
        return f"kafka://{host}:{self.broker.ports[listener]}"

    def file(self, name):
        return str(self.folder / name)

    def grant(self, user, rights):
        """Each right is as in ("Read", "Topic", "orders", is_prefix)."""
        rules = [_rule(user, *right) for right in rights]
        assert not self.admin.create_acls(rules)["failed"]
        wait_for(lambda: all(self.admin.describe_acls(rule)[0] for rule in rules))

    def _certificates(self):
        authority, stranger = trustme.CA(), trustme.CA()
        server = authority.issue_cert("127.0.0.1")
        client = authority.issue_cert("client", common_name="root")
        key = client.private_key_pem.bytes()
        files = {
            "ca.pem": authority.cert_pem.bytes(),
            "other-ca.pem": stranger.cert_pem.bytes(),
            "client.pem": client.cert_chain_pems[0].bytes(),
            "client.key": key,
            "client-locked.key": _pkcs8(key, KEY_PASSWORD),
            "client-with-key.pem": client.private_key_and_cert_chain_pem.bytes(),
            "stranger.pem": stranger.issue_cert("client").private_key_and_cert_chain_pem.bytes(),
            "password": f"{PASSWORD}\n".encode(),
            "key-password": KEY_PASSWORD.encode(),
        }
        for name, content in files.items():
            (self.folder / name).write_bytes(content)
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.key": _one_line(_pkcs8(server.private_key_pem.bytes())),
            "ssl.keystore.certificate.chain": _one_line(server.cert_chain_pems[0].bytes()),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.certificates": _one_line(files["ca.pem"]),
            "ssl.principal.mapping.rules": "RULE:^.*CN=([a-z]+).*$/$1/,DEFAULT",
            "listener.name.mutual.ssl.client.auth": "required",
        }


def unsigned_token(user, seconds):
    """What the broker's built-in validator takes, and when it expires."""
    expires = time.time() + seconds
    parts = {"alg": "none"}, {"sub": user, "exp": expires}
    encoded = (base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in parts)
    return b".".join([*encoded, b""]).decode(), expires


def _logins():
    modules = "org.apache.kafka.common.security"
    password = PASSWORD.replace("ö", r"\u00f6")
    users = " ".join(f'user_{user}="{password}"' for user in PLAIN_USERS)
    logins = {
        "plain": f"{modules}.plain.PlainLoginModule required {users};",
        "scram-sha-256": f"{modules}.scram.ScramLoginModule required;",
        "scram-sha-512": f"{modules}.scram.ScramLoginModule required;",
        "oauthbearer": f"{modules}.oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="broker";',
    }
    return {
        "allow.everyone.if.no.acl.found": "false",
        "super.users": ";".join(f"User:{user}" for user in SUPER_USERS),
        "listener.name.sasl.sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl.plain.sasl.jaas.config": logins["plain"],
        "listener.name.both.sasl.enabled.mechanisms": ",".join(logins).upper(),
        # With any limit, a session also ends when its token does.
        "listener.name.both.oauthbearer.connections.max.reauth.ms": 3_600_000,
    } | {f"listener.name.both.{name}.sasl.jaas.config": text for name, text in logins.items()}


def _rule(user, operation, kind, name, is_prefix=False):
    def member(enum, word):
        return next(each for each in enum if each.name.replace("_", "") == word.upper())

    match = ACLResourcePatternType.PREFIXED if is_prefix else ACLResourcePatternType.LITERAL
    resource = ResourcePattern(member(ResourceType, kind), name, match)
    return ACL(
        f"User:{user}", "*", member(ACLOperation, operation), ACLPermissionType.ALLOW, resource
    )


def _pkcs8(key, password=None):
    lock = serialization.NoEncryption()
    if password:
        lock = serialization.BestAvailableEncryption(password.encode())
    return serialization.load_pem_private_key(key, None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, lock
    )


def _one_line(pem):
    return pem.decode().replace("\n", " ")
