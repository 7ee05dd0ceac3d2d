"""The online session: track updates and clock ticks in; a store, identities and events out."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from crosscam.config import SiteConfig
from crosscam.errors import CrosscamError
from crosscam.live.events import Event, EventSink
from crosscam.live.housekeeping import Housekeeper
from crosscam.live.journal import Journal
from crosscam.live.naming import Namer, OpenTrack
from crosscam.live.sinks import Outlet
from crosscam.matching import Tracklet
from crosscam.outputs.days import EARLIEST_DATE_S, Days
from crosscam.store import Store
from crosscam.store.ledger import Ledger, TrackKey
from crosscam.updates import TrackUpdate

ABANDONED_S = 30.0
"""A tick ends the tracks of which nothing was heard for this long."""
LATEST_NAMING_S = 2.3
"""A tick offers the matcher a nameless track of this age, rather than wait for its next update."""
_SAVING_PERIOD_S = 60.0
_DAY_S = 86_400


class Session:
    """Gives tracks their identities as they come. Every event is in the store before it is published.

    `feed` is `record` and then `match`. Those two may each have a thread, so that learning delays no commit.
    """

    def __init__(self, store: Store, site: SiteConfig, by_day: bool, is_temporary: bool) -> None:
        self.store = store
        self.outlets: list[Outlet] = []
        self._ledger, self._knowledge = Ledger(store.db), site.knowledge()
        self.now_s = self._ledger.latest_time_s()
        """The site's clock: the latest time heard of, in this run or an earlier one."""
        self.has_failed = False
        self._lock = threading.RLock()
        self._cameras = set(store.note("cameras"))
        self._open: dict[TrackKey, OpenTrack] = {}
        self._identities: dict[TrackKey, int] = {}
        self._saved_at = time.monotonic()
        self._namer = Namer(store, self._knowledge, self.now_s)

        days = Days.of(store)
        self._by_day, self._is_dated = by_day, bool(store.note("dated"))
        self._journal = None if is_temporary else Journal(store.folder, days if by_day else None)
        # Nobody will read a temporary store, so it keeps only the days that matching needs.
        retention_days = math.ceil(site.horizon_s / _DAY_S) if is_temporary else site.retention_days
        self._housekeeper = Housekeeper(days, self.writing, retention_days, filing=not is_temporary)

    @contextmanager
    def running(self, sinks: Iterable[EventSink]) -> Iterator[None]:
        """Take up what an earlier run left. Leaving the block ends every track and closes the sinks."""
        with ExitStack() as stack:
            for sink in sinks:
                self.outlets.append(Outlet(sink))
                stack.callback(self.outlets[-1].close)
            stack.callback(self._housekeeper.wait)
            stack.callback(self.finish)
            self._recover()
            yield

    def feed(self, updates: Iterable[TrackUpdate] = (), now_s: float | None = None) -> list[Event]:
        """Store and match some updates. `now_s` is a tick: the time on the site's clock."""
        return self.record(updates, now_s) + self.match()

    def feed_tracklet(self, tracklet: Tracklet, source: str) -> list[Event]:
        """Store and match a whole tracklet that was made elsewhere. The last event is its end."""
        key = tracklet.camera, tracklet.track

        def keep(store: Store) -> None:
            self.add_cameras([tracklet.camera])
            store.observations.add_tracklet(tracklet, source, None)
            self._ledger.begin(key)

        offset_s = self._knowledge.camera(tracklet.camera).clock_offset_s
        start_s = round(tracklet.start_s + offset_s, 3)
        started = Event("track_started", camera=key[0], track=key[1], label=tracklet.label, start_s=start_s)
        events = self.record((), tracklet.end_s + offset_s, [started], keep) + self.match()
        return events + self._match_track(key, tracklet, ended=True)

    def identity(self, camera: str, track: int) -> int | None:
        """The identity of an open track, or None until it has one."""
        return self._identities.get((camera, track))

    def last_tracks(self) -> dict[str, int]:
        """The highest track number that each camera has used."""
        with self._lock:
            return self._ledger.last_track_numbers()

    def events_after(self, position: int | None) -> tuple[int, list[Event]]:
        """For a reader that must miss nothing; see `Ledger.events_after`."""
        with self._lock:
            return self._ledger.events_after(position)

    @contextmanager
    def writing(self) -> Iterator[Store]:
        """The store, for one transaction, from any thread."""
        with self._lock, self.store.transaction():
            yield self.store

    def record(
        self,
        updates: Iterable[TrackUpdate],
        now_s: float | None = None,
        news: Sequence[Event] = (),
        also: Callable[[Store], None] | None = None,
    ) -> list[Event]:
        """Store some updates. `news` is announced with them, and `also` writes in the same transaction."""
        updates = list(updates)
        with self._announcing() as events:
            times_s = (self._site_time_s(each) for each in updates if len(each.path))
            self._set_clock(max([self.now_s, -math.inf if now_s is None else now_s, *times_s]))
            self.add_cameras({update.camera for update in updates})
            events += news
            for update in updates:
                events += self._store_update(update)
            if also:
                also(self.store)
            if now_s is not None:
                self._tick()
        if self._by_day and self._is_dated:
            self._housekeeper.tick(self.now_s)
        return events

    def match(self) -> list[Event]:
        """Show the matcher each track that has changed. However many updates that took, it is one step."""
        with self._lock:
            due = [key for key, track in self._open.items() if track.changed]
            expired, self._housekeeper.expired_identities = self._housekeeper.expired_identities, []
        if expired:
            self._namer.matcher.forget(expired)
        events = []
        for key in due:
            with self._lock:
                track = self._open[key]
                track.changed, tracklet, ended = False, track.tracklet(), track.ended
            events += self._match_track(key, tracklet, ended)
        if time.monotonic() - self._saved_at > _SAVING_PERIOD_S:
            self._save_learned()
        return events

    def finish(self) -> list[Event]:
        """End every open track."""
        if self.has_failed:
            return []
        with self._lock:
            for track in self._open.values():
                track.ended = track.changed = True
        events = self.match()
        self._save_learned()
        return events

    def add_cameras(self, cameras: Iterable[str]) -> None:
        """Name cameras that belong in the outputs even if they never see anything."""
        with self._lock:
            if not self._cameras.issuperset(cameras := set(cameras)):
                self._cameras |= cameras
                self.store.set_notes(cameras=sorted(self._cameras))

    def _store_update(self, update: TrackUpdate) -> list[Event]:
        key = update.camera, int(update.track)
        is_first = key not in self._open and self._ledger.facts(key) is None
        if not self.store.observations.add(update):
            return []
        self._ledger.extend(key)
        if is_first:
            self._open[key] = OpenTrack.empty(update, self.now_s)
            self._ledger.begin(key)
        if key in self._open:
            self._open[key].add(update, self.now_s)
        if is_first and (facts := self._ledger.facts(key)):
            return [Event("track_started", **facts._replace(end_s=None)._asdict())]
        return []

    def _tick(self) -> None:
        for key, track in self._open.items():
            if self.now_s - track.heard_s > ABANDONED_S:
                track.ended = track.changed = True
            elif key not in self._identities and not track.is_overdue and len(track.total.path):
                track.is_overdue = self.now_s - self._site_time_s(track.total, 0) >= LATEST_NAMING_S
                track.changed |= track.is_overdue

    def _match_track(self, key: TrackKey, tracklet: Tracklet | None, ended: bool) -> list[Event]:
        with self._guarded():
            verdict = self._namer.matcher.observe(tracklet, ended, self.now_s) if tracklet else (None, [])
        named, merges = verdict
        if not (named or merges or ended):
            return []
        with self._announcing() as events:
            events += self._namer.write(key, verdict, ended)
            for merge in merges:
                moved = [track for track, held in self._identities.items() if held == merge.absorbed]
                self._identities.update(dict.fromkeys(moved, merge.kept))
            if named:
                self._identities[key] = named.identity
            if ended:
                self._open.pop(key, None)
                self._identities.pop(key, None)
        return events

    def _recover(self) -> None:
        """Announce what a killed run had stored, and end the tracks that it left open."""
        if self._journal:
            self._publish(self._journal.catch_up(self._ledger))
        keys = self._ledger.unsettled()
        nameless = [key for key in keys if (facts := self._ledger.facts(key)) and not facts.identity]
        tracklets = {(each.camera, each.track): each for each in self.store.observations.tracklets(nameless)}
        for key in keys:
            self._match_track(key, tracklets.get(key), ended=True)

    def _save_learned(self) -> None:
        self._saved_at = time.monotonic()
        with self.writing():
            self._namer.save_learned()

    def _site_time_s(self, update: TrackUpdate, row: int = -1) -> float:
        return float(update.path["time_s"][row]) + self._knowledge.camera(update.camera).clock_offset_s

    def _set_clock(self, now_s: float) -> None:
        if not self._is_dated and self.now_s == -math.inf and now_s > EARLIEST_DATE_S:
            self._is_dated = True
            self.store.set_notes(dated=True)
        self.now_s = now_s

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """After a failure, the state in memory may be ahead of the store, so every later call is refused."""
        if self.has_failed:
            raise CrosscamError(f"The session on {self.store.folder} has failed. Open it again to carry on.")
        try:
            yield
        except BaseException:
            self.has_failed = True
            raise

    @contextmanager
    def _announcing(self) -> Iterator[list[Event]]:
        """A transaction. The events put in the list are committed with it, and only then published."""
        events: list[Event] = []
        with self._lock, self._guarded():
            with self.store.transaction():
                yield events
                time_s = round(self.now_s, 3) if self.now_s > -math.inf else 0.0
                events[:] = [replace(event, time_s=time_s) for event in events]
                for event in events:
                    self._ledger.add_event(event)
            self._publish(events)

    def _publish(self, events: list[Event]) -> None:
        if self._journal:
            self._journal.append(events, self.now_s)
        for outlet in self.outlets:
            for event in events:
                outlet.offer(event)
