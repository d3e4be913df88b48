"""Model files on disk."""

import os
import secrets
import zlib
from pathlib import Path

import msgspec

from streamnb.model import container
from streamnb.model.stored import Stored


def read_model(path: str | os.PathLike[str]) -> Stored:
    with Path(path).open("rb") as file:
        # A large file of another kind is refused by its first bytes.
        data = file.read(len(container.MAGIC))
        data += file.read() if data == container.MAGIC else b""
    return container.decode(data, str(path))


def write_model(stored: Stored, path: str | os.PathLike[str]) -> None:
    """Replace the file all at once. A model with no id gets one from its contents."""
    if not stored.header.id:
        identity = f"{zlib.crc32(container.encode(stored)[:-4]):08x}"
        stored = stored._replace(header=msgspec.structs.replace(stored.header, id=identity))
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(container.encode(stored))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)
