"""`crosscam doctor`."""


def doctor() -> None:
    """Say what this machine can run, how to get the rest, and on what terms each model may be used."""
    import importlib.metadata
    import importlib.util
    import platform

    def say(subject: str, finding: object) -> None:
        print(f"{subject:<13}{finding}")

    version = importlib.metadata.version("crosscam")
    say(
        "crosscam", f"{version}, Python {platform.python_version()}, {platform.system()} {platform.machine()}"
    )
    import av
    import cv2

    from crosscam.backends.choice import BACKENDS, fastest_backend, gpu_fault
    from crosscam.core.cards import SHIPPED_MODELS
    from crosscam.core.errors import CrosscamError
    from crosscam.detection.loading import DEFAULT_DETECTOR
    from crosscam.engines import ModelSource, engines_folder
    from crosscam.engines.gpu import driver_fault, find_gpu
    from crosscam.engines.terms import HUB_TERMS, model_terms
    from crosscam.engines.toolchain import tensorrt_advice, tensorrt_package

    say("GPU", find_gpu() or driver_fault() or "no NVIDIA GPU")
    say("video", f"PyAV {av.__version__} with FFmpeg {av.ffmpeg_version_info}, OpenCV {cv2.__version__}")
    for name, opener in BACKENDS.items():
        try:
            backend = opener()
            say(name, ". ".join(filter(None, [f"yes: {backend.description}", gpu_fault(backend)])))
        except CrosscamError as error:
            say(name, f"no. {error}")
    say("auto", f"chooses {fastest_backend().name}")
    if importlib.util.find_spec("torch"):
        say("compiler", tensorrt_package() or f"none: TensorRT is not installed. {tensorrt_advice()}")
    else:
        say("compiler", "none. With no torch, this install runs ONNX files and engines built elsewhere.")
    say("engines", engines_folder())
    sources = {name: ModelSource.reid(name) for name in SHIPPED_MODELS}
    sources[DEFAULT_DETECTOR] = ModelSource.detector(DEFAULT_DETECTOR)
    for name, terms in ({name: model_terms(source) for name, source in sources.items()} | HUB_TERMS).items():
        say("model", f"{name}: {terms}")


def explain_import(error: ImportError) -> str:
    if any(library in str(error) for library in ("libGL", "libglib", "libgthread", "libxcb", "libX11")):
        return (
            f"OpenCV's desktop build does not load ({error}). On a server, run "
            "`pip install --force-reinstall --no-deps opencv-python-headless`."
        )
    return f"A library does not load ({error}). Install it, or reinstall crosscam with its dependencies."
