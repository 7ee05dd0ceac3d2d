"""`crosscam link`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import crosscam
from crosscam.cli.run import Config, LearnedFrom, Out


def link(
    source: Annotated[
        Path,
        Argument(metavar="TRACKLETS.jsonl[.gz] | DIR", help="Tracklets made elsewhere, or a run's folder."),
    ],
    out: Out = None,
    config: Config = None,
    online: Annotated[
        bool, Option("--online", help="Name each track from the past alone, as on a live site.")
    ] = False,
    learned_from: LearnedFrom = None,
) -> None:
    """Match tracklets that were made elsewhere, or match a run again."""
    from crosscam.cli.terminal import print_identities

    print_identities(crosscam.link(source, out=out, config=config, online=online, learned_from=learned_from))
