"""What `run` and `link` show in the terminal, and how a signal stops a run."""

import signal
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Self

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from crosscam.outputs.display import counted, duration
from crosscam.run.finalising import Result
from crosscam.run.monitor import Monitor
from crosscam.video.live import CameraStatus

_LINE_PERIOD_S = 10
_BAR_PERIOD_S = 0.2
_LIVE_LINE_PERIOD_S = 60
_LIVE_BAR_PERIOD_S = 1


class TerminalMonitor(Monitor):
    """A progress bar or, with no terminal, a line now and then. The first Ctrl-C or SIGTERM stops gently."""

    @contextmanager
    def taking_hangups(self, is_live: bool) -> Iterator[None]:
        """SIGHUP reloads a live site, from before its models are loaded. It stops any other run gently."""
        with ExitStack() as stack:
            if hasattr(signal, "SIGHUP") and (is_live or signal.getsignal(signal.SIGHUP) != signal.SIG_IGN):
                flag = "should_reload" if is_live else "should_stop"
                earlier = signal.signal(signal.SIGHUP, lambda *_: setattr(self, flag, True))
                stack.callback(signal.signal, signal.SIGHUP, earlier)
            yield

    def __enter__(self) -> Self:
        console = Console(stderr=True)
        columns = BarColumn(), TaskProgressColumn(), TextColumn("{task.description}"), TimeRemainingColumn()
        self._bar = Progress(*columns, console=console, transient=True, auto_refresh=False)
        self._task = self._bar.add_task("")
        self._is_terminal = console.is_interactive
        self._first: tuple[float, int] | None = None
        self._next_show = 0.0
        self._cleanup = ExitStack()
        for number in (signal.SIGINT, signal.SIGTERM):
            self._cleanup.callback(signal.signal, number, signal.signal(number, self._stop))
        if self._is_terminal:
            self._cleanup.enter_context(self._bar)
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def _stop(self, *_: object) -> None:
        if self.should_stop:
            raise KeyboardInterrupt
        self.should_stop = True

    def reading(self, frames: int, total: int) -> None:
        now = time.monotonic()
        if now < self._next_show:
            return
        self._next_show = now + (_BAR_PERIOD_S if self._is_terminal else _LINE_PERIOD_S)
        started, first_frames = self._first = self._first or (now, frames)
        total = max(total, frames, 1)
        rate = f", {(frames - first_frames) / (now - started):,.0f} a second" if now > started else ""
        text = f"{frames:,} of {total:,} frames{rate}"
        if self._is_terminal:
            self._bar.update(self._task, completed=frames, total=total, description=text, refresh=True)
        else:
            print(f"{frames / total:4.0%}  {text}", file=sys.stderr)

    def watching(self, cameras: Mapping[str, CameraStatus]) -> None:
        now = time.monotonic()
        self._next_show = self._next_show or now + (0 if self._is_terminal else _LINE_PERIOD_S)
        if now < self._next_show:
            return
        self._next_show = now + (_LIVE_BAR_PERIOD_S if self._is_terminal else _LIVE_LINE_PERIOD_S)
        up = [status for status in cameras.values() if status.up]
        text = (
            f"{len(up)} of {counted(len(cameras), 'camera')} up, "
            f"{sum(status.fps for status in up):,.0f} frames a second, "
            f"lag {max((status.lag_s for status in up), default=0):.2f} s, "
            f"{sum(status.dropped for status in cameras.values()):,} dropped"
        )
        if overloaded := sum(status.overloaded for status in up):
            text += f", {overloaded} overloaded"
        if self._is_terminal:
            self._bar.columns = (TextColumn("{task.description}"),)
            self._bar.update(self._task, description=text, refresh=True)
        else:
            print(text, file=sys.stderr)

    def matching(self) -> None:
        if self._is_terminal:
            self._bar.stop()
        stopping = " (Ctrl-C again skips this)" if self.should_stop else ""
        print(f"Matching and writing the outputs{stopping}", file=sys.stderr)


def finish_run(result: Result) -> None:
    """Print the summary, and exit with 1 if the run was stopped or a file failed."""
    for fault in result.faults:
        print(f"Error: {fault.source}: {fault.message}", file=sys.stderr)
    for warning in result.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    if result.repeats:
        skipped = duration(sum(seconds for _, seconds in result.repeats))
        print(
            f"Skipped {skipped} of repeated footage in {counted(len(result.repeats), 'file')}; see run.json."
        )
    if result.interrupted:
        print("Stopped before the end. Repeat the command to carry on.")
    elif not result.changed:
        print("Nothing to do: this run is finished.")
    if result.frames and result.seconds:
        print(
            f"{counted(result.frames, 'frame')} from {counted(result.cameras, 'camera')} in "
            f"{duration(result.seconds)}, {result.frames / result.seconds:,.0f} a second"
        )
    print_identities(result)
    if result.interrupted or result.faults:
        raise typer.Exit(1)


def print_identities(result: Result) -> None:
    labels = ", ".join(f"{count:,} {label}" for label, count in result.identities.items())
    identities = counted(sum(result.identities.values()), "identity", "identities")
    details = f" ({labels}), {result.in_several_cameras:,} in several cameras" if labels else ""
    fragments = f"; {counted(result.fragments, 'fragment')} not counted" if result.fragments else ""
    print(identities + details + fragments)
    print(f"Report: {result.report}")
