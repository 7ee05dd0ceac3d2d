"""`live/`: each camera's health and current picture, passed from a live run to a viewer.

The two share only these files, so a viewer can never hold up a run. Pictures are made on request alone.
"""

import hashlib
import shutil
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

import cv2
from pydantic import BaseModel, ConfigDict, ValidationError

from crosscam.core.files import replacing
from crosscam.video.frame import Frame

FOLDER = "live"
PERIOD_S = 1.0
STALE_S = 10.0
"""A request lapses, and a run is taken to have stopped, after this long."""
_HEALTH = "health.json"
_LONG_SIDE = 640
_CPU_SHARE = 0.02
"""Of one core. With many or large cameras, pictures come less often."""

Boxes = Iterable[tuple[int | None, str, Sequence[float]]]
"""Identity, label and xyxy in pixels."""


class CameraHealth(BaseModel):
    up: bool
    fps: float
    lag_s: float
    dropped: int
    reconnects: int
    error: str = ""
    overloaded: bool = False


class ShownBox(BaseModel):
    identity: int | None
    label: str
    xyxy: tuple[float, float, float, float]
    """As fractions of the picture."""


class Picture(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    time_s: float
    jpeg: bytes
    boxes: list[ShownBox]


class _Health(BaseModel):
    cameras: dict[str, CameraHealth]


_Record = TypeVar("_Record", Picture, _Health)


class PreviewWriter:
    """The run's side. Its methods return at once: a thread does the work."""

    def __init__(self, folder: Path) -> None:
        self._run, self._folder = folder, folder / FOLDER
        self._health: dict[str, CameraHealth] = {}
        self._due: set[str] = set()
        self._frames: dict[str, tuple[Frame, Boxes]] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._publish_until_stopped, name="previews", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        self._thread.join()
        shutil.rmtree(self._folder, ignore_errors=True)

    def report(self, health: Mapping[str, CameraHealth]) -> None:
        self._health = dict(health)

    def show(self, frame: Frame, boxes: Callable[[], Boxes]) -> None:
        """Offer a frame. `boxes` is called only if it is taken."""
        if frame.camera in self._due:
            self._due.discard(frame.camera)
            self._frames[frame.camera] = frame, list(boxes())

    def _publish_until_stopped(self) -> None:
        spent_s = 0.0
        while not self._stopping.wait(min(max(PERIOD_S, spent_s / _CPU_SHARE), STALE_S / 2)):
            started_s = time.thread_time()
            with suppress(OSError):  # A full disk is for the store to report.
                self._publish()
            spent_s = time.thread_time() - started_s

    def _publish(self) -> None:
        self._folder.mkdir(exist_ok=True)
        _write(self._folder / _HEALTH, _Health(cameras=self._health))
        for camera in self._health:
            taken, path = self._frames.pop(camera, None), _picture_path(self._run, camera)
            if _is_fresh(path.with_suffix(".wanted")):
                self._due.add(camera)
                if taken:
                    _write(path, _picture(*taken))
            else:
                path.unlink(missing_ok=True)


def read_health(folder: Path) -> dict[str, CameraHealth] | None:
    """None unless a live run is writing to the folder now."""
    health = _read(folder / FOLDER / _HEALTH, _Health)
    return health.cameras if health else None


def request_picture(folder: Path, camera: str) -> Picture | None:
    """The camera's newest picture. The first comes about two seconds after the first request."""
    path = _picture_path(folder, camera)
    with suppress(OSError):
        path.with_suffix(".wanted").touch()
    return _read(path, Picture)


def _picture(frame: Frame, boxes: Boxes) -> Picture:
    width, height = frame.size_wh
    scale = min(1, _LONG_SIDE / max(width * frame.pixel_aspect, height))
    size_wh = max(1, round(width * frame.pixel_aspect * scale)), max(1, round(height * scale))
    bgr = cv2.cvtColor(cv2.resize(frame.rgb(), size_wh), cv2.COLOR_RGB2BGR)
    return Picture(
        time_s=frame.time_s,
        jpeg=cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes(),
        boxes=[
            ShownBox(identity=identity, label=label, xyxy=(x1 / width, y1 / height, x2 / width, y2 / height))
            for identity, label, (x1, y1, x2, y2) in boxes
        ],
    )


def _picture_path(folder: Path, camera: str) -> Path:
    """A camera may be named anything, a path included."""
    return folder / FOLDER / f"{hashlib.sha256(camera.encode(errors='replace')).hexdigest()[:16]}.json"


def _is_fresh(path: Path) -> bool:
    return path.exists() and time.time() - path.stat().st_mtime < STALE_S


def _write(path: Path, record: BaseModel) -> None:
    with replacing(path) as scratch:
        scratch.write_text(record.model_dump_json(), encoding="utf-8")


def _read(path: Path, record: type[_Record]) -> _Record | None:
    with suppress(OSError, ValidationError):
        return record.model_validate_json(path.read_bytes()) if _is_fresh(path) else None
    return None
