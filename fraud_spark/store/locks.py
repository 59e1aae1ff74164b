"""One writer at a time, on any file system whose listings are consistent, S3 included.

A writer leaves a file of its own in a folder and lists it. It holds the lock if it finds no other;
otherwise it takes its file back and tries again. Of two that try at once, at least one sees the
other. The holder keeps rewriting its file, so that of a killed job expires.
"""

import random
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from threading import Event, Thread
from uuid import uuid4

from fraud_spark.errors import FraudSparkError
from fraud_spark.runtime.storage import StoragePath

LEASE_SECONDS = 60
_RENEWALS_PER_LEASE = 12
_LONGEST_PAUSE_SECONDS = 2


class _Lease:
    def __init__(self, folder: StoragePath) -> None:
        self._folder, self._name = folder, uuid4().hex
        self._file, self._renewed = folder / self._name, 0.0
        self._released = Event()
        self._renewer = Thread(target=self._keep_renewing, daemon=True)

    def acquire(self) -> None:
        pause = 0.05
        while not self._try():
            self._file.delete()
            time.sleep(random.SystemRandom().uniform(0, pause))
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        self._renewer.start()

    def release(self) -> None:
        self._released.set()
        if self._renewer.is_alive():
            self._renewer.join()
        self._file.delete()

    @property
    def expired(self) -> bool:
        return time.time() - self._renewed > LEASE_SECONDS

    def _try(self) -> bool:
        self._renew()
        # By the storage's clock, on which all drivers agree.
        written = self._folder.modification_times()
        now = written.pop(self._name)
        expired = [name for name, modified in written.items() if now - modified > LEASE_SECONDS]
        for name in expired:
            (self._folder / name).delete()
        return len(expired) == len(written)

    def _renew(self) -> None:
        started = time.time()
        self._file.replace(b"held")
        self._renewed = started

    def _keep_renewing(self) -> None:
        while not (self._released.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE) or self.expired):
            with suppress(Exception):  # The next renewal may get through.
                self._renew()


_HELD: ContextVar[tuple[tuple[str, _Lease], ...]] = ContextVar("held", default=())


@contextmanager
def locked(folder: StoragePath) -> Iterator[None]:
    """Waits for other holders. Taken again by its holder, it checks that the lease still runs."""
    held = _HELD.get()
    if lease := dict(held).get(folder.path):
        if lease.expired:
            raise FraudSparkError(
                f"This job stalled for over {LEASE_SECONDS} s and lost its lock in {folder}, so "
                "it stopped before writing. Run it again."
            )
        yield
        return
    lease = _Lease(folder)
    token = _HELD.set((*held, (folder.path, lease)))
    try:
        lease.acquire()
        yield
    finally:
        _HELD.reset(token)
        lease.release()
