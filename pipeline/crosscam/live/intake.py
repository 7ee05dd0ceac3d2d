"""Taking update batches into a session, in threads that no camera waits for."""

import queue
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from prometheus_client import Histogram

from crosscam.ingest.batches import UpdateBatch
from crosscam.live.heap import Trimmer
from crosscam.live.session import Session

MAX_WAITING_BATCHES = 1000
"""A disk that is this far behind holds the cameras up, and they shed frames."""
OVERLOAD_REST, MAX_REST_S = 8.0, 8.0
"""Under overload, matching rests for so many times its work. It can catch up later, and detection cannot."""
_POLL_S = 0.2


@contextmanager
def in_background(session: Session, stages: Histogram) -> Iterator[Callable[[UpdateBatch], None]]:
    """Gives a function that hands a batch over. It raises whatever has stopped a thread."""
    waiting: queue.Queue[UpdateBatch] = queue.Queue(MAX_WAITING_BATCHES)
    recorded, closing = threading.Event(), threading.Event()
    failures: list[BaseException] = []
    trimmer = Trimmer()
    is_overloaded = False

    def record() -> None:
        with suppress(queue.Empty):
            batch = UpdateBatch()
            for _ in range(max(1, waiting.qsize())):
                batch.extend(waiting.get(timeout=_POLL_S))
            with stages.labels("store").time():
                session.record(batch)
            recorded.set()

    def match() -> None:
        if recorded.wait(_POLL_S):
            recorded.clear()
            began_s = time.thread_time()
            with stages.labels("match").time():
                session.match()
            if is_overloaded:
                closing.wait(min(OVERLOAD_REST * (time.thread_time() - began_s), MAX_REST_S))
        trimmer.tick()

    def repeat(step: Callable[[], None]) -> None:
        try:
            while not failures and not (closing.is_set() and waiting.empty()):
                step()
        except BaseException as error:
            failures.append(error)

    def hand_over(batch: UpdateBatch) -> None:
        nonlocal is_overloaded
        is_overloaded = any(status.overloaded for status in batch.status.values())
        while not failures:
            with suppress(queue.Full):
                return waiting.put(batch, timeout=_POLL_S)
        raise failures[0]

    threads = [
        threading.Thread(target=repeat, args=(step,), name=step.__name__, daemon=True)
        for step in (record, match)
    ]
    for thread in threads:
        thread.start()
    try:
        yield hand_over
    finally:
        closing.set()
        for thread in threads:
            thread.join()
    if failures:
        raise failures[0]
