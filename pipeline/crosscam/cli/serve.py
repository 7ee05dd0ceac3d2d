"""`crosscam serve`."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crosscam.cli.search import Backend, Detector, OpenVocabulary, PersonModel, TextModel, VehicleModel

_NICENESS = 10


def serve(
    folder: Annotated[Path, Argument(metavar="DIR", help="A run's folder, finished or live.")],
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs a token in CROSSCAM_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes any free one.")] = 8000,
    open_vocabulary: OpenVocabulary = True,
    text_model: TextModel = None,
    detector: Detector = None,
    person_model: PersonModel = None,
    vehicle_model: VehicleModel = None,
    backend: Backend = "auto",
) -> None:
    """Browse and search a run in a web browser."""
    from crosscam.store import Store

    with Store.reading(folder) as store:
        if store.state.live:
            _give_way_to_the_run()
    from crosscam.web.server import open_viewer

    with (
        suppress(KeyboardInterrupt),
        open_viewer(
            folder,
            host,
            port,
            os.environ.get("CROSSCAM_TOKEN") or None,
            backend=backend,
            detector=detector,
            person_model=person_model,
            vehicle_model=vehicle_model,
            text_model=text_model,
            open_vocabulary=open_vocabulary,
        ) as viewer,
    ):
        print(f"Serving {folder} at {viewer.url} (Ctrl-C stops)", flush=True)
        viewer.run()


def _give_way_to_the_run() -> None:
    """Where a live run and the viewer want the same core, the run gets it."""
    from threadpoolctl import threadpool_limits

    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    # On Linux only threads started from now on are nice, and NumPy has started its own already.
    threadpool_limits(1, "blas")
