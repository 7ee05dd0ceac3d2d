"""Reading a query sentence: whether it can be searched for, and what kind of object it is about."""

import re
from collections.abc import Collection
from itertools import groupby

from crosscam.core.errors import InputError
from crosscam.embedding.words import split_words
from crosscam.search.photo import Kind

MAX_CHARACTERS = 2000
_NEGATION = re.compile(
    r"\b(no|not|non|none|nor|neither|never|nothing|nobody|without|w/o|except|excluding|cannot|lacking"
    r"|(other|rather) than|instead of|\w+n['\u2019]t|(is|does|has|was)nt"
    r"|(hat|helmet|mask|beard|bag|coat|jacket)less)\b",
    re.IGNORECASE,
)
_LINKING_WORDS = frozenset(
    split_words(
        "at behind beside by carrying driven driving entering from getting has holding in inside into is "
        "leaving near next on outside pulling pushing riding that towing was wearing wears which who with"
    )
)
_STOP_WORDS = _LINKING_WORDS.union(split_words("a an and for it of the to"))
_NOUNS: dict[Kind, list[str]] = {
    "person": split_words(
        "adult anyone attendant biker boy child children courier cyclist driver female gentleman girl guard "
        "guy he human kid lady male man men motorcyclist officer owner passenger pedestrian people person "
        "rider she somebody someone teenager walker woman women worker "
        "backpack bag beard cap coat dress hair hat helmet hoodie jacket jeans pram pushchair shirt shorts "
        "skirt stroller suitcase trousers umbrella wheelchair"
    ),
    "vehicle": split_words(
        "4x4 ambulance automobile bus buses cab camper campervan car caravan coach convertible coupe engine "
        "estate flatbed hatchback hgv jeep limousine lorries lorry minibus minivan moped motorbike "
        "motorcycle pickup saloon scooter sedan semi suv tanker taxi tractor trailer truck van vehicle wagon "
        "audi bmw chevrolet citroen fiat ford honda hyundai kia mazda mercedes nissan peugeot renault skoda "
        "subaru tesla toyota vauxhall volkswagen volvo vw"
    ),
}
_KIND_OF_NOUN = {noun + plural: kind for kind in _NOUNS for noun in _NOUNS[kind] for plural in ("", "s")}


def check_sentence(sentence: str) -> None:
    if len(sentence) > MAX_CHARACTERS:
        raise InputError(f"The sentence is longer than {MAX_CHARACTERS} characters. Shorten it.")
    if negation := _NEGATION.search(sentence):
        raise InputError(
            f"Search cannot honour '{negation[0]}': it would look for the very thing that is ruled out. "
            "Describe only what can be seen, as in 'a man with short dark hair'."
        )


def describes(sentence: str, ignored: Collection[str]) -> bool:
    """Whether anything is left to search for."""
    return not set(split_words(sentence)) <= _STOP_WORDS.union(ignored)


def kind_named(sentence: str) -> Kind | None:
    """By the last known noun of the first phrase that has one: "a van driver", "a man by a van"."""
    for _, phrase in groupby(split_words(re.sub(r"[.;]\s", " with ", sentence)), _LINKING_WORDS.__contains__):
        if kinds := [_KIND_OF_NOUN[word] for word in phrase if word in _KIND_OF_NOUN]:
            return kinds[-1]
    return None
