import csv
import io
import shutil

import pytest
from PIL import Image

from crosscam.matching.records import Matching
from crosscam.web.api import MAX_UPLOAD_BYTES
from tests.footage import BLUE
from tests.programs import wait_until
from tests.store.sites import update, whole, write_site
from tests.web.sites import CAMERAS, FORMULA, PATH, SCRIPT, viewing, write_busy_site


def numbers(tiles):
    return [tile["identity"]["id"] for tile in tiles]


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({}, range(1, 49)),
        ({"page": 2}, range(49, 61)),
        ({"page": 999}, range(49, 61)),
        ({"order": "latest", "page": 2}, range(12, 0, -1)),
        ({"label": "person", "camera": "", "since": " "}, [1]),
        ({"camera": SCRIPT}, [1]),
        ({"camera": "' OR 1 --"}, []),
        ({"since": "0:20", "until": "22"}, [10, 11, 12]),
        ({"camera": FORMULA, "until": "2"}, []),  # The person was on the site, but not yet there.
    ],
)
def test_the_gallery_is_filtered_and_paged(busy, asked, expected):
    assert numbers(busy.get("/api/identities", params=asked).json()["identities"]) == list(expected)


def test_a_route_has_pictures_and_links_and_is_found_by_a_number_merged_twice(busy):
    route = busy.get("/api/identities/99").json()
    assert route["identity"]["id"] == 1
    assert [stop["sighting"]["camera"] for stop in route["stops"]] == CAMERAS
    first, second, _ = route["stops"]
    assert first["link"] is None and second["earlier"] == first["sighting"]
    assert second["link"] == {"confidence": 0.97, "reasons": {"appearance": 4.5, "prior": -1.0}}
    assert Image.open(io.BytesIO(busy.get(first["picture"]).content)).size == (20, 40)


def test_a_long_route_is_paged_but_its_csv_is_whole(tmp_path):
    visits = [update(track=n, frames=range(10 * n, 10 * n + 5)) for n in range(70)]
    write_site(tmp_path, visits, Matching([whole(visit, 1) for visit in visits]), cameras=["gate"])
    with viewing(tmp_path) as client:
        stops = client.get("/api/identities/1?page=2").json()["stops"]
        assert [stop["sighting"]["track"] for stop in stops] == list(range(60, 70))
        assert len(client.get("/api/identities/1/route.csv").text.splitlines()) == 71


def test_the_csv_holds_no_formula(busy):
    rows = list(csv.DictReader(io.StringIO(busy.get("/api/identities/1/route.csv").text)))
    assert [row["camera"] for row in rows] == [SCRIPT, f"'{FORMULA}", PATH]
    assert (rows[1]["source"], rows[1]["confidence"]) == (f"'{FORMULA}.mp4", "0.970")


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/identities/500", 404, "no identity 500"),
        (f"/identities/{2**70}", 400, "number: "),
        ("/identities?page=0", 400, "page: "),
        ("/identities?since=noon", 400, "Since noon: this run"),
        ("/identities?since=9&until=1", 400, "Since 9 is not before Until 1"),
    ],
)
@pytest.mark.parametrize("prefix", ["", "/api"])
def test_a_bad_request_is_told_why(busy, prefix, path, status, words):
    answer = busy.get(prefix + path)
    assert answer.status_code == status and words in answer.text
    assert ("json" if prefix else "html") in answer.headers["content-type"]


@pytest.mark.parametrize("prefix", ["/", "/api/crops/", "/identities/", "/viewer.js/", "/search/"])
def test_no_address_gives_a_file(busy, busy_folder, prefix):
    outside = busy_folder.parent / "outside.txt"
    outside.write_text("private")
    for name in ("%2e%2e/outside.txt", "..%2foutside.txt", "..%5coutside.txt", str(outside), "site.db"):
        answer = busy.get(prefix + name)
        assert answer.status_code in (400, 404) and "private" not in answer.text


