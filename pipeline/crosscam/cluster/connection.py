"""Joining a Ray cluster, sizing its workers, and hearing from them."""

import logging
import math
import re
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from enum import Enum
from typing import Any, Generic, TypeVar

from crosscam.config import SiteConfig
from crosscam.errors import CrosscamError, InputError

try:
    import ray
    from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy
except ImportError:
    raise InputError("--ray needs Ray. Run `pip install 'crosscam[ray]'` on every node.") from None

WORKER_CPUS = 4
WORKERS_A_GPU = 4
"""Decoding and tracking keep one process too busy to fill a GPU."""
WORKER_CAMERAS = 16
_CONNECTING_S = 5
_LISTENING_S = 0.2
_ASKING_PERIOD_S = 0.5

Job = TypeVar("Job")


class Ending(Enum):
    DONE = "done"
    LOST = "lost"


def _work(function: Callable[..., Iterator[Any]], *arguments: Any) -> Iterator[Any]:
    """Runs on a worker. A user's error travels as a value, since Ray would add a traceback to its text."""
    try:
        yield from function(*arguments)
    except CrosscamError as error:
        yield type(error)(f"The Ray worker on {socket.gethostname()}: {error}")


class Workers(Generic[Job]):
    """Generators that run on the cluster, each known by a `Job` of the caller's."""

    def __init__(self, site: SiteConfig, share: float = 1.0) -> None:
        """Each reserves only `share` of a worker's resources."""
        alive = {node["NodeID"]: node["Resources"] for node in ray.nodes() if node["Alive"]}
        nodes = {name: node for name, node in alive.items() if node.get("CPU")}
        with_gpus = {
            name: node for name, node in nodes.items() if node.get("GPU") and site.backend != "openvino"
        }
        if not (nodes := with_gpus or nodes):
            raise CrosscamError("No node of the Ray cluster offers a CPU. Start a worker with `ray start`.")
        cpus = min(WORKER_CPUS, *(node["CPU"] for node in nodes.values()))
        places = [
            (turn, name)
            for name, node in nodes.items()
            for turn in range(
                int(min(node["CPU"] // cpus, node["GPU"] * WORKERS_A_GPU if with_gpus else math.inf))
            )
        ]
        self.places: list[str] = [name for _, name in sorted(places)]
        """A node for each worker that fits, with the nodes in turn."""
        cpus *= share
        # Retries are ours, since they must begin where the store stands. `max_calls` keeps models loaded.
        self._remote = ray.remote(
            num_cpus=cpus // 1 or cpus,
            num_gpus=share / WORKERS_A_GPU if with_gpus else 0,
            max_retries=0,
            max_calls=0,
        )(_work)
        self._running: dict[Any, Job] = {}

    def __len__(self) -> int:
        return len(self._running)

    def start(
        self, job: Job, function: Callable[..., Iterator[Any]], *arguments: Any, place: str | None = None
    ) -> None:
        """Without a `place`, it runs wherever there is room."""
        strategy = NodeAffinitySchedulingStrategy(place, soft=True) if place else "SPREAD"
        self._running[self._remote.options(scheduling_strategy=strategy).remote(function, *arguments)] = job

    def listen(self) -> Iterator[tuple[Job, Any]]:
        """What the jobs have yielded, in each one's order, then its `Ending`. It waits only a moment."""
        if ray.wait(list(self._running), timeout=_LISTENING_S)[0]:
            for task in ray.wait(list(self._running), num_returns=len(self._running), timeout=0)[0]:
                message = _receive(task)
                yield self._running.pop(task) if isinstance(message, Ending) else self._running[task], message

    def stop(self) -> None:
        while self._running:
            ray.cancel(self._running.popitem()[0], force=True)


class _Flag:
    def __init__(self) -> None:
        self._is_set = False

    def set(self) -> None:
        self._is_set = True

    def is_set(self) -> bool:
        return self._is_set


class Switch:
    """Set here and read on workers, to have them finish in good order."""

    def __init__(self) -> None:
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        self._flag: Any = ray.remote(_Flag).options(num_cpus=0, scheduling_strategy=here).remote()
        self._asked_at = 0.0

    def set(self) -> None:
        self._flag.set.remote()

    def is_set(self) -> bool:
        """False, at no cost, if it was asked a moment ago."""
        if time.monotonic() - self._asked_at < _ASKING_PERIOD_S:
            return False
        self._asked_at = time.monotonic()
        return ray.get(self._flag.is_set.remote())


def _receive(task: Any) -> Any:
    try:
        message = ray.get(next(task))
    except StopIteration:
        return Ending.DONE
    except ray.exceptions.RayTaskError as error:
        raise CrosscamError(f"A Ray worker failed: {error}") from None
    except ray.exceptions.RayError:
        ray.cancel(task, force=True)
        return Ending.LOST
    if isinstance(message, CrosscamError):
        raise message
    return message


@contextmanager
def connected(address: str) -> Iterator[None]:
    """Join a running cluster; none is ever started. A host's own connection is used, and left open."""
    if ray.is_initialized():
        yield
        return
    if address != "auto":
        _check_address(address)
    with ExitStack() as leaving:
        leaving.callback(ray.shutdown)
        with ExitStack() as restoring:
            restoring.callback(setattr, sys, "excepthook", sys.excepthook)
            if threading.current_thread() is threading.main_thread():
                restoring.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, RuntimeError, ValueError) as error:
                raise CrosscamError(
                    f"Ray could not join {address}: {error} Run this on a node of the cluster."
                ) from None
        yield


def _check_address(address: str) -> None:
    """Ray itself waits minutes for an address at which nothing listens."""
    parts = re.fullmatch(r"\[?([\w.:-]+?)\]?:(\d{1,5})", address)
    if not parts or int(parts[2]) > 65535:
        raise InputError(
            f"--ray is '{address}'. Give the HOST:PORT that `ray start --head` printed, or auto."
        )
    try:
        socket.create_connection((parts[1], int(parts[2])), _CONNECTING_S).close()
    except (OSError, UnicodeError) as error:
        raise CrosscamError(f"No Ray cluster answers at {address} ({error}). Check `ray status`.") from None
