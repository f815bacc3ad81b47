"""Work that may hang, such as polling a source. It runs in a thread, and a later tick can collect it."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import Any


class StillRunning(Exception):
    pass


_RUNNING: dict[Hashable, tuple[object, Future[Any]]] = {}


class Task[T]:
    def __init__(self, key: Hashable, version: object, work: Callable[[], T]) -> None:
        """One task runs for each key at a time. Its result counts only for the `version` that it began on."""
        self._key, self._version = key, version
        if key not in _RUNNING or (_RUNNING[key][1].done() and _RUNNING[key][0] != version):
            _RUNNING[key] = version, Future()
            threading.Thread(target=_run, args=(_RUNNING[key][1], work), daemon=True).start()

    def result(self, seconds: float) -> T:
        """Raises `StillRunning` after that long."""
        version, future = _RUNNING[self._key]
        wait([future], max(seconds, 0))
        if not future.done() or version != self._version:
            raise StillRunning
        del _RUNNING[self._key]
        result: T = future.result()
        return result


def _run[T](future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)
