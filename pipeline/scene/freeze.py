"""Tells a frozen picture from a scene in which nothing moves.

Both repeat one picture. A freeze is known by how it began: people stopped dead in mid-stride, or
the sensor's noise did.
"""

import math
import statistics
from collections import deque

import cv2
import numpy as np

from pipeline.geometry import boxes

_GRID = (16, 12)  # tiles across and down
_SAMPLES_PER_TILE = 8  # each way
_MARGIN_TILES = 1  # left out at the top and the bottom, where a recorder's clock may tick on

# In grey levels, between two frames, and as shares of the samples.
_NOISE_LEVELS = 1
_MOVE_LEVELS = 12
_STILL_SHARE = 0.003  # a codec goes on polishing a frozen picture
_JUMP_SHARE = 0.1

_WAIT_S = 1.5
_EMPTY_WAIT_S = 4.0  # with nobody walking; two of a camera's usual intervals between key frames
_WAIT_INTERVALS = 2.5  # between new pictures, for a slow camera whose frames are repeated
_CHANGES_KEPT = 8
# By the number of people who were walking: the share of the empty tiles that must have had noise.
_LEAST_NOISE = (0.6, 0.08, 0.0)
_PERSON_MARGIN = 2.0  # takes in their shadow, and the codec's trail
_QUIET_MEMORY_S = 600.0  # for this long after a still spell, the end of noise proves nothing


class FreezeWatch:
    """For one camera. `since_s` is when its picture was last new."""

    def __init__(self) -> None:
        self.since_s = 0.0
        self.is_suspect = False  # it stopped as a freeze does, and it is too soon to be sure
        self.is_frozen = False
        self.has_jumped = False  # much of the picture differs from the last one
        self._samples: np.ndarray | None = None
        self._changes: deque[tuple[float, np.ndarray]] = deque(maxlen=_CHANGES_KEPT)
        self._is_still = False
        self._quiet_s = -math.inf
        self._flickered_s = -math.inf
        self._people = self._walkers = self._stopped_walkers = np.empty((0, 4))  # in tiles

    def note_people(
        self, people_px: np.ndarray, walkers_px: np.ndarray, size_px: tuple[int, int]
    ) -> None:
        """The boxes [N, 4] of everyone in the last frame, and of those who were walking."""
        tiles_per_px = np.tile(np.divide(_GRID, size_px), 2)
        self._people = people_px * tiles_per_px
        self._walkers = walkers_px * tiles_per_px

    def update(self, image: np.ndarray, time_s: float) -> None:
        """Judge a frame."""
        size = [_SAMPLES_PER_TILE * side for side in _GRID]
        samples = cv2.cvtColor(cv2.resize(image, size), cv2.COLOR_BGR2GRAY)
        margin = _MARGIN_TILES * _SAMPLES_PER_TILE
        before = samples if self._samples is None else self._samples
        difference = cv2.absdiff(samples, before)[margin:-margin]
        self._samples = samples
        moved = np.count_nonzero(difference > _MOVE_LEVELS)
        flickers = np.count_nonzero(difference > _NOISE_LEVELS) > _STILL_SHARE * difference.size
        self.has_jumped = bool(moved > _JUMP_SHARE * difference.size)

        # A frozen picture that is encoded again flickers at each key frame.
        is_key_frame = self.is_frozen and time_s - self._flickered_s > _WAIT_S / 2
        if flickers:
            self._flickered_s = time_s
        if moved or (flickers and not is_key_frame):
            self._changes.append((time_s, difference))
            self.since_s = time_s
            self._is_still = self.is_suspect = self.is_frozen = False
        elif not self.is_frozen:
            self._judge_stillness(time_s)

    def _judge_stillness(self, time_s: float) -> None:
        if len(self._changes) < _CHANGES_KEPT:
            return
        if not self._is_still:
            self._is_still = True
            self._stopped_walkers = self._walkers
            self.is_suspect = self._stopped_dead(time_s)
        intervals_s = np.diff([changed_s for changed_s, _ in self._changes]).tolist()
        least_wait_s = _WAIT_S if len(self._stopped_walkers) else _EMPTY_WAIT_S
        if time_s - self.since_s < max(
            least_wait_s, _WAIT_INTERVALS * statistics.median(intervals_s)
        ):
            return
        self.is_frozen = self.is_suspect
        self.is_suspect = False
        if not self.is_frozen:
            self._quiet_s = time_s

    def _stopped_dead(self, time_s: float) -> bool:
        rows = boxes.centres(self._walkers)[:, 1]
        # Someone near the top or the bottom may be walking on, unwatched.
        is_watched = (rows > 2 * _MARGIN_TILES) & (rows < _GRID[1] - 2 * _MARGIN_TILES)
        walkers = min(int(is_watched.sum()), len(_LEAST_NOISE) - 1)
        if not walkers and time_s - self._quiet_s < _QUIET_MEMORY_S:
            return False
        return self._noise_share() >= _LEAST_NOISE[walkers]

    def _noise_share(self) -> float:
        """Of the tiles without people, in the quieter of the last new pictures."""
        is_empty = np.ones(_GRID[::-1], bool)
        for left, top, right, bottom in boxes.grown(self._people, _PERSON_MARGIN).clip(0).tolist():
            is_empty[int(top) : math.ceil(bottom), int(left) : math.ceil(right)] = False
        is_empty = is_empty[_MARGIN_TILES:-_MARGIN_TILES]
        differences = np.array([difference for _, difference in self._changes])
        by_tile = differences.reshape(
            _CHANGES_KEPT, -1, _SAMPLES_PER_TILE, _GRID[0], _SAMPLES_PER_TILE
        )
        is_noisy = by_tile.max((2, 4)) > _NOISE_LEVELS
        return float(np.median((is_noisy & is_empty).sum((1, 2))) / max(is_empty.sum(), 1))
