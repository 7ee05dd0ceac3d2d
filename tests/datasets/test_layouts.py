import json

import pytest

from crosscam import InputError
from crosscam_export.datasets import read_dataset


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def labels(records):
    return [(record.identity, record.camera, record.view) for record in records]


@pytest.mark.parametrize("wrapper", ["", "Market-1501-v15.09.15"])
def test_market_drops_junk_and_keeps_distractors(tmp_path, wrapper):
    make(
        tmp_path / wrapper,
        *("bounding_box_train/0002_c6s1_000451_03.jpg", "bounding_box_train/Thumbs.db"),
        *("query/0001_c1s1_001051_00.jpg", "query/._0001_c1s1_001051_00.jpg"),
        *(f"bounding_box_test/{name}s1_000401_03.jpg" for name in ("-1_c1", "0000_c2", "0001_c3")),
    )
    dataset = read_dataset(tmp_path)
    assert (dataset.name, dataset.cameras, dataset.views) == ("Market-1501", 6, 0)
    assert (labels(dataset.train), labels(dataset.query)) == ([(2, 5, -1)], [(1, 0, -1)])
    assert labels(dataset.gallery) == [(0, 1, -1), (1, 2, -1)]


def test_a_camera_numbered_zero_is_not_taken_for_an_unknown_one(tmp_path):
    make(tmp_path, "query/0001_c0s1_0.jpg", "bounding_box_test/0001_c1s1_0.jpg")
    dataset = read_dataset(tmp_path)
    assert (dataset.cameras, labels(dataset.query + dataset.gallery)) == (2, [(1, 0, -1), (1, 1, -1)])


def test_veri_keeps_an_image_that_has_no_view(tmp_path):
    viewed, other, tested = "0001_c001_00016450_0.jpg", "0001_c020_00016460_0.jpg", "0002_c002_00030600_0.jpg"
    make(
        tmp_path,
        f"image_train/{viewed}",
        f"image_train/{other}",
        f"image_query/{tested}",
        f"image_test/{tested}",
    )
    assert read_dataset(tmp_path).views == 0
    points = "-1 -1 12 7 " * 10
    (tmp_path / "keypoint_train.txt").write_text(f"VeRi/image_train/{viewed} {points}6\n")
    (tmp_path / "keypoint_test.txt").write_text(f"VeRi/image_test/{tested} {points}0\n")
    dataset = read_dataset(tmp_path)
    assert (dataset.cameras, dataset.views, labels(dataset.train)) == (20, 8, [(1, 0, 6), (1, 19, -1)])
    assert labels(dataset.query) == labels(dataset.gallery) == [(2, 1, 0)]


@pytest.mark.parametrize("folder", ["{}", "mask_{}_v2"])
def test_msmt_trains_on_its_validation_list_too(tmp_path, folder):
    for camera, (split, part) in enumerate(
        {"train": "train", "val": "train", "query": "test", "gallery": "test"}.items(), 12
    ):
        name = f"0007/0007_000_{camera}_0303morning_0015_0.jpg"
        make(tmp_path / folder.format(part), name)
        (tmp_path / f"list_{split}.txt").write_text(f"{name} 7\n")
    dataset = read_dataset(tmp_path)
    assert (dataset.cameras, labels(dataset.train)) == (15, [(7, 11, -1), (7, 12, -1)])
    assert (labels(dataset.query), labels(dataset.gallery)) == ([(7, 13, -1)], [(7, 14, -1)])


@pytest.mark.parametrize(
    ("name", "index"), [("CUHK-PEDES", "reid_raw.json"), ("ICFG-PEDES", "ICFG-PEDES.json")]
)
def test_a_caption_set_queries_its_own_test_records(tmp_path, name, index):
    rows = [
        {
            "split": split,
            "file_path": f"cam_a/{split}.bmp",
            "id": n,
            "captions": [split],
            "processed_tokens": [],
        }
        for n, split in enumerate(["train", "val", "test"])
    ]
    make(tmp_path / "imgs", *(row["file_path"] for row in rows))
    (tmp_path / index).write_text(json.dumps(rows))
    dataset = read_dataset(tmp_path)
    assert (dataset.name, dataset.cameras, dataset.query) == (name, 0, dataset.gallery)
    assert [record.captions for record in dataset.train + dataset.query] == [("train",), ("test",)]


def test_listed_files_query_the_second_camera_with_the_first(tmp_path):
    for split, identity in (("train", "car_1"), ("val", "bus_1"), ("test", "van 2")):
        names = [f"{identity}_cam1.jpg", f"{identity}_cam2.jpg"]
        make(tmp_path / "images", *names)
        (tmp_path / f"{split}.txt").write_text("\r\n".join([*names, "", ""]), encoding="utf-8-sig")
    dataset = read_dataset(tmp_path)
    assert labels(dataset.train) == [(1, 0, -1), (1, 1, -1)]
    assert (labels(dataset.query), labels(dataset.gallery)) == (
        [(0, 0, -1), (2, 0, -1)],
        [(0, 1, -1), (2, 1, -1)],
    )


def test_identity_folders_with_no_split_are_all_for_training(tmp_path):
    make(tmp_path, "ann/a.JPG", "ann/b_cam2.png", "bob/c.jpeg", "bob/notes.txt", ".thumbnails/d.jpg")
    dataset = read_dataset(tmp_path)
    assert (labels(dataset.train), dataset.query) == ([(0, -1, -1), (0, 1, -1), (1, -1, -1)], [])


@pytest.mark.parametrize("wrapper", ["", "people"])
def test_identity_folders_share_their_numbers_across_splits(tmp_path, wrapper):
    make(tmp_path / wrapper, "train/zoe/a.jpg", "query/bob/a.jpg", "gallery/ann/a.jpg", "gallery/bob/a.jpg")
    dataset = read_dataset(tmp_path)
    assert [record.identity for record in dataset.train + dataset.query + dataset.gallery] == [2, 1, 0, 1]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"readme.txt": ""}, "holds no dataset"),
        ({"bounding_box_train/Thumbs.db": ""}, "holds no images"),
        ({"bounding_box_train/holiday.jpg": ""}, "holiday.jpg is not named like"),
        ({"train.txt": "car_cam1.jpg"}, "not there, such as .*car_cam1.jpg"),
        ({"train.txt": "\ncar.jpg"}, "line 2: expected IDENTITY_camN.jpg"),
        ({"reid_raw.json": "[{"}, "not valid JSON"),
        ({"reid_raw.json": "[{}]"}, "not a CUHK-PEDES index"),
        ({"list_query.txt": ""}, "list_train.txt cannot be read"),
    ],
)
def test_a_broken_dataset_is_explained(tmp_path, files, message):
    make(tmp_path, *files)
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_dataset(tmp_path)


def test_the_reference_vehicles(reference_data):
    dataset = read_dataset(reference_data / "scenes/vehicles")
    assert (len(dataset.train), len(dataset.query), len(dataset.gallery)) == (810, 162, 162)
    assert not {record.identity for record in dataset.train} & {record.identity for record in dataset.query}
