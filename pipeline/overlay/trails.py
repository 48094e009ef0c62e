"""Where each person has just been."""

from collections import deque

import numpy as np

from pipeline.core.types import Tracks
from pipeline.geometry.motion import carried
from pipeline.overlay import drawing

_POINTS = 8
_INTERVAL_S = 0.3  # between points, so that a trail's length does not depend on the frame rate
_BRIGHTNESS = 0.7  # darker than the forecast's path


class Trails:
    """Call `update` for every frame, drawn or not."""

    def __init__(self) -> None:
        self._points_px: dict[int, deque[list[float]]] = {}
        self._updated_s = -np.inf
        self._to_first_view: np.ndarray | None = None

    def follow_camera(self, to_first_view: np.ndarray | None) -> None:
        """Keep the trails on the floor when the picture shifts."""
        if to_first_view is self._to_first_view:
            return
        before, after = (
            np.eye(3) if each is None else each for each in (self._to_first_view, to_first_view)
        )
        self._to_first_view = to_first_view
        motion = np.linalg.inv(after) @ before
        for trail_px in self._points_px.values():
            trail_px.extend(carried(np.array(trail_px), motion).tolist())  # pushes the old ones out

    def update(self, time_s: float, tracks: Tracks) -> None:
        """Add a point to each trail if one is due, and forget the people who have gone."""
        if abs(time_s - self._updated_s) < _INTERVAL_S:
            return
        self._updated_s = time_s
        earlier_px = self._points_px
        self._points_px = {}
        for person, foot_px in zip(tracks.ids.tolist(), tracks.foot_px.tolist(), strict=True):
            trail_px = earlier_px.get(person) or deque([foot_px] * _POINTS, _POINTS)
            trail_px.append(foot_px)
            self._points_px[person] = trail_px

    def draw(self, image: np.ndarray, tracks: Tracks) -> None:
        """Draw each trail up to the person's feet."""
        ids = tracks.ids.tolist()
        if not ids:
            return
        trails_px = []
        for person, foot_px in zip(ids, tracks.foot_px.tolist(), strict=True):
            earlier_px = self._points_px.get(person, [foot_px] * _POINTS)
            trails_px.append([*earlier_px, foot_px])
        for person, trail in zip(ids, drawing.fixed_point(np.array(trails_px)), strict=True):
            drawing.stroke(image, [trail], drawing.colour_of(person, _BRIGHTNESS))
