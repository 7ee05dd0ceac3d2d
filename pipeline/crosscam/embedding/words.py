"""Sentences as word ids, the same way for training and for search."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from typing import Self

MAX_WORDS = 100
"""SSAN reads this many words of a sentence."""


def split_words(text: str) -> list[str]:
    """Runs of letters and digits, in lower case: "T-shirt" is "t" and "shirt"."""
    return re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).lower())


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
