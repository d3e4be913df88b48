import json
import os
import shutil
import subprocess

import pytest


@pytest.fixture(scope="session")
def compose():
    """The command that runs Compose. Reading the file needs no Docker engine."""
    for command in ["docker", "compose"], ["docker-compose"]:
        if shutil.which(command[0]):
            done = subprocess.run([*command, "version", "--short"], capture_output=True, text=True)
            if done.returncode == 0 and not done.stdout.startswith("1."):
                return command
    return _lacking("Neither `docker compose` nor `docker-compose` 2 or later is installed.")


@pytest.fixture(scope="session")
def program():
    """Gives the path of a program that the test cannot do without."""
    return lambda name: shutil.which(name) or _lacking(f"`{name}` is not installed.")


def _lacking(reason):
    if os.environ.get("CI"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def plain_environment():
    """This process's variables, without any that would change the deployment."""
    return {k: v for k, v in os.environ.items() if not k.startswith(("STREAMNB_", "KAFKA_"))}


@pytest.fixture(scope="session")
def services_with(compose, plain_environment, pytestconfig):
    """The services as Compose understands them, given these variables."""

    def read(**variables):
        files = ["--file", pytestconfig.rootpath / "docker-compose.yml", "--env-file", os.devnull]
        done = subprocess.run(
            [*compose, *files, "config", "--format", "json"],
            env=plain_environment | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["services"]

    return read


@pytest.fixture(scope="session")
def services(services_with):
    return services_with()
