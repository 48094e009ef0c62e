"""Everyone's step from one tick to the next, so that nothing between two ticks is missed."""

from dataclasses import dataclass

import numpy as np

from pipeline.core.columns import Columns, find_rows
from pipeline.core.types import MEAN_HEIGHT_M, Result
from pipeline.geometry.motion import carried
from pipeline.geometry.plane import GroundPlane

GONE_S = 3.0  # as long as the tracker remembers someone by default


@dataclass(frozen=True)
class Steps(Columns):
    """A row for each person seen since the last tick. Places are in metres or in pixels."""

    ids: np.ndarray
    start: np.ndarray  # [N, 2]: where they were last seen before, or first seen since
    end: np.ndarray  # [N, 2]
    start_s: np.ndarray
    end_s: np.ndarray  # before the tick, for someone who has just been lost
    units_per_m: np.ndarray  # 1 for metres. For pixels it goes by the person's stature


@dataclass(frozen=True)
class _Sightings(Columns):
    ids: np.ndarray
    time_s: np.ndarray
    xy_m: np.ndarray
    foot_px: np.ndarray  # in the first view
    stature_px: np.ndarray

    @classmethod
    def of(cls, result: Result) -> "_Sightings":
        tracks = result.tracks
        count = len(tracks)
        time_s = np.full(count, result.frame.time_s)
        if len(tracks.foot_px) != count:  # stored trajectories have no pixels
            return cls(tracks.ids, time_s, tracks.xy_m, np.full((count, 2), np.nan), np.ones(count))
        motion = result.sight.to_first_view
        foot_px = tracks.foot_px if motion is None else carried(tracks.foot_px, motion)
        return cls(tracks.ids, time_s, tracks.xy_m, foot_px, tracks.stature_px)

    def first_of_each(self) -> "_Sightings":
        """In order of id."""
        return self.take(np.unique(self.ids, return_index=True)[1])


class StepRecorder:
    """Give it every frame, and take the steps at each tick."""

    def __init__(self) -> None:
        self._since_tick: list[_Sightings] = []
        self._last = self._nobody = _Sightings(
            np.empty(0, np.int64), np.empty(0), np.empty((0, 2)), np.empty((0, 2)), np.empty(0)
        )

    def add(self, result: Result) -> None:
        """Pixels mean nothing while the camera is off its view."""
        if len(result.tracks) and not result.sight.camera_moves:
            self._since_tick.append(_Sightings.of(result))

    def take(self, time_s: float, ground: GroundPlane | None) -> tuple[Steps, Steps]:
        """The steps since the last call: in metres, and in the pixels of `ground`'s view."""
        seen = _Sightings.join([self._nobody, *self._since_tick])
        self._since_tick = []
        ends = seen.take(slice(None, None, -1)).first_of_each()
        goes_on = find_rows(self._last.ids, ends.ids) >= 0
        starts = _Sightings.join([self._last.take(goes_on), seen]).first_of_each()
        may_return = ~goes_on & (time_s - self._last.time_s <= GONE_S)
        self._last = _Sightings.join([ends, self._last.take(may_return)])

        def steps(start: np.ndarray, end: np.ndarray, units_per_m: np.ndarray) -> Steps:
            start = np.where(np.isnan(start), end, start)
            every = Steps(ends.ids, start, end, starts.time_s, ends.time_s, units_per_m)
            return every.take(np.isfinite(end[:, 0]))

        start_m = starts.xy_m
        if ground and np.isnan(start_m).any():  # it has only just become known
            start_m = np.where(np.isnan(start_m), ground.to_metres(starts.foot_px), start_m)
        in_metres = steps(start_m, ends.xy_m, np.ones(len(ends)))
        return in_metres, steps(starts.foot_px, ends.foot_px, ends.stature_px / MEAN_HEIGHT_M)
