"""Parts of recordings read side by side in this process, so that one long camera uses every core."""

import threading
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from queue import SimpleQueue

from crosscam.ingest.batches import UpdateBatch
from crosscam.ingest.models import LoadedModels
from crosscam.ingest.parts import Part, Schedule
from crosscam.ingest.recordings import read_recordings

MOST_THREADS = 16
"""Each holds a decoder's pictures, and all share one interpreter."""


def read_parts(
    schedule: Schedule, models: LoadedModels, threads: int, should_stop: Callable[[], bool]
) -> Generator[UpdateBatch, None, None]:
    """A camera's earliest part is passed on as it is read. A stop drops those after it."""
    messages: SimpleQueue[tuple[Part, UpdateBatch] | Future[None]] = SimpleQueue()
    running: dict[Future[None], Part] = {}
    closed = threading.Event()

    def is_stopped() -> bool:
        return closed.is_set() or should_stop()

    def read(part: Part, beside: int) -> None:
        if not is_stopped():
            for batch in read_recordings(
                [part.recording], models.camera_group({}), is_stopped, beside=beside
            ):
                messages.put((part, batch))

    with ThreadPoolExecutor(threads, "part") as pool:
        try:
            while running or (schedule and not is_stopped()):
                for (part,) in () if is_stopped() else schedule.begin(threads):
                    beside = 0 if schedule.has_one_part else threads - 1
                    running[future := pool.submit(read, part, beside)] = part
                    future.add_done_callback(messages.put)
                if isinstance(message := messages.get(), Future):
                    message.result()
                    running.pop(message).finished = not is_stopped()
                else:
                    message[0].batches.append(replace(message[1], progress=0))
                    yield UpdateBatch(progress=message[1].progress)
                yield from schedule.ready()
        finally:
            closed.set()
