"""`run.json`: what was run, on what, and how it went."""

import json
from dataclasses import asdict
from importlib.metadata import version

from crosscam.core.files import replacing
from crosscam.outputs import files
from crosscam.outputs.traffic import camera_summaries
from crosscam.outputs.warnings import site_warnings
from crosscam.store import Store

FORMAT_VERSION = 1
_SETTINGS = (
    "permissive",
    "every_frame",
    "detector_size",
    "duration_s",
    "classes",
    "timezone",
    "online",
    "learned_from",
    "knowledge",
)


def write_summary(store: Store) -> None:
    cameras, counts = camera_summaries(store), store.conclusions.counts()
    tallies = store.state.tallies
    summary = {
        "format_version": FORMAT_VERSION,
        "crosscam": version("crosscam"),
        "status": store.state.status,
        "frames": sum(camera.frames for camera in cameras),
        "seconds": round(store.state.seconds, 3),
        "identities": sum(counts.identities_by_label.values()),
        "identities_by_kind": counts.identities_by_kind,
        "identities_in_several_cameras": counts.in_several_cameras,
        "fragments": counts.fragments,
        "dated": store.state.dated,
        "backend": store.state.backend,
        "models": store.state.models,
        "settings": {name: getattr(store.state, name) for name in _SETTINGS},
        "warnings": site_warnings(store),
        "cameras": {
            camera.name: {
                "frames": camera.frames,
                "tracks": camera.tracks,
                "identities": camera.identities,
                **tallies.get(camera.name, {}),
                "coverage": [[round(edge_s, 3) for edge_s in span] for span in camera.watched],
                "repeats": [
                    {"source": source, "seconds": round(s, 3)}
                    for source, s in store.footage.repeats(camera.name)
                ],
                "errors": [{"source": fault.source, "message": fault.message} for fault in camera.faults],
            }
            for camera in cameras
        },
        "camera_links": [asdict(link) for link in store.conclusions.camera_links()],
    }
    with replacing(store.folder / files.RUN_JSON) as scratch:
        scratch.write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")
