"""`/health` and Prometheus `/metrics`, served on loopback."""

import json
import logging
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from crosscam.core.errors import InputError
from crosscam.ingest.batches import UpdateBatch
from crosscam.live.sinks import Outlet
from crosscam.video.live import CameraStatus

_LAG_EDGES_S = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2, 5)
_STAGE_EDGES_S = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)
_OF_CAMERAS = (
    (GaugeMetricFamily, "camera_up", "up", "1 while pictures arrive."),
    (GaugeMetricFamily, "camera_fps", "fps", "Frames processed a second, over the last few seconds."),
    (GaugeMetricFamily, "camera_lag_seconds", "lag_s", "The age of the last frame once processed."),
    (CounterMetricFamily, "camera_frames", "frames", "Frames processed."),
    (GaugeMetricFamily, "camera_overloaded", "overloaded", "1 while load lowers the detection rate."),
    (CounterMetricFamily, "camera_skipped_frames", "skipped", "Frames passed over for a newer one."),
    (CounterMetricFamily, "camera_dropped_frames", "dropped", "Frames that there was no time to decode."),
    (CounterMetricFamily, "camera_damaged_frames", "damaged", "Frames that arrived incomplete."),
    (CounterMetricFamily, "camera_reconnects", "reconnects", "Returns after being down."),
)
_OF_SINKS = (
    (CounterMetricFamily, "published", "Events that a sink has taken."),
    (CounterMetricFamily, "lost", "Events that it refused."),
    (GaugeMetricFamily, "waiting", "Events that it has yet to take."),
)

log = logging.getLogger(__name__)


class Metrics:
    def __init__(self, cameras: Sequence[str], outlets: Sequence[Outlet]) -> None:
        self.status = {camera: CameraStatus() for camera in cameras}
        self._outlets = outlets
        self._registry = registry = CollectorRegistry()
        self._lag = Histogram(
            "crosscam_frame_lag_seconds",
            "A frame's age once processed.",
            ["camera"],
            buckets=_LAG_EDGES_S,
            registry=registry,
        )
        self.stages = Histogram(
            "crosscam_stage_seconds",
            "One step of a stage.",
            ["stage"],
            buckets=_STAGE_EDGES_S,
            registry=registry,
        )
        ProcessCollector(registry=registry)
        registry.register(self)  # type: ignore[arg-type, unused-ignore]

    def set_cameras(self, cameras: Sequence[str]) -> None:
        self.status = {camera: self.status.get(camera, CameraStatus()) for camera in cameras}

    def note(self, batch: UpdateBatch) -> None:
        self.status = {camera: batch.status.get(camera, status) for camera, status in self.status.items()}
        for camera, lag_s in batch.lags_s:
            self._lag.labels(camera).observe(lag_s)
        for stage, seconds in batch.stages_s:
            self.stages.labels(stage).observe(seconds)

    def collect(self) -> Iterator[Metric]:
        for family, name, field, description in _OF_CAMERAS:
            metric = family(f"crosscam_{name}", description, labels=["camera"])
            for camera, status in self.status.items():
                metric.add_metric([camera], getattr(status, field))
            yield metric
        for family, field, description in _OF_SINKS:
            metric = family(f"crosscam_events_{field}", description, labels=["sink"])
            for name in {outlet.name for outlet in self._outlets}:
                metric.add_metric([name], sum(getattr(o, field) for o in self._outlets if o.name == name))
            yield metric

    def answer(self, path: str) -> tuple[int, str, bytes]:
        """An HTTP status, a content type and a body."""
        if path == "/metrics":
            return 200, CONTENT_TYPE_LATEST, generate_latest(self._registry)
        if path != "/health":
            return 404, "text/plain", b"Ask for /health or /metrics.\n"
        up = [status.up for status in self.status.values()]
        health = {
            "status": "ok" if all(up) else "degraded" if any(up) else "down",
            "cameras": {camera: asdict(status) for camera, status in self.status.items()},
        }
        return 200 if any(up) else 503, "application/json", json.dumps(health).encode()

    @contextmanager
    def serving(self, port: int) -> Iterator[str]:
        """Gives the address. Port 0 takes any free one."""
        answer = self.answer

        class Handler(BaseHTTPRequestHandler):
            timeout = 5

            def do_GET(self) -> None:
                status, content_type, body = answer(self.path.partition("?")[0])
                self.send_response(status)
                self.send_header("Content-Type", content_type)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_: Any) -> None:
                return

        try:
            server = _Server(("127.0.0.1", port), Handler)
        except OSError as error:
            raise InputError(
                f"Metrics cannot be served on port {port}: {error.strerror}. Choose another --metrics-port."
            ) from None
        with server:
            threading.Thread(target=server.serve_forever, args=(0.2,), name="metrics", daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_address[1]}"
            finally:
                server.shutdown()


class _Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def handle_error(self, *_: Any) -> None:
        log.debug("A request for metrics failed.", exc_info=True)
