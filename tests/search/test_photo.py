import struct
import zlib

import numpy as np
import pytest
from PIL import ExifTags, Image

from crosscam import InputError
from crosscam.search.photo import Subject, choose_subject, read_photo

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 4, 3), np.uint8)


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, 1), (8, 3)])
def test_a_photo_is_turned_upright(tmp_path, orientation, turns):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(np.rot90(PIXELS, turns)).save(tmp_path / "photo.png", exif=exif)
    assert np.array_equal(read_photo(tmp_path / "photo.png"), PIXELS)


@pytest.mark.parametrize(("mode", "suffix"), [("L", "jpg"), ("P", "gif"), ("RGBA", "webp"), ("CMYK", "jpg")])
def test_any_colour_mode_becomes_rgb(tmp_path, mode, suffix):
    Image.new("RGB", (4, 6), (102, 102, 102)).convert(mode).save(tmp_path / f"photo.{suffix}")
    assert read_photo(tmp_path / f"photo.{suffix}") == pytest.approx(np.full((6, 4, 3), 102), abs=3)


def test_sixteen_bit_grey_keeps_its_tones(tmp_path):
    Image.fromarray(np.full((6, 4), 100 * 256, np.uint16)).save(tmp_path / "photo.png")
    assert (read_photo(tmp_path / "photo.png") == 100).all()


@pytest.mark.parametrize("side", [12_000, 60_000])
def test_a_small_file_of_very_many_pixels_is_refused(tmp_path, side):
    path = tmp_path / "photo.png"
    Image.fromarray(PIXELS).save(path)
    png = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", side, side) + png[24:29]
    path.write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    with pytest.raises(InputError, match="million pixels"):
        read_photo(path)


def test_what_is_not_a_whole_picture_is_refused(tmp_path):
    path = tmp_path / "photo.jpg"
    with pytest.raises(InputError, match="No such file"):
        read_photo(path)
    Image.fromarray(np.tile(PIXELS, (30, 30, 1))).save(path)
    for content in (path.read_bytes()[:2000], b"", b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 4 4\n"):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a picture"):
            read_photo(path)


CAR, WALKER = Subject("vehicle", (0, 0, 200, 100)), Subject("person", (300, 0, 340, 100))
RIDER, MOTORCYCLE = Subject("person", (0, 0, 80, 120)), Subject("vehicle", (9, 70, 70, 160), 0.5)


@pytest.mark.parametrize(
    ("hw", "found", "kind", "box", "expected"),
    [
        pytest.param((300, 400), [WALKER, CAR], None, None, WALKER, id="a person before a vehicle"),
        pytest.param((300, 400), [WALKER, RIDER], None, None, RIDER, id="the most prominent"),
        pytest.param((300, 400), [WALKER, CAR], "vehicle", None, CAR, id="of the kind asked for"),
        pytest.param((300, 400), [WALKER._replace(score=0.2), CAR], None, None, CAR, id="not a doubtful one"),
        pytest.param((110, 210), [CAR], None, None, ("vehicle", (0, 0, 210, 110)), id="a crop is used whole"),
        pytest.param((160, 80), [RIDER, MOTORCYCLE], None, None, ("vehicle", (0, 0, 80, 160)), id="ridden"),
        pytest.param((128, 64), [], None, None, ("person", (0, 0, 64, 128)), id="undetected and tall"),
        pytest.param((64, 128), [], None, None, ("vehicle", (0, 0, 128, 64)), id="undetected and wide"),
        pytest.param((300, 400), [], None, (5, 5, 25, 65), ("person", (5, 5, 25, 65)), id="a box"),
    ],
)
def test_what_is_searched_for(hw, found, kind, box, expected):
    assert choose_subject(np.zeros((*hw, 3), np.uint8), lambda _: found, kind, box)[:2] == expected[:2]
