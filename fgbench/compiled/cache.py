"""The disk cache of kernels: Numba's, made safe for many processes and quick to read."""

import hashlib
import os
import tempfile
from functools import cache
from pathlib import Path
from typing import Any, Self

import llvmlite.binding
import numba
import platformdirs
from filelock import FileLock
from numba.core import caching

from fgbench.identity import sources_digest


@cache
def cache_folder() -> Path | None:
    """A folder named by all that compiled code depends on, or None if none can be written.

    Numba alone does not notice when a function in another file changes.
    """
    sources = sources_digest("compiled", "inference")
    checked = "-checked" * bool(numba.config.BOUNDSCHECK)
    name = f"{sources}-{llvmlite.binding.get_host_cpu_name()}-numba{numba.__version__}{checked}"
    root = os.environ.get("FGBENCH_CACHE") or platformdirs.user_cache_dir("fgbench")
    folder = Path(root) / name
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


class _Locator(caching._CacheLocator):
    """By a file's content and not its place, so that all installs of one version share kernels."""

    def __init__(self, function: Any, file: str):
        self._function, self._py_file = function, file

    @classmethod
    def from_function(cls, function: Any, file: str) -> Self:
        return cls(function, file)

    def get_cache_path(self) -> str:
        return f"{cache_folder()}/{self._function.__module__}"

    def get_source_stamp(self) -> bytes:
        return hashlib.sha256(Path(self._py_file).read_bytes()).digest()

    def get_disambiguator(self) -> str:
        return self._function.__name__


class _Files(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class _Cache(caching.FunctionCache):
    _impl_class = _Files

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Numba would first import all that it needs for compiling, which doubles a short run."""
        return self._load_overload(signature, context)


def keep_on_disk(dispatcher: Any) -> None:
    if cache_folder() is None:
        return
    function, compile_unlocked = dispatcher.py_func, dispatcher.compile

    def compile_locked(signature: Any) -> Any:
        # Numba updates a function's cache index without a lock.
        lock = FileLock(f"{cache_folder()}/{function.__module__}.{function.__name__}.lock")
        with numba.core.compiler_lock.global_compiler_lock, lock:
            return compile_unlocked(signature)

    dispatcher._cache, dispatcher.compile = _Cache(function), compile_locked
