"""How times and counts are shown to people, alike in the terminal and the report."""

from datetime import datetime
from zoneinfo import ZoneInfo

_LAST_DATE_S = 2e11  # A mistyped clock offset can push a time past the last year that Python shows.


def duration(seconds: float) -> str:
    if round(seconds, 1) < 10:
        return f"{seconds:.1f} s"
    minutes, whole = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min {whole} s" if minutes else f"{whole} s"


def moment(time_s: float, dated: bool, timezone: str | None) -> str:
    """A date and time in the site's zone or, where recordings have no date, the time since their start."""
    if dated and 0 < time_s < _LAST_DATE_S:
        return f"{datetime.fromtimestamp(time_s, ZoneInfo(timezone) if timezone else None):%Y-%m-%d %H:%M:%S}"
    minutes, seconds = divmod(abs(int(time_s)), 60)
    hours, minutes = divmod(minutes, 60)
    return "-" * (time_s <= -1) + (f"{hours}:{minutes:02}" if hours else str(minutes)) + f":{seconds:02}"


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
