"""The released version, from this repository's history. It uses this environment's dependencies.

It is unpacked and compiled once, into the user's cache folder. Running this module does that.
"""

import compileall
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support.maven import ServerUnavailable, cache_entry, run

COMMIT = "672a07d40313c7ea8c5f19b037a3d69fb276592f"
_ROOT = Path(__file__).resolve().parents[2]
_WARM_UP = "from streamnb.model.warm_up import warm_up; warm_up(awaits_labels=True)"


def released_launcher():
    """What to put before a Python command, so that it imports the released streamnb."""
    with cache_entry(f"released-{COMMIT[:7]}") as folder:
        if not folder.exists():
            _unpack(folder)
        compileall.compile_dir(folder, quiet=1)
        launcher = ("env", f"PYTHONPATH={folder}", "PYTHONSAFEPATH=1")
        done = run([*launcher, sys.executable, "-c", _WARM_UP])
        assert done.returncode == 0, done.stdout
    return launcher


def _unpack(folder):
    if not shutil.which("git"):
        raise ServerUnavailable("`git` is not installed. The released version comes from it.")
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        archive, output = Path(scratch, "released.tar"), Path(scratch, "output")
        # In a container, the checkout often belongs to another user.
        git = ["git", "-c", f"safe.directory={_ROOT}", "-C", _ROOT]
        done = run([*git, "archive", f"--output={archive}", COMMIT, "streamnb"])
        if done.returncode:
            raise ServerUnavailable(
                f"The history lacks the released commit {COMMIT[:7]}. In a shallow clone, run "
                f"`git fetch --unshallow`.\n{done.stdout}"
            )
        shutil.unpack_archive(archive, output)
        output.rename(folder)


if __name__ == "__main__":
    released_launcher()
