"""Samples of tracks, by which a ground plane is estimated or checked."""

import math
from dataclasses import dataclass

import numpy as np

from pipeline.core.columns import Columns
from pipeline.core.types import ImageTracks
from pipeline.geometry.motion import carried
from pipeline.geometry.plane import GroundPlane

_SURE_SCORE = 0.5  # weaker boxes are too loose to measure the ground by
_INTERVAL_S = 0.18  # five samples a second, with room for uneven frame times
_LONGEST_CREDIT_S = 1.0  # a longer gap was not spent watching people
_BORDER_PER_STATURE = 0.02  # a box this near the picture's edge may be cut off by it
_MOVE_S = 1.0  # speeds are measured over about this long, so that jitter matters little


@dataclass(frozen=True)
class Moves(Columns):
    """Where people were, and where they were about `_MOVE_S` later."""

    ids: np.ndarray
    start_px: np.ndarray
    end_px: np.ndarray
    duration_s: np.ndarray
    stature_px: np.ndarray

    def speed_mps(self, plane: GroundPlane) -> np.ndarray:
        """[N], or NaN off the plane."""
        move_m = plane.to_metres(self.end_px) - plane.to_metres(self.start_px)
        return np.hypot(*move_m.T) / self.duration_s


@dataclass(frozen=True)
class Samples(Columns):
    """One row for each person at each sampled moment."""

    time_s: np.ndarray
    ids: np.ndarray
    xyxy_px: np.ndarray
    foot_px: np.ndarray
    stature_px: np.ndarray
    whole: np.ndarray  # whether the box is clear of the picture's edges

    def moves(self) -> Moves:
        """One from each sample whose person was seen again."""
        samples = self.take(np.lexsort((self.time_s, self.ids)))
        # Tracks are laid end to end on one clock, far apart, so that one search serves them all.
        track_numbers = np.unique(samples.ids, return_inverse=True)[1]
        clock_s = samples.time_s + track_numbers * (np.ptp(samples.time_s) + 10 * _MOVE_S)
        later = np.minimum(clock_s.searchsorted(clock_s + 0.9 * _MOVE_S), len(samples) - 1)
        duration_s = clock_s[later] - clock_s
        foot_px = samples.foot_px
        moves = Moves(samples.ids, foot_px, foot_px[later], duration_s, samples.stature_px)
        return moves.take((duration_s > 0.8 * _MOVE_S) & (duration_s < 2 * _MOVE_S))


class Sampler:
    """Collects samples in a picture of `size_px`, if that is known."""

    def __init__(self, size_px: tuple[int, int] | None) -> None:
        self._far_corner_px = np.array(size_px or (math.inf, math.inf))
        self._samples: list[Samples] = []
        self.watched_s = 0.0  # for how long people have been in view

    def add(
        self,
        time_s: float,
        tracks: ImageTracks,
        to_first_view: np.ndarray | None = None,
        first_id: int = 0,
    ) -> None:
        """Offer one frame's tracks. They are kept in the first view, with ids from `first_id`."""
        since_s = time_s - self._samples[-1].time_s[0] if self._samples else _LONGEST_CREDIT_S
        if 0 <= since_s < _INTERVAL_S:
            return
        sure = tracks.take(tracks.scores > _SURE_SCORE)
        if not len(sure):
            return
        border_px = _BORDER_PER_STATURE * sure.stature_px[:, None]
        starts_inside = sure.xyxy_px[:, :2] > border_px
        ends_inside = sure.xyxy_px[:, 2:] < self._far_corner_px - border_px
        foot_px = sure.foot_px if to_first_view is None else carried(sure.foot_px, to_first_view)
        sample = Samples(
            time_s=np.full(len(sure), time_s),
            ids=sure.ids + first_id,
            xyxy_px=sure.xyxy_px + np.tile(foot_px - sure.foot_px, 2),
            foot_px=foot_px,
            stature_px=sure.stature_px,
            whole=(starts_inside & ends_inside).all(1),
        )
        self._samples.append(sample)
        self.watched_s += min(abs(since_s), _LONGEST_CREDIT_S)

    def samples(self) -> Samples | None:
        """None if nobody was seen."""
        return Samples.join(self._samples) if self._samples else None
