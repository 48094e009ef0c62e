"""Tracks that were made earlier, in the place of a tracker."""

from collections.abc import Callable

import numpy as np

from pipeline.core.types import Tracks


class StoredTracker:
    """Gives `tracks_at(time_s)`, whatever is detected."""

    def __init__(self, tracks_at: Callable[[float], Tracks]) -> None:
        self._tracks_at = tracks_at
        self.every_box_px = np.empty((0, 4))

    def reset(self) -> None:
        """There is nothing to forget."""

    def update(self, time_s: float, *_: object) -> Tracks:
        """Takes the arguments of `Tracker.update`."""
        tracks = self._tracks_at(time_s)
        self.every_box_px = tracks.xyxy_px
        return tracks
