"""Search with the shipped models, on real pictures."""

from benchmarks.search_scenes import search_people, search_vehicles


def test_people_are_found_by_photo_and_by_sentence(reference_data, scene_run):
    found_first, ranks = search_people(reference_data / "scenes/pets-apart", scene_run("pets-apart"), 1)
    assert len(found_first) == 20
    assert sum(found_first) >= 16
    assert ranks["a woman in a red jacket and blue jeans"] == 1


def test_vehicles_in_a_synthetic_clip_are_linked_and_found(reference_data, tmp_path):
    counts = search_vehicles(reference_data, tmp_path)
    tracked = counts["tracked in both cameras"]
    assert tracked >= 0.75 * counts["vehicles"]
    assert counts["given one identity of their own"] >= 0.75 * tracked
    assert counts["found first by photo"] >= 0.75 * tracked
    assert counts["identities that mix a person and a vehicle"] == 0
