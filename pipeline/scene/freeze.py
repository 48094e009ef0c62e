"""Tells a frozen picture from a scene in which nothing moves.

Both repeat one picture. A freeze is known by how it began: people who were moving all stopped
dead, or the sensor's noise did.
"""

import math
from collections import deque

import cv2
import numpy as np

from pipeline.geometry import boxes

_GRID = (16, 12)  # tiles across and down
_SAMPLES_PER_TILE = 8  # each way
_SAMPLES_SIZE = (_SAMPLES_PER_TILE * _GRID[0], _SAMPLES_PER_TILE * _GRID[1])
# The top and the bottom row of tiles are left out, since a recorder's clock may tick on there.
_WATCHED_TILES = slice(1, -1)
_WATCHED_SAMPLES = slice(_SAMPLES_PER_TILE, -_SAMPLES_PER_TILE)

# In grey levels, between two frames.
_NOISE_LEVELS = 1
_MOVE_LEVELS = 12
_SMOOTH_MOVE_LEVELS = 8  # in a picture that is averaged down, where a key frame changes up to 3
_STILL_SHARE = 0.003  # of the samples; a codec goes on polishing a frozen picture
# A jump moves this many times the usual share of the samples, and this share more.
_JUMP_FACTOR = 1.7
_JUMP_SHARE = 0.06

_WAIT_S = 1.5
_EMPTY_WAIT_S = 4.0  # with nobody moving; two of a camera's usual intervals between key frames
_WAIT_INTERVALS = 2.5  # between new pictures, for a slow camera whose frames are repeated
_CHANGES_KEPT = 8
_LEAST_MOVING_CHANGES = 6  # of those, in which someone's tiles must have moved
# By the number of people who were moving: the share of the empty tiles that must have had noise.
_LEAST_NOISE = (0.6, 0.08, 0.0)
_PERSON_MARGIN = 2.0  # takes in their shadow, and the codec's trail
_QUIET_MEMORY_S = 600.0  # for this long after a still spell, the end of noise proves nothing


class FreezeWatch:
    """For one camera. `since_s` is when its picture was last new."""

    def __init__(self) -> None:
        self.since_s = 0.0
        self.is_suspect = False  # it stopped as a freeze does, and it is too soon to be sure
        self.is_frozen = False
        self.has_jumped = False  # far more of the picture than usual differs from the last one
        self._samples: np.ndarray | None = None
        self._moved_share = 0.0
        self._changes: deque[tuple[float, np.ndarray]] = deque(maxlen=_CHANGES_KEPT)
        self._held: np.ndarray | None = None  # a suspect picture, averaged down
        self._is_still = False
        self._wait_s = self._pace_s = 0.0
        self._quiet_s = -math.inf
        self._flickered_s = -math.inf
        self._people = np.empty((0, 4))  # in tiles

    def note_people(self, people_px: np.ndarray, size_px: tuple[int, int]) -> None:
        """The boxes [N, 4] of everyone in the last frame."""
        self._people = people_px * np.tile(np.divide(_GRID, size_px), 2)

    def update(self, image: np.ndarray, time_s: float) -> None:
        """Judge a frame."""
        samples = cv2.cvtColor(cv2.resize(image, _SAMPLES_SIZE), cv2.COLOR_BGR2GRAY)
        before = samples if self._samples is None else self._samples
        self._samples = samples
        difference = cv2.absdiff(samples, before)[_WATCHED_SAMPLES]
        moved_share = np.count_nonzero(difference > _MOVE_LEVELS) / difference.size
        self.has_jumped = bool(moved_share > _JUMP_FACTOR * self._moved_share + _JUMP_SHARE)
        self._moved_share = float(moved_share)
        noisy_share = np.count_nonzero(difference > _NOISE_LEVELS) / difference.size
        is_new = moved_share > 0 or noisy_share > _STILL_SHARE

        if is_new and not self._is_key_frame(image, time_s):
            self._changes.append((time_s, difference))
            self.since_s = time_s
            self._held = None
            self._is_still = self.is_suspect = self.is_frozen = False
        elif len(self._changes) == _CHANGES_KEPT:
            self._judge_stillness(image, time_s)
        if is_new:
            self._flickered_s = time_s

    def _is_key_frame(self, image: np.ndarray, time_s: float) -> bool:
        """A frozen picture that is encoded again flickers now and then, and nothing in it moves."""
        if self._held is None:
            return False
        is_isolated = time_s - self._flickered_s > self._pace_s
        return is_isolated and cv2.absdiff(_smooth(image), self._held).max() < _SMOOTH_MOVE_LEVELS

    def _judge_stillness(self, image: np.ndarray, time_s: float) -> None:
        if not self._is_still:
            self._begin_stillness(image, time_s)
        if self.is_frozen or time_s - self.since_s < self._wait_s:
            return
        self.is_frozen = self.is_suspect
        self.is_suspect = False
        if not self.is_frozen:
            self._quiet_s = time_s

    def _begin_stillness(self, image: np.ndarray, time_s: float) -> None:
        times_s, differences = zip(*self._changes, strict=True)
        tiled_shape = _CHANGES_KEPT, -1, _SAMPLES_PER_TILE, _GRID[0], _SAMPLES_PER_TILE
        levels = np.zeros((_CHANGES_KEPT, _GRID[1], _GRID[0]))
        levels[:, _WATCHED_TILES] = np.reshape(differences, tiled_shape).max((2, 4))

        movers = min(self._movers(levels), len(_LEAST_NOISE) - 1)
        is_known_quiet = not movers and time_s - self._quiet_s < _QUIET_MEMORY_S
        self.is_suspect = not is_known_quiet and self._noise_share(levels) >= _LEAST_NOISE[movers]
        self._held = _smooth(image) if self.is_suspect else None
        self._is_still = True
        self._pace_s = _WAIT_INTERVALS * float(np.median(np.diff(times_s)))
        self._wait_s = max(_WAIT_S if movers else _EMPTY_WAIT_S, self._pace_s)

    def _movers(self, levels: np.ndarray) -> int:
        """How many people were on the move, by the tiles' changes [changes, rows, columns]."""
        # Someone near the top or the bottom may be walking on, unwatched.
        rows = boxes.centres(self._people)[:, 1]
        watched = self._people[(rows > 2) & (rows < _GRID[1] - 2)]
        moves = [(levels[:, *_tiles_of(box)] > _MOVE_LEVELS).any((1, 2)) for box in watched]
        return sum(int(each.sum() >= _LEAST_MOVING_CHANGES) for each in moves)

    def _noise_share(self, levels: np.ndarray) -> float:
        """Of the tiles without people, in the median one of the last new pictures."""
        is_empty = np.zeros(_GRID[::-1], bool)
        is_empty[_WATCHED_TILES] = True
        for box in boxes.grown(self._people, _PERSON_MARGIN):
            is_empty[_tiles_of(box)] = False
        noisy_tiles = ((levels > _NOISE_LEVELS) & is_empty).sum((1, 2))
        return float(np.median(noisy_tiles) / max(is_empty.sum(), 1))


def _tiles_of(box: np.ndarray) -> tuple[slice, slice]:
    left, top, right, bottom = box.clip(0).tolist()
    return slice(int(top), math.ceil(bottom)), slice(int(left), math.ceil(right))


def _smooth(image: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
    return cv2.resize(grey, _SAMPLES_SIZE, interpolation=cv2.INTER_AREA)[_WATCHED_SAMPLES]
