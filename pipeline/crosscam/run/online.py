"""The job that names tracks as they come: from live cameras until it is stopped, or from recordings."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass

from crosscam.core.errors import CrosscamError
from crosscam.ingest.models import keeping_detector, record_models
from crosscam.ingest.streams import Resumption
from crosscam.ingest.workers import Workers, open_workers
from crosscam.live.intake import in_background
from crosscam.live.metrics import Metrics
from crosscam.live.previews import CameraHealth, PreviewWriter
from crosscam.live.session import Session
from crosscam.outputs.warnings import Warner
from crosscam.outputs.writing import reading_current
from crosscam.run import growth
from crosscam.run.finalising import Result
from crosscam.run.folder import has_store, refuse_other_job
from crosscam.run.monitor import Monitor
from crosscam.run.planning import Plan
from crosscam.run.reloading import Reloader
from crosscam.run.sessions import open_session
from crosscam.store import Store
from crosscam.tracking.camera import Seen
from crosscam.video.frame import Frame
from crosscam.video.live import CameraStatus

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class OnlineJob:
    plan: Plan
    session: Session
    workers: Workers

    def run(self, monitor: Monitor) -> None:
        (self._watch_streams if self.plan.streams else self._watch_recordings)(monitor)
        monitor.matching()
        self.session.finish()
        is_cut_short = monitor.should_stop and not self.plan.streams
        with self.session.writing() as store:
            store.state.status = "interrupted" if is_cut_short else "finished"

    def _watch_streams(self, monitor: Monitor) -> None:
        plan, session = self.plan, self.session
        warner = Warner()
        metrics = Metrics([stream.camera for stream in plan.streams], session.outlets)
        with (
            metrics.serving(plan.site.metrics_port) as address,
            PreviewWriter(plan.folder) as previews,
            in_background(session, metrics.stages) as hand_over,
            closing(Reloader(plan, session, monitor)) as reloader,
        ):
            log.info(
                "Writing to %s. Health and metrics: %s/health, %s/metrics", plan.folder, address, address
            )

            def show(frame: Frame, seen: Callable[[], list[Seen]]) -> None:
                previews.show(
                    frame,
                    lambda: ((session.identity(frame.camera, s.track), s.label, s.xyxy) for s in seen()),
                )

            next_index = {camera: span.last_frame + 1 for camera, span in session.writer.latest.items()}
            last_s = max([0, session.now_s, *(span.end_s for span in session.writer.latest.values())])
            resumption = Resumption(last_s, next_index, session.last_tracks())
            with closing(self.workers.read_streams(reloader.wanted, resumption, show)) as batches:
                for batch in batches:
                    metrics.set_cameras([stream.camera for stream in reloader.streams])
                    hand_over(batch)
                    metrics.note(batch)
                    warner.note(batch.tallies)
                    warner.note_load(metrics.status)
                    previews.report({camera: _health(status) for camera, status in metrics.status.items()})
                    monitor.watching(metrics.status)
        if not monitor.should_stop and all(status.has_only_failed for status in metrics.status.values()):
            reasons = "; ".join(f"{camera}: {status.reason}" for camera, status in metrics.status.items())
            raise CrosscamError(f"No camera gave a picture ({reasons}). Try them with --dry-run.")

    def _watch_recordings(self, monitor: Monitor) -> None:
        session = self.session
        with session.writing() as store:
            unread = growth.Unread(store, self.plan.recordings, self.plan.duration_s)
            unread.begin()
        with closing(unread.read(self.workers, session.writer, session.exclusive, monitor)) as batches:
            for batch in batches:
                session.record(batch)
                session.match()


@contextmanager
def open_online(plan: Plan) -> Iterator[OnlineJob]:
    """Leaving the block writes the outputs."""
    site = plan.site
    if has_store(plan.folder):
        # Refusals come before the models, which take a while to load.
        with Store.writing(plan.folder) as store:
            refuse_other_job(store, plan.job)
            site = keeping_detector(site, store.state.models)
    with (
        open_workers(site, plan.ray, as_live=True) as workers,
        open_session(
            plan.folder,
            plan.site,
            job=plan.job,
            settings=plan.matching,
            by_day=bool(plan.streams),
        ) as session,
    ):
        with session.writing() as store:
            store.state.origin = plan.origin or store.state.origin
            record_models(store, plan.site, workers.notes)
            session.add_cameras(source.camera for source in plan.streams or plan.recordings)
            store.state.duration_s = plan.duration_s
        yield OnlineJob(plan, session, workers)


def carry_out_online(plan: Plan, monitor: Monitor) -> Result:
    with ExitStack() as until_written, open_online(plan) as job:
        until_written.enter_context(monitor)
        job.run(monitor)
    with Store.reading(plan.folder) as store, reading_current(store) as current:
        return Result.of(current)


def _health(status: CameraStatus) -> CameraHealth:
    return CameraHealth(
        up=status.up,
        fps=status.fps,
        lag_s=status.lag_s,
        dropped=status.dropped,
        reconnects=status.reconnects,
        error=status.reason,
        overloaded=status.overloaded,
    )
