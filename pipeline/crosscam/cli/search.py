"""`crosscam search`."""

import json
import re
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from crosscam.core.errors import InputError

_MOVED = "Where the run's {} is now, if it has moved."
TextModel = Annotated[str | None, Option(metavar="M", help="An SSAN, in place of the shipped one.")]
Detector = Annotated[str | None, Option(metavar="M", help=_MOVED.format("detector"))]
PersonModel = Annotated[str | None, Option(metavar="M", help=_MOVED.format("person model"))]
VehicleModel = Annotated[str | None, Option(metavar="M", help=_MOVED.format("vehicle model"))]
OpenVocabulary = Annotated[
    bool, Option(help="Read sentences with SigLIP too: any words, and vehicles. It is an 813 MB download.")
]
Backend = Annotated[str, Option(metavar="B", help="As for `run`.")]


def search(
    folder: Annotated[Path, Argument(metavar="DIR", help="A run's folder.")],
    image: Annotated[Path | None, Option(metavar="FILE", help="A crop or a whole photo.")] = None,
    text: Annotated[
        str | None, Option(metavar="SENTENCE", help="A person's or a vehicle's description, in English.")
    ] = None,
    like: Annotated[
        int | None, Option(metavar="N", min=0, max=2**63 - 1, help="Others who look like this identity.")
    ] = None,
    camera: Annotated[list[str] | None, Option(metavar="NAME", help="Only this camera. Repeatable.")] = None,
    since: Annotated[
        str | None, Option(metavar="TIME", help="'2024-01-31 08:30', or 1:30 where recordings have no date.")
    ] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="As --since.")] = None,
    top: Annotated[int, Option(metavar="N", help="How many identities to list.")] = 10,
    as_json: Annotated[bool, Option("--json", help="Print a list of objects, best first.")] = False,
    kind: Annotated[
        Literal["person", "vehicle"] | None,
        Option(help="What to look for. Default: what the photo or the sentence shows."),
    ] = None,
    box: Annotated[str | None, Option(metavar="X1,Y1,X2,Y2", help="Where in the photo it is.")] = None,
    time_limit: Annotated[
        float, Option(metavar="SECONDS", help="How long a sentence may spend on new crops; inf reads all.")
    ] = 10,
    open_vocabulary: OpenVocabulary = True,
    text_model: TextModel = None,
    detector: Detector = None,
    person_model: PersonModel = None,
    vehicle_model: VehicleModel = None,
    backend: Backend = "auto",
) -> None:
    """Find a person or a vehicle from a photo or a sentence."""
    if [image, text, like].count(None) != 2:
        raise InputError("Give either --image FILE, --text SENTENCE or --like N.")
    if box and not image:
        raise InputError("--box goes with --image. Leave it out.")
    from crosscam.search.results import as_records, as_table, write_page
    from crosscam.search.searcher import Filters, Searcher

    filters = Filters(cameras=camera or (), since=since, until=until, top=top)
    with Searcher.open(
        folder,
        backend=backend,
        detector=detector,
        person_model=person_model,
        vehicle_model=vehicle_model,
        text_model=text_model,
        open_vocabulary=open_vocabulary,
    ) as searcher:
        if image:
            hits, title = (
                searcher.by_photo(image, kind, _corners(box) if box else None, **filters),
                image.name,
            )
        elif like is not None:
            hits, title = searcher.by_identity(like, **filters), f"Like identity {like}"
        else:
            hits, title = searcher.by_text(text or "", kind, time_limit, **filters), text or ""
        if as_json:
            print(json.dumps(as_records(searcher, hits), indent=2))
            return
        print(as_table(searcher, hits) if hits else "Nothing was found.")
        if (page := write_page(searcher, hits, title)) and hits:
            print(f"Pictures: {page}")


def _corners(box: str) -> tuple[int, int, int, int]:
    numbers = re.split(r"[,\s]+", box.strip())
    if len(numbers) != 4 or not all(re.fullmatch(r"\d{1,6}(\.\d*)?", number) for number in numbers):
        raise InputError(f"--box {box} is not four numbers. Give the corners in pixels, as in 40,10,120,230.")
    x1, y1, x2, y2 = (round(float(number)) for number in numbers)
    return x1, y1, x2, y2
