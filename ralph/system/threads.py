"""Running jobs side by side.

`ThreadPoolExecutor` joins its threads at exit, which would keep a user waiting who insists with Ctrl-C.
"""

import threading
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


def run_parallel(jobs: Sequence[Callable[[], T]], most: int, tick: Callable[[], None] = lambda: None) -> list[T]:
    """The results in order, with at most `most` jobs at a time. The calling thread calls `tick` while it waits.

    After an error no job starts, and those that have started run to their end before it is raised.
    """
    results: dict[int, T] = {}
    errors: dict[int, BaseException] = {}
    waiting = iter(range(len(jobs)))

    def work() -> None:
        while not errors and (index := next(waiting, None)) is not None:
            try:
                results[index] = jobs[index]()
            except BaseException as error:
                errors[index] = error

    threads = [threading.Thread(target=work, daemon=True) for _ in jobs[:most]]
    for thread in threads:
        thread.start()
    for thread in threads:
        while thread.is_alive():
            thread.join(0.1)  # in slices, so that the main thread gets to handle signals
            tick()
    if errors:
        raise errors[min(errors)]
    return [results[index] for index in range(len(jobs))]
