"""Runs Spark jobs from several threads of the driver."""

from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Lock
from typing import Any, TypeVar, cast

_Result = TypeVar("_Result")
_Other = TypeVar("_Other")


def run_parallel(jobs: Sequence[Callable[[], _Result]], at_once: int = 4) -> list[_Result]:
    """Run Spark jobs from threads, so that one computes while another plans. The first failure
    in the list is raised, and jobs that have not started by then never do."""
    pool = ThreadPoolExecutor(at_once)
    try:
        return [future.result() for future in [pool.submit(job) for job in jobs]]
    finally:
        pool.shutdown(cancel_futures=True)


def run_both(first: Callable[[], _Result], second: Callable[[], _Other]) -> tuple[_Result, _Other]:
    """`side_by_side` for two jobs with results of different types."""
    results = run_parallel([first, second])
    return cast(_Result, results[0]), cast(_Other, results[1])


class SharedCache:
    """Results that threads share. The first to ask for one computes it, and the others wait."""

    def __init__(self) -> None:
        self._locks: dict[Hashable, Lock] = {}
        self._results: dict[Hashable, Any] = {}

    def get(self, key: Hashable, compute: Callable[[], _Result]) -> _Result:
        with self._locks.setdefault(key, Lock()):
            if key not in self._results:
                self._results[key] = compute()
            return cast(_Result, self._results[key])
