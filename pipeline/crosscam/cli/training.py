"""`crosscam train`, `crosscam evaluate` and `crosscam adapt`."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from crosscam.cli.run import Permissive
from crosscam.core.errors import InputError
from crosscam.core.exporter import run_exporter

Device = Annotated[str, Option(metavar="auto|cpu|cuda", help="Where to compute.")]
Attributes = Annotated[
    Path | None,
    Option(metavar="FILE", help="Market-1501's market_attribute.mat, from which captions are generated."),
]
_EVALUATE_USAGE = (
    "Give a model (person, vehicle, text, or a file such as DIR/model.safetensors) and then a dataset's "
    "unpacked folder, or a run's folder and then a truth CSV file."
)


class Kind(StrEnum):
    person = "person"
    vehicle = "vehicle"


def train(
    recipe: Annotated[Path, Argument(metavar="RECIPE.yaml", help="Such as configs/training/person.yaml.")],
    data: Annotated[Path, Argument(metavar="DATASET", help="A dataset's folder, as it is distributed.")],
    out: Annotated[
        Path, Option(metavar="DIR", help="For the model. Training that stopped there carries on.")
    ],
    attributes: Attributes = None,
    teacher: Annotated[str | None, Option(metavar="MODEL", help="A larger model to learn from.")] = None,
    device: Device = "auto",
) -> None:
    """Train a re-ID network by a recipe."""
    run_exporter(
        "train", recipe=recipe, data=data, out=out, attributes=attributes, teacher=teacher, device=device
    )


def evaluate(
    subject: Annotated[
        str, Argument(metavar="MODEL | DIR", help="person, vehicle, text or a model file; or a run's folder.")
    ],
    against: Annotated[
        Path, Argument(metavar="DATASET | TRUTH.csv", help="A dataset's folder for a model; truth for a run.")
    ],
    attributes: Attributes = None,
    unseen_cameras: Annotated[
        bool, Option("--unseen-cameras", help="Give every camera the mean SIE row, as on a new site.")
    ] = False,
    label: Annotated[str, Option(help="For a run: the class to score.")] = "person",
    device: Device = "auto",
) -> None:
    """Score a model on a dataset, or a run against its truth.

    It prints JSON: mAP and CMC for a model, and IDF1 and HOTA for a run.
    """
    from crosscam.engines import ModelSource

    if not against.exists():
        raise InputError(f"{against} does not exist. {_EVALUATE_USAGE}")
    if against.is_file():
        if not any(Path(subject, name).exists() for name in ("tracks.csv", "tracklets.csv")):
            raise InputError(f"{against} is a file, and {subject} is not a finished run. {_EVALUATE_USAGE}")
        from crosscam.outputs.tracking_metrics import score_run

        print(json.dumps(score_run(against, Path(subject), label)))
        return
    try:
        ModelSource.reid(subject)
    except InputError as error:
        raise InputError(f"{error} {_EVALUATE_USAGE}") from None
    run_exporter(
        "evaluate",
        model=subject,
        data=against,
        attributes=attributes,
        unseen_cameras=unseen_cameras,
        device=device,
    )


def adapt(
    run: Annotated[Path, Argument(metavar="DIR", help="A finished run's folder.")],
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Default: DIR/adapted-KIND.safetensors. Never overwritten.")
    ] = None,
    kind: Annotated[Kind, Option(help="Which of the run's models to adapt.")] = Kind.person,
    steps: Annotated[
        int, Option(min=1, help="Fine-tuning steps, rounded up to whole passes over the run's crops.")
    ] = 200,
    permissive: Permissive = False,
    device: Device = "auto",
) -> None:
    """Adapt a re-ID model to a run's own tracks, with no labels."""
    out = out or run / f"adapted-{kind}.safetensors"
    run_exporter("adapt", run=run, out=out, kind=kind, steps=steps, permissive=permissive, device=device)
