"""The one `njit` wrapper, with a disk cache that is safe for many processes."""

import logging
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import platformdirs
from filelock import FileLock
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import overload, register_jitable

from fgbench import clock
from fgbench.identity import sources_digest

# No fastmath: it assumes that there is no log 0, and would let results depend on the batch.
_FLAGS = {"error_model": "numpy", "nogil": True}

Function = Callable[..., Any]


@cache
def cache_folder() -> Path | None:
    """A folder named by all that compiled code depends on, or None if none can be written.

    Numba alone does not notice when a function in another file changes.
    """
    sources, processor = (
        sources_digest("compiled", "inference"),
        llvmlite.binding.get_host_cpu_name(),
    )
    checked = "-checked" * bool(numba.config.BOUNDSCHECK)
    name = f"{sources}-{processor}-numba{numba.__version__}{checked}"
    root = os.environ.get("FGBENCH_CACHE") or platformdirs.user_cache_dir("fgbench")
    folder = Path(root) / name
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


def kernel(function: Function) -> Function:
    """Compile a function that Python calls."""
    dispatcher = numba.njit(function, no_cfunc_wrapper=True, **_FLAGS)
    folder = cache_folder()
    if folder is None:
        return dispatcher

    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    dispatcher.enable_caching()
    numba.config.CACHE_DIR = users_folder
    compile_unlocked = dispatcher.compile

    def compile_locked(signature: Any) -> Any:
        # Numba updates a function's cache index without a lock.
        name = f"{function.__module__}.{function.__name__}.lock"
        with global_compiler_lock, FileLock(folder / name):
            return compile_unlocked(signature)

    dispatcher.compile = compile_locked
    return dispatcher


def helper(function: Function) -> Function:
    """Compile a function into the kernels that call it."""
    return register_jitable(forceinline=True, **_FLAGS)(function)


def method(declaration: Function) -> Any:
    """Declare a helper whose body is chosen, when compiling, by the class of its first argument.

    `@declaration.of(SomeNamedTuple)` gives a body. Passing helpers as arguments instead would
    defeat the disk cache.
    """
    bodies: dict[type, Function] = {}

    @overload(declaration, jit_options={"forceinline": True, **_FLAGS}, strict=False)
    def choose(first: Any, *_: Any) -> Function:
        return next(bodies[kind] for kind in first.instance_class.__mro__ if kind in bodies)

    def of(record: type) -> Callable[[Function], Function]:
        return lambda body: bodies.setdefault(record, body)

    declaration.of = of  # type: ignore[attr-defined]
    return declaration


class _StopClock(event.Listener):
    def on_start(self, _: Any) -> None:
        clock.pause()

    def on_end(self, _: Any) -> None:
        clock.resume()


class _Announce(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("fgbench."):
            self.said = True
            logging.getLogger("fgbench").info("Compiling kernels, which happens only on first use")

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compiler_lock", _StopClock())
event.register("numba:compile", _Announce())
