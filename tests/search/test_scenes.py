"""Search with the shipped models, on real pictures."""

from benchmarks.search_queries import absent_vectors, missed_sentences, photo_queries
from benchmarks.search_scenes import search_people, search_vehicles


def test_people_are_found_by_photo_and_by_sentence(reference_data, scene_run):
    found_first, ranks = search_people(reference_data / "scenes/pets-apart", scene_run("pets-apart"), 1)
    assert len(found_first) == 20
    assert sum(found_first) >= 16
    assert ranks["a woman in a red jacket and blue jeans"] == 1


def test_sentences_find_the_van_and_the_blonde_woman(siglip, scene_run):
    missed = missed_sentences("pets-two", scene_run("pets-two"))
    assert len(missed) <= 3 and not {"white van", "woman with blonde hair"} & set(missed)


def test_a_photo_finds_its_person_and_a_strangers_finds_nobody(scene_run):
    present, absent = (photo_queries(name, scene_run("pets-two")) for name in ("pets-apart", "terrace"))
    assert sum(person == found for person, found in present) >= 0.935 * len(present)
    assert sum(found is not None for _, found in absent) <= 0.05 * len(absent)


def test_the_vectors_of_people_who_were_taken_out_seldom_find_anyone(reference_data, tmp_path):
    finds = absent_vectors(tmp_path / "run")
    assert sum(finds) <= 0.05 * len(finds)


def test_vehicles_in_a_synthetic_clip_are_linked_and_found(reference_data, tmp_path):
    counts = search_vehicles(reference_data, tmp_path)
    tracked = counts["tracked in both cameras"]
    assert tracked >= 0.75 * counts["vehicles"]
    assert counts["given one identity of their own"] >= 0.75 * tracked
    assert counts["found first by photo"] >= 0.75 * tracked
    assert counts["identities that mix a person and a vehicle"] == 0
