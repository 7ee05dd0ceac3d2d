"""Sentences as word ids, the same way for training and for search."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

MAX_WORDS = 100
"""SSAN reads this many words of a sentence."""


def split_words(text: str) -> list[str]:
    """Runs of letters and digits, in lower case: "T-shirt" is "t" and "shirt"."""
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).lower())


def padded(sentences: Sequence[Sequence[int]]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The `tokens` and `lengths` that a text model's graph takes."""
    tokens = np.zeros((len(sentences), MAX_WORDS), np.int64)
    for row, ids in zip(tokens, sentences, strict=True):
        row[: len(ids)] = ids
    return tokens, np.array([len(ids) for ids in sentences], np.int64)


class Vocabulary:
    """The words that a text model knows. A word's id is its position plus one; 0 is padding."""

    def __init__(self, words: Iterable[str]) -> None:
        self.words = tuple(words)
        self._ids = {word: position + 1 for position, word in enumerate(self.words)}

    @classmethod
    def from_sentences(cls, sentences: Iterable[str]) -> Self:
        """SSAN's rule: the words seen at least twice, in order of first appearance."""
        counts = Counter(word for sentence in sentences for word in split_words(sentence))
        return cls(word for word, count in counts.items() if count >= 2)

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, text: str) -> tuple[list[int], list[str]]:
        """The ids of the first `MAX_WORDS` known words, and the unknown words, each once."""
        words = split_words(text)
        ids = [self._ids[word] for word in words if word in self._ids]
        return ids[:MAX_WORDS], [word for word in dict.fromkeys(words) if word not in self._ids]


class Subwords(Vocabulary):
    """SentencePiece's unigram model, in place of a library that the small install would have to carry."""

    def __init__(self, pieces: Iterable[str], log_probabilities: Iterable[float]) -> None:
        super().__init__(pieces)
        self._log_probabilities = (0.0, *log_probabilities)

    def encode(self, text: str) -> tuple[list[int], list[str]]:
        """A word is unknown only if no piece spells one of its letters."""
        spelt = {word: self._viterbi(f"\u2581{word}") for word in split_words(text)}
        ids = [id_ for word in split_words(text) for id_ in spelt[word]]
        return ids[:MAX_WORDS], [word for word in spelt if not spelt[word]]

    def _viterbi(self, word: str) -> list[int]:
        """The likeliest pieces that spell it."""
        best: dict[int, tuple[float, list[int]]] = {0: (0, [])}
        for end in range(1, len(word) + 1):
            if paths := [
                (score + self._log_probabilities[id_], [*ids, id_])
                for start, (score, ids) in best.items()
                if (id_ := self._ids.get(word[start:end]))
            ]:
                best[end] = max(paths)
        return best[len(word)][1] if len(word) in best else []
