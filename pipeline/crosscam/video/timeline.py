"""Laying one camera's files out in time."""

from datetime import datetime, tzinfo
from itertools import pairwise
from pathlib import Path

from crosscam.core.errors import InputError
from crosscam.video.names import start_in_path
from crosscam.video.recording import GAP_S, Recording, Segment

ROUNDING_S = 1.0
"""File names are cut to the second, so an overlap up to this long repeats nothing."""


def lay_out(camera: str, files: list[Segment], start: datetime | None, timezone: tzinfo | None) -> Recording:
    """Place `files`, which each start at zero, by their paths and the configured `start` of the first."""
    stamps = [None if start and len(files) == 1 else start_in_path(file.path) for file in files]
    dated = [(file, stamp) for file, stamp in zip(files, stamps, strict=True) if stamp]
    if 0 < len(dated) < len(files):
        raise mixed_dates_error([file.path for file, stamp in zip(files, stamps, strict=True) if not stamp])
    segments = _in_time_order(dated, timezone) if dated else _end_to_end(files, 0)
    if start:
        readings = _readings(start, timezone)
        if len(readings) != 1:
            raise InputError(
                f"The start of camera {camera}: {_clock_change(start, readings)}. Add its UTC offset."
            )
        shift_s = readings[0] - segments[0].start_s
        segments = [segment.moved(segment.start_s + shift_s) for segment in segments]
    return Recording(camera, bool(start or dated), tuple(segments), bool(dated) and not start)


def moved_to_follow(segment: Segment, end_s: float) -> Segment:
    """If it starts before `end_s` only by the rounding of its name."""
    return segment.moved(end_s) if 0 < end_s - segment.start_s <= ROUNDING_S else segment


def mixed_dates_error(undated: list[Path]) -> InputError:
    listed = ", ".join(map(str, undated[:10])) + (f" and {len(undated) - 10} more" if undated[10:] else "")
    return InputError(
        f"Some recordings are dated, but not {listed}. Put each one's start in its name, "
        "as in gate_20230131_120000.mp4, or give its camera's start in the config."
    )


def _in_time_order(dated: list[tuple[Segment, datetime]], timezone: tzinfo | None) -> list[Segment]:
    # Parts in a folder that is named by its time share one timestamp, and follow each other.
    runs: dict[Path, tuple[datetime, list[Segment]]] = {}
    for file, stamp in dated:
        inherited = start_in_path(Path(file.path.name)) is None and start_in_path(file.path.parent) == stamp
        runs.setdefault(file.path.parent if inherited else file.path, (stamp, []))[1].append(file)
    placed = sorted(_place(list(runs.values()), timezone), key=lambda each: (each.start_s, -each.end_s))
    segments, end_s = placed[:1], placed[0].end_s
    for earlier, segment in pairwise(placed):
        if segment.start_s != earlier.start_s:
            segment = moved_to_follow(segment, end_s)
        segments.append(segment)
        end_s = max(end_s, segment.end_s)
    return segments


def _place(runs: list[tuple[datetime, list[Segment]]], timezone: tzinfo | None) -> list[Segment]:
    """A time in the hour that autumn repeats is read in the way that joins its files to others."""
    placed: list[Segment] = []
    while runs:
        unsettled = []
        for stamp, files in runs:
            choices = [_end_to_end(files, start_s) for start_s in _readings(stamp, timezone)]
            if len(choices) > 1:
                choices = [choice for choice in choices if _fits(choice[0].start_s, choice[-1].end_s, placed)]
            if len(choices) == 1:
                placed += choices[0]
            else:
                unsettled.append((stamp, files))
        if len(unsettled) == len(runs):
            stamp, files = unsettled[0]
            raise InputError(
                f"{files[0].path}: {_clock_change(stamp, _readings(stamp, timezone))}. Add the UTC offset to "
                "the name, as in 20231029T023000+0100, or set `timezone` in the config to the fixed offset "
                "that the recorder keeps, such as Etc/GMT-1."
            )
        runs = unsettled
    return placed


def _fits(start_s: float, end_s: float, placed: list[Segment]) -> bool:
    joins = any(min(abs(other.end_s - start_s), abs(end_s - other.start_s)) <= GAP_S for other in placed)
    return joins and all(min(end_s, other.end_s) - max(start_s, other.start_s) <= GAP_S for other in placed)


def _readings(stamp: datetime, timezone: tzinfo | None) -> list[float]:
    """The Unix times at which the site's clocks showed `stamp`: none or two where they changed."""
    if stamp.tzinfo:
        return [stamp.timestamp()]
    times_s = sorted({stamp.replace(tzinfo=timezone, fold=fold).timestamp() for fold in (0, 1)})
    return [t for t in times_s if datetime.fromtimestamp(t, timezone).replace(tzinfo=None) == stamp]


def _clock_change(stamp: datetime, readings: list[float]) -> str:
    return (
        f"{stamp} {'came twice' if readings else 'was skipped'} in the site's timezone, as the clocks changed"
    )


def _end_to_end(files: list[Segment], start_s: float) -> list[Segment]:
    segments: list[Segment] = []
    for file in files:
        segments.append(file.moved(segments[-1].end_s if segments else start_s))
    return segments
