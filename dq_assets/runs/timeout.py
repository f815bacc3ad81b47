"""A table's `timeout`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from dq_assets.engines.engine import Engine
from dq_assets.errors import DqError


class _TimeIsUp(BaseException):
    """Not an Exception, so that a builder's own `except` cannot swallow it."""


@contextmanager
def deadline(engine: Engine, timeout: timedelta | None, seconds_left: float) -> Iterator[None]:
    """Stops queries anywhere, and Python code in the main thread, which is where Dagster runs steps."""
    if not timeout:
        yield
        return
    fired, in_main = threading.Event(), threading.current_thread() is threading.main_thread()

    def stop() -> None:
        fired.set()
        engine.interrupt()
        if in_main:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGALRM)

    def raise_(*_: object) -> None:
        raise _TimeIsUp

    before, timer = signal.signal(signal.SIGALRM, raise_) if in_main else None, threading.Timer(seconds_left, stop)
    try:
        try:
            timer.start()
            yield
        finally:
            timer.cancel()
            timer.join()
    except BaseException:
        if not fired.is_set():
            raise
    finally:
        if in_main:
            signal.signal(signal.SIGALRM, before or signal.SIG_DFL)
    if fired.is_set():
        raise DqError(f"It timed out: it took longer than its `timeout` of {timeout.total_seconds():,g} s.")
