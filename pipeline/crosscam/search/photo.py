"""Reading a query photo, and deciding which object in it is the query."""

import logging
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from crosscam.core.errors import InputError

log = logging.getLogger(__name__)

Kind = Literal["person", "vehicle"]
Box = tuple[int, int, int, int]

FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF")
"""Pillow reads others too, some by starting another program."""
MAX_PIXELS = 120_000_000
MAX_BYTES = 200_000_000
MIN_SCORE = 0.3
CROP_SHARE = 0.5
"""An object that fills this much of a picture was cut out already."""
_OTHERS_NAMED = 5


class Subject(NamedTuple):
    kind: str
    xyxy: Box
    score: float = 1.0

    @property
    def area(self) -> int:
        x1, y1, x2, y2 = self.xyxy
        return (x2 - x1) * (y2 - y1)

    def __str__(self) -> str:
        return f"{self.kind} at --box {','.join(map(str, self.xyxy))}"


def read_photo(path: Path) -> NDArray[np.uint8]:
    """The upright RGB pixels of an image file."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than {MAX_BYTES // 10**6} MB. Give a smaller picture.")
        with path.open("rb") as file:
            return decode_photo(file, str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None


def decode_photo(file: BinaryIO, name: str) -> NDArray[np.uint8]:
    too_large = InputError(f"{name} has more than {MAX_PIXELS // 10**6} million pixels. Crop or shrink it.")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(file, formats=FORMATS) as image:
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I;16"):  # Pillow would clip these to white.
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return np.array(upright.convert("RGB"))
    except Image.DecompressionBombError:
        raise too_large from None
    # In a host that has imported Ultralytics, its patch of Pillow turns a refusal into a failed import.
    except (OSError, ValueError, SyntaxError, ImportError):
        raise InputError(f"{name} is damaged, or is not a picture. Save it as JPEG or PNG.") from None


def choose_subject(
    rgb: NDArray[np.uint8],
    detect: Callable[[NDArray[np.uint8]], list[Subject]],
    kind: Kind | None,
    box: Box | None,
) -> Subject:
    """The object in `box`, else the whole of a crop, else a photo's most prominent person, or vehicle."""
    height, width = rgb.shape[:2]
    x1, y1, x2, y2 = region = box or (0, 0, width, height)
    if not (0 <= x1 < x2 <= width and 0 <= y1 < y2 <= height):
        raise InputError(
            f"--box {x1},{y1},{x2},{y2} is not X1,Y1,X2,Y2 inside a picture of {width}x{height}."
        )
    # A detector does poorly on a tight crop, so there it only tells a person from a vehicle.
    is_cut_out = box is not None or is_person_shaped(rgb)
    if is_cut_out and kind:
        return Subject(kind, region)
    found = [s for s in detect(rgb[y1:y2, x1:x2]) if s.score >= MIN_SCORE and kind in (None, s.kind)]
    if not found:
        guess = kind or ("person" if y2 - y1 > 1.2 * (x2 - x1) else "vehicle")
        if not is_cut_out:
            log.warning(
                "Nothing was detected, so the whole picture is taken as a %s. See --box and --kind.", guess
            )
        return Subject(guess, region)
    found.sort(key=lambda subject: -subject.area * subject.score)
    if is_cut_out or found[0].area >= CROP_SHARE * width * height:
        # What reaches lowest stands in front: a motorcycle under its rider, a walker before a parked car.
        nearest = max(found, key=lambda subject: subject.xyxy[3])
        if any(subject.kind != nearest.kind for subject in found):
            log.info("The picture is taken as a %s. See --kind.", nearest.kind)
        return Subject(nearest.kind, region)
    # A still cannot show that a vehicle is parked, but one that is only part of a scene usually is.
    chosen, *others = sorted(found, key=lambda subject: subject.kind != "person")
    log.info("Searching for the %s.", chosen)
    if others:
        log.info("Also in the photo: %s.", "; ".join(map(str, others[:_OTHERS_NAMED])))
    return chosen


def is_person_shaped(rgb: NDArray[np.uint8]) -> bool:
    """Whether a picture is too narrow and too small to be a whole photo, even a phone's."""
    height, width = rgb.shape[:2]
    return 1.9 * width <= height <= 512
