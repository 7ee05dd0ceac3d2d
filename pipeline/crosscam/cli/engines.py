"""`crosscam engines`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from crosscam.cli.run import Config, Permissive
from crosscam.cli.search import OpenVocabulary

Model = Annotated[str | None, Option(metavar="MODEL", help="As for `crosscam run`.")]


def engines(
    config: Config = None,
    detector: Model = None,
    person_model: Model = None,
    vehicle_model: Model = None,
    permissive: Permissive = False,
    open_vocabulary: OpenVocabulary = True,
    fp32_only: Annotated[
        bool, Option("--fp32-only", help="Build only what a CPU loads, as for a small install.")
    ] = False,
    portable: Annotated[
        bool, Option("--portable", help="Instead, write re-ID ONNX files whose only input is RGB pixels.")
    ] = False,
    sie_camera: Annotated[
        str | None, Option(metavar="NAME", help="With --portable: the camera to fold in. Default: the mean.")
    ] = None,
    sie_view: Annotated[int | None, Option(metavar="NUMBER", help="Likewise, the view.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="With --portable: where to write. Default: engines/portable.")
    ] = None,
) -> None:
    """Export, convert, compile and verify the models.

    A run builds what its backend needs by itself. This builds every form ahead of time.
    """
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    from crosscam.core.config import site_config
    from crosscam.core.errors import DownloadError, InputError
    from crosscam.detection.loading import choose_detector
    from crosscam.embedding.text import siglip_source
    from crosscam.engines import Form, ModelSource, engines_folder, ensure_built, find_built
    from crosscam.engines.portable import write_portable_models
    from crosscam.engines.sources import is_onnx
    from crosscam.ingest.models import choose_models

    site = choose_models(
        site_config(config), permissive, detector=detector, person=person_model, vehicle=vehicle_model
    )
    sources = {
        "person": ModelSource.reid(site.models.person),
        "vehicle": ModelSource.reid(site.models.vehicle),
    }
    if portable:
        folder = out or engines_folder() / "portable"
        for path, card in write_portable_models(sources, folder, sie_camera, sie_view):
            rows = [f"{name} {'mean' if n < 0 else n}" for name, n in card.settings["sie_rows"].items()]
            print(
                f"{path}: RGB from 0 to 255 at {card.input_hw}; SIE {', '.join(rows) or 'none'}; "
                f"cosine {card.settings['cosine']:.5f} to the ordinary graph"
            )
        return
    if (sie_camera, sie_view, out) != (None, None, None):
        raise InputError("--sie-camera, --sie-view and --out go with --portable. Add it, or leave them out.")
    if not site.permissive:
        sources["text, pictures"] = ModelSource.reid("text")
        sources["text, sentences"] = ModelSource.reid("text", "sentences")
    sources["detector"] = choose_detector(site.models.detector, "onnx")[0]
    compiled, reasons = (None, []) if fp32_only else _compiled_form()
    if open_vocabulary:
        try:
            siglip = {"SigLIP, pictures": siglip_source("embedder")}
            ensure_built(siglip["SigLIP, pictures"], ["onnx"])
            sources |= siglip | {"SigLIP, sentences": siglip_source("sentences")}
        except DownloadError as error:
            reasons.append(f"Search by sentence will lack SigLIP. {error}")
    table = Table("Model", Column("File", no_wrap=True), Column("MB", justify="right"), "Verified")
    for use, source in sources.items():
        if source.is_plugin:
            table.add_row(
                Text(f"{use}: {source.name}"), "", "", "a plugin: nothing to build", end_section=True
            )
            continue
        forms: list[Form] = ["onnx"]
        if source.role != "sentences" and not fp32_only:
            forms.append("fp16")
            if compiled and not (compiled == "program" and is_onnx(source.location)):
                forms.append(compiled)
        was_built = all(find_built(source, form) for form in forms)
        title = f"{use}: {source.name}{' (unchanged)' if was_built else ''}"
        for built in ensure_built(source, forms):
            table.add_row(
                Text(title), built.path.name, f"{built.path.stat().st_size / 1e6:.1f}", built.checked
            )
            title = ""
        table.add_section()
    Console().print(table)
    print(f"They are in {engines_folder()}")
    for reason in reasons:
        print(reason)


def _compiled_form() -> tuple[Literal["engine", "program"] | None, list[str]]:
    """The form beyond ONNX that this machine can build and check, and why it is not a better one."""
    from crosscam.backends import BACKENDS
    from crosscam.core.errors import CrosscamError
    from crosscam.engines.toolchain import gpu_name, tensorrt_builder

    reasons = []
    try:
        (BACKENDS["tensorrt"] if gpu_name() else tensorrt_builder)()
        return "engine", []
    except CrosscamError as error:
        reasons.append(f"No TensorRT engine was compiled. {error}")
    if gpu_name():
        try:
            BACKENDS["torch"]()
            return "program", reasons
        except CrosscamError as error:
            reasons.append(f"No torch program was built. {error}")
    return None, reasons
