"""Reading a sentence, and what is said where SigLIP cannot be had."""

import shutil

import pytest

from crosscam import CrosscamError, InputError, Searcher
from crosscam.embedding.text import SIGLIP
from crosscam.search.sentence import check_sentence, kind_named


@pytest.mark.parametrize(
    ("sentence", "kind"),
    [
        ("white van", "vehicle"),
        ("There is a white van", "vehicle"),
        ("two red BMWs", "vehicle"),
        ("a man's van", "vehicle"),
        ("a lorry with a man on top", "vehicle"),
        ("a van driver", "person"),
        ("a woman getting into a white van", "person"),
        ("red jacket near a car", "person"),
        ("A tall man. A car is behind him", "person"),
        ("a silver Prius", None),
    ],
)
def test_the_kind_is_that_of_the_head_noun(sentence, kind):
    assert kind_named(sentence) == kind


@pytest.mark.parametrize(
    "sentence", ["without a hat", "NO bag", "isn\u2019t bald", "a non-white car", "hatless"]
)
def test_a_negation_is_refused(sentence):
    with pytest.raises(InputError, match="cannot honour"):
        check_sentence(sentence)
    check_sentence("a sleeveless top with a knot, a notebook and a nose ring")


@pytest.fixture
def run(blob_run, tmp_path):
    return shutil.copytree(blob_run, tmp_path / "run")


def test_with_no_hub_persons_are_searched_by_ssan_and_vehicles_are_an_error(run, monkeypatch, caplog):
    with Searcher.open(run) as searcher:
        assert searcher._models.ssan and not len(searcher._models.embed("SSAN", []))  # While they are built.
        monkeypatch.setenv("CROSSCAM_ENGINES", str(run / "engines"))
        monkeypatch.setenv("HF_HUB_CACHE", str(run / "hub"))
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
        hits = searcher.by_text("a man in blue")
        assert (hits[0].cameras, hits.searched) == (["yard"], {"SSAN": 1})
        assert "SSAN alone" in caplog.text and "could not be downloaded" in caplog.text
        with pytest.raises(CrosscamError, match=r"vehicle needs SigLIP.*could not be downloaded"):
            searcher.by_text("a red car")


def test_siglip_finds_vehicles_and_reads_any_word(siglip, run, caplog):
    with Searcher.open(run) as searcher:
        persons = searcher.by_text("a bearded juggler in a blue jacket")
        assert (persons[0].cameras, persons.searched) == (["yard"], {"SSAN": 1, "SigLIP": 1})
    with Searcher.open(run, backend="one that would fail if any crop were left to embed") as searcher:
        for sentence, kind in ("a red car", None), ("a silver Prius", None), ("red", "vehicle"):
            cars = searcher.by_text(sentence, kind)
            assert ([hit.identity.label for hit in cars], cars.searched) == (["car"], {"SigLIP": 1})
        assert searcher.unknown_words("a juggler") == []
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_a_permissive_search_does_without_ssan(siglip, run):
    with Searcher.open(run, permissive=True) as searcher:
        assert searcher.by_text("a man in blue").searched == {"SigLIP": 1}
    neither = Searcher.open(run, permissive=True, open_vocabulary=False)
    with neither as searcher, pytest.raises(InputError, match="needs SigLIP"):
        searcher.by_text("a man in blue")


def test_subwords_are_those_of_the_models_own_tokenizer(siglip):
    from huggingface_hub import snapshot_download
    from tokenizers import Tokenizer

    folder = snapshot_download(SIGLIP, allow_patterns="tokenizer.json")
    sentence = "a bearded café owner pushing 2 prams past a hatchback in zzyzx"
    expected = Tokenizer.from_file(f"{folder}/tokenizer.json").encode(sentence).ids[:-1]
    assert siglip.vocabulary.encode(sentence) == (expected, [])