def test_a_photo_finds_its_like_and_a_sentence_names_unknown_words(blobs):
    photo = io.BytesIO()
    Image.new("RGB", (32, 80), BLUE).save(photo, "PNG")
    hits = blobs.post("/api/search/photo", content=photo.getvalue()).json()["hits"]
    assert [hit["best"]["camera"] for hit in hits] == ["yard", "gate"]
    assert hits[0]["probability"] > 0.5
    assert blobs.get(f"/api/search/like/{hits[0]['identity']['id']}").json()["no_likely_match"]
    found = blobs.get("/api/search/text", params={"text": "a blue jaket", "camera": "gate"}).json()
    assert [hit["best"]["camera"] for hit in found["hits"]] == ["gate"]
    assert found["unknown_words"] == ["jaket"] and "did you mean jacket?" in found["notices"][0]
    assert (found["searched"], found["no_likely_match"]) == ({"SSAN": 1}, False)
    refusal = blobs.get("/api/search/text", params={"text": "a red car"})
    assert refusal.status_code == 400 and "needs SigLIP" in refusal.json()["detail"]


def test_more_like_this_gives_others_of_the_same_kind(busy):
    found = busy.get("/api/search/like/2?top=5").json()
    assert len(found["hits"]) == 5 and not {1, 2} & set(numbers(found["hits"]))
    assert found["like"]["identity"]["id"] == 2


def test_the_indexes_are_built_before_any_search(tmp_path):
    with viewing(write_busy_site(tmp_path)):
        wait_until(lambda: {path.stem for path in tmp_path.glob("search/*.index")} == {"person", "vehicle"})


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (lambda: b"", 400, "not a picture"),
        (lambda: b"<svg onload='x'/>", 400, "not a picture"),
        (lambda: bytes(MAX_UPLOAD_BYTES + 1), 413, "larger than 30 MB"),
        (lambda: (bytes(10**6) for _ in range(31)), 413, "larger than 30 MB"),  # Its length is not declared.
    ],
)
def test_a_bad_upload_is_refused(busy, body, status, words):
    answer = busy.post("/api/search/photo", content=body())
    assert answer.status_code == status and words in answer.json()["detail"]


def test_fragments_are_in_no_total_but_can_be_found_and_are_marked(tmp_path):
    updates = [update(track=track) for track in (1, 2, 3)]
    matching = Matching([whole(each, each.track) for each in updates], uncounted={2})
    write_site(tmp_path, updates, matching, cameras=["gate"])
    with viewing(tmp_path) as client:
        site = client.get("/api/site").json()
        assert (site["identities_by_kind"], site["fragments"]) == ({"person": 2}, 1)
        assert client.get("/api/cameras").json()["cameras"][0]["identities"] == 2
        for query, listed in (("", [1, 3]), ("?show=fragments", [2]), ("?show=all", [1, 2, 3])):
            assert numbers(client.get(f"/api/identities{query}").json()["identities"]) == listed
        hits = client.get("/api/search/like/1").json()["hits"]
        assert {hit["identity"]["id"]: hit["identity"]["counted"] for hit in hits} == {2: False, 3: True}
        pages = "/identities", "/identities/1", "/identities?show=all", "/identities/2", "/search?like=1"
        assert [client.get(page).text.count('class="fragment"') for page in pages] == [0, 0, 1, 1, 1]


def test_the_viewer_follows_a_folder_that_is_deleted_and_run_again(tmp_path):
    run = tmp_path / "run"
    write_site(run, [update()], Matching([whole(update(), 2)]), cameras=["gate"])
    with viewing(run) as client:
        assert client.get("/api/search/like/2").json()["hits"] == []
        shutil.rmtree(run)
        assert "holds no site.db" in client.get("/").text
        write_busy_site(run)
        wait_until(lambda: client.get("/api/site").json()["identities_by_label"] == {"car": 59, "person": 1})
        assert client.get("/api/search/like/2").json()["hits"]
