"""`crosscam run`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Config = Annotated[
    Path | None, Option(metavar="SITE.yaml", help="Cameras, models and what is known of the site.")
]
Out = Annotated[
    Path | None, Option(metavar="DIR", help="Where to write. Default: a folder of its own in runs/.")
]
LearnedFrom = Annotated[
    Path | None, Option(metavar="DIR", help="Start from what an earlier run learned about this site.")
]
Permissive = Annotated[
    bool, Option("--permissive", help="Use only models that a company may use: none research-only or AGPL.")
]


def run(
    sources: Annotated[
        list[str] | None,
        Argument(
            metavar="[NAME=]SOURCE",
            help="A video or rtsp:// address is one camera, as is NAME=FOLDER; a bare folder holds cameras.",
        ),
    ] = None,
    config: Config = None,
    out: Out = None,
    detector: Annotated[
        str | None,
        Option(
            metavar="MODEL", help="An Ultralytics or Hugging Face detector, or a plugin. Default: yolo11n."
        ),
    ] = None,
    person_model: Annotated[
        str | None,
        Option(metavar="MODEL", help="A checkpoint, ONNX file or plugin to use in place of the shipped one."),
    ] = None,
    vehicle_model: Annotated[str | None, Option(metavar="MODEL", help="Likewise, for vehicles.")] = None,
    permissive: Permissive = False,
    backend: Annotated[
        str | None,
        Option(metavar="NAME", help="auto (the default), tensorrt, torch, openvino or onnxruntime."),
    ] = None,
    every_frame: Annotated[bool, Option("--every-frame", help="Detect in every frame. Slower.")] = False,
    video: Annotated[
        bool, Option("--video", help="Also write each camera with its identities drawn.")
    ] = False,
    duration: Annotated[
        float | None, Option(metavar="SECONDS", help="Read only this much footage, or watch this long.")
    ] = None,
    learned_from: LearnedFrom = None,
    metrics_port: Annotated[
        int | None,
        Option(metavar="N", min=0, max=65535, help="A live run's port for metrics. Default: any free one."),
    ] = None,
    sink: Annotated[
        list[str] | None,
        Option(
            metavar="NAME[:ARGUMENT]", help="webhook:URL or a plugin, to get live events. May be repeated."
        ),
    ] = None,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="Read the cameras on the workers of this Ray cluster.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Print the cameras, times and gaps, and stop.")
    ] = False,
) -> None:
    """Give everyone in the footage one identity across its cameras.

    Live cameras are watched until Ctrl-C or SIGTERM; SIGHUP reloads their config.
    Repeating a command resumes it, and takes in new files and cameras.
    """
    from crosscam.cli.terminal import TerminalMonitor, finish_run
    from crosscam.run.planning import plan_run
    from crosscam.run.running import carry_out

    plan = plan_run(
        sources or (),
        config=config,
        out=out,
        detector=detector,
        person_model=person_model,
        vehicle_model=vehicle_model,
        permissive=permissive,
        backend=backend,
        every_frame=every_frame,
        video=video,
        duration_s=duration,
        learned_from=learned_from,
        metrics_port=metrics_port,
        sinks=sink or (),
        ray=ray,
    )
    if dry_run:
        print(plan.describe())
    else:
        with (monitor := TerminalMonitor()).taking_hangups(bool(plan.streams)):
            finish_run(carry_out(plan, monitor))
