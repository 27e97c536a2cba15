"""One writer a store: two in one chunk would silently lose values."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from fgbench.errors import InputError
from fgbench.store.location import is_remote


@contextmanager
def locked(location: str | Path) -> Iterator[None]:
    """The system frees the lock when its holder ends, however it ends.

    For object storage the lock file is on this machine, and the writer guards against the others.
    """
    if is_remote(location):
        name = hashlib.sha256(str(location).rstrip("/").encode()).hexdigest()[:16]
        path = platformdirs.user_cache_path("fgbench") / f"store-{name}.lock"
    else:
        path = Path(f"{Path(location).expanduser().resolve()}.lock")
    lock = FileLock(path, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{location}: another run is writing to this store") from None
    except OSError as error:
        raise InputError(f"cannot write {location}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()
