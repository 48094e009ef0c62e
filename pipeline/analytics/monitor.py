"""Updates every zone and line, once a tick."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from pipeline.analytics.entry import Futures
from pipeline.analytics.line import LineCounter
from pipeline.analytics.outline import Outline
from pipeline.analytics.steps import StepRecorder
from pipeline.analytics.zone import ZoneCounter
from pipeline.core.settings import Line, Shape, Zone
from pipeline.core.types import TICK_S, Event, Forecasts, Place, Result, Sight
from pipeline.geometry.plane import GroundPlane

_LEAST_OBSERVED_S = 0.75  # two ticks; a forecast from less motion is too poor to warn on
_LONGEST_TICK_S = 10.0  # at the lowest frame rate; more is a gap in the recording


class ZoneMonitor:
    """Turns tracks and forecasts into events. Give it every result, in order."""

    def __init__(self, zones: Sequence[Zone] = (), lines: Sequence[Line] = ()) -> None:
        self._ground: GroundPlane | None = None  # as it lies in the first view
        self._size_px: tuple[int, int] | None = None
        self._recorder = StepRecorder()
        self._time_s = 0.0
        self._tick_s: float | None = None
        self._unseen_s: dict[ZoneCounter | LineCounter, float] = {}
        # Keyed by the repr of their settings, so that a shape that is edited starts afresh.
        self._zones: dict[str, ZoneCounter] = {}
        self._lines: dict[str, LineCounter] = {}
        self.places: tuple[Place, ...] = ()  # how things stand at each zone, then each line
        self.set_shapes(zones, lines)

    def set_shapes(self, zones: Sequence[Zone], lines: Sequence[Line]) -> None:
        """Replace the shapes. Those that stay as they were keep their counts."""
        self._zones = {repr(zone): self._zone_counter(zone) for zone in zones}
        self._lines = {repr(line): self._line_counter(line) for line in lines}
        self._unseen_s = {each: self._unseen_s.get(each, 0.0) for each in self._counters()}
        self._refresh_places()

    def update(self, result: Result) -> tuple[Event, ...]:
        """At a tick, its entries, exits, crossings and warnings."""
        self._time_s = result.frame.time_s
        if not self.places:
            return ()
        self._recorder.add(result)
        if not result.is_tick:
            return ()
        self._follow_ground(result)
        sight = result.sight
        can_see = result.frame.signal and not (sight.blind or sight.camera_moves)
        tick_s = self._tick_length_s(sight)
        in_metres, in_pixels = self._recorder.take(self._time_s, self._ground)
        events = []
        for counter in self._counters():
            is_in_sight = can_see and counter.outline.is_in_sight(sight.unseen)
            if not is_in_sight:
                self._unseen_s[counter] += tick_s
            steps = in_metres if counter.outline.is_on_ground else in_pixels
            events += counter.update(self._time_s, steps, is_in_sight)
        events += self._warnings(result.forecasts)
        self._refresh_places()
        return tuple(sorted(events, key=attrgetter("time_s")))

    def finish(self) -> tuple[Event, ...]:
        """At the end of a recording: the events since its last tick, and those still unsettled."""
        in_metres, in_pixels = self._recorder.take(self._time_s, self._ground)
        events = []
        for counter in self._counters():
            steps = in_metres if counter.outline.is_on_ground else in_pixels
            events += counter.finish(self._time_s, steps)
        self._refresh_places()
        return tuple(sorted(events, key=attrgetter("time_s")))

    def totals(self) -> dict[str, list[dict[str, Any]]]:
        """The `zones` and `lines` of `summary.json`."""

        def entry(counter: ZoneCounter | LineCounter) -> dict[str, Any]:
            return counter.totals() | {"unseen_s": round(self._unseen_s[counter], 1)}

        return {
            "zones": [entry(zone) for zone in self._zones.values()],
            "lines": [entry(line) for line in self._lines.values()],
        }

    def _tick_length_s(self, sight: Sight) -> float:
        """The ticks that were in doubt before a freeze count with its first one."""
        if sight.may_be_frozen:
            return 0
        length_s = TICK_S if self._tick_s is None else self._time_s - self._tick_s
        self._tick_s = self._time_s
        return length_s if length_s <= _LONGEST_TICK_S else TICK_S

    def _follow_ground(self, result: Result) -> None:
        """Shapes move onto the ground when it becomes known, and off it if it is disbelieved."""
        ground = result.ground
        size_px = ground.size_px if ground else None
        if result.frame.image.size:
            size_px = result.frame.size_px
        is_same = bool(ground) == bool(self._ground) and size_px == self._size_px
        if is_same or result.sight.camera_moves:
            return
        if ground and result.sight.to_first_view is not None:
            ground = ground.after_drift(np.linalg.inv(result.sight.to_first_view))
        self._ground = ground
        self._size_px = size_px
        for counter in self._counters():
            counter.lay(self._outline(counter.outline.shape))

    def _warnings(self, forecasts: Forecasts) -> list[Event]:
        zones = [
            zone
            for zone in self._zones.values()
            if zone.warn_probability and zone.outline.is_on_ground
        ]
        if not zones:
            return []
        observed = forecasts.observed_s > _LEAST_OBSERVED_S
        if not observed.any():
            return []
        if not observed.all():
            forecasts = forecasts.take(observed)
        futures = Futures(forecasts)
        events = []
        for zone in zones:
            probability, expected_s = futures.entry(zone.polygon)
            events += zone.warn(forecasts.ids, probability, expected_s)
        return events

    def _zone_counter(self, zone: Zone) -> ZoneCounter:
        warn_probability = zone.warn_probability if zone.warn else None
        return self._zones.get(repr(zone)) or ZoneCounter(self._outline(zone), warn_probability)

    def _line_counter(self, line: Line) -> LineCounter:
        return self._lines.get(repr(line)) or LineCounter(self._outline(line))

    def _outline(self, shape: Shape) -> Outline:
        return Outline.of(shape, self._ground, self._size_px)

    def _counters(self) -> list[ZoneCounter | LineCounter]:
        return [*self._zones.values(), *self._lines.values()]

    def _refresh_places(self) -> None:
        self.places = tuple(counter.place() for counter in self._counters())
