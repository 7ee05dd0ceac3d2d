from crosscam.embedding.words import MAX_WORDS, Vocabulary, split_words


def test_words_are_lower_case_runs_of_letters_and_digits():
    assert split_words("A T-shirt,\N{NO-BREAK SPACE}\N{FULLWIDTH LATIN CAPITAL LETTER R}ED_cap; no.3") == [
        *("a", "t", "shirt", "red", "cap", "no", "3")
    ]


def test_the_vocabulary_keeps_repeated_words_in_order_of_first_appearance():
    assert Vocabulary.from_sentences(["Blue hat, red top", "red red top blue"]).words == (
        "blue",
        "red",
        "top",
    )


def test_unknown_words_are_dropped_before_a_long_sentence_is_cut():
    vocabulary = Vocabulary(["red", "top"])
    assert vocabulary.encode("Top zebra red zebra") == ([2, 1], ["zebra"])
    assert vocabulary.encode("zebra red " * 2 * MAX_WORDS)[0] == [1] * MAX_WORDS
