"""A clock that stands still while code is compiled or imported, for costs and time limits."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

#: Each is called with True when the clock stops, and with False when it goes on.
observers: list[Callable[[bool], None]] = []


class _Pauses(threading.local):
    depth = 0
    since = 0.0
    total = 0.0


_pauses = _Pauses()


def now() -> float:
    return time.perf_counter() - _pauses.total


def pause() -> None:
    _pauses.depth += 1
    if _pauses.depth == 1:
        _pauses.since = time.perf_counter()
        for observer in observers:
            observer(True)


def resume() -> None:
    _pauses.depth -= 1
    if _pauses.depth == 0:
        for observer in observers:
            observer(False)
        _pauses.total += time.perf_counter() - _pauses.since


@contextmanager
def paused() -> Iterator[None]:
    pause()
    try:
        yield
    finally:
        resume()
