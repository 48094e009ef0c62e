"""Whether a picture shows anything: it may be covered, too dark or washed out."""

import math

import cv2
import numpy as np

from pipeline.core.types import Blindness

_THUMBNAIL_SIZE = (128, 96)
_TILE_PX = 8  # of the thumbnail, which makes 16 by 12 tiles
_SAMPLES_PER_PIXEL = 2  # each way; their mean halves the sensor's noise
_LOOK_INTERVAL_S = 0.5  # and at once, when much of the picture jumps

# In grey levels. At a twentieth of daylight, white is 12 and most people are still found.
_DARK_LEVELS = 6  # above black
_MOST_BLACK_LEVEL = 16
_MURKY_LEVEL = 12  # a blank picture darker than this is night, and a lighter one a cover
_COVER_LEVEL = 48  # a cover shuts out the light, so a lighter blank picture may be a plain floor
_WHITE_LEVEL = 235
_GLARE_LEVEL = 200  # a blank picture lighter than this is washed out
_LEAST_DETAIL = 2.5
_DETAIL_PER_LEVEL = 0.012  # shading and noise grow with brightness
_LOST_DETAIL = 0.25  # of what the tile usually has

# Shares of the tiles.
_CLIPPED_SHARE = 0.8  # dark or white; a night sky may fill over half of a useful view
_POOR_SHARE = 0.5  # the same, for a picture that says too little of where the camera points
_BLANK_SHARE = 0.08  # with detail; a burnt-in clock has less
_COVERED_SHARE = 0.7  # of those that usually have detail, and have lost it
_BLOT_SHARE = 0.25  # of the same; less comes and goes with shadows and people
_USUAL_MEMORY_S = 30.0
_BLOT_REACH = np.ones((3, 3), np.uint8)


class _Tiles:
    """Which tiles of a picture are dark or white, and the strongest fine detail of each."""

    def __init__(self, image: np.ndarray) -> None:
        sampled = cv2.resize(image, [_SAMPLES_PER_PIXEL * side for side in _THUMBNAIL_SIZE])
        levels = cv2.cvtColor(sampled, cv2.COLOR_BGR2GRAY).astype(np.float32)
        grey = cv2.resize(levels, _THUMBNAIL_SIZE, interpolation=cv2.INTER_AREA)
        smooth = cv2.blur(grey, (3, 3))
        self.level = float(grey.mean())
        highest = _greatest_of_tiles(smooth)
        self.is_white = -_greatest_of_tiles(-smooth) > _WHITE_LEVEL
        # A sensor's noise lifts black above 0.
        self.is_dark = highest < min(float(smooth.min()), _MOST_BLACK_LEVEL) + _DARK_LEVELS
        fine = np.abs(cv2.blur(grey, (2, 2)) - cv2.blur(grey, (6, 6)))
        least_detail = np.clip(self.level / 16, 1, _LEAST_DETAIL) + _DETAIL_PER_LEVEL * highest
        self.detail = _greatest_of_tiles(fine) / least_detail  # 1 is the least that counts

    @property
    def shows_something(self) -> bool:
        return bool(((self.detail > 1) & ~self.is_dark).any())

    @property
    def clipped_share(self) -> float:
        return float((self.is_dark | self.is_white).mean())

    def blindness(self, has_lost_detail: bool = False) -> Blindness | None:
        is_blank = (self.detail > 1).mean() < _BLANK_SHARE
        is_shut = is_blank and self.level < _COVER_LEVEL
        is_clipped = self.clipped_share > _CLIPPED_SHARE
        if not (is_shut or is_clipped or has_lost_detail):
            return None
        if self.level > _GLARE_LEVEL or self.is_white.mean() > 0.5:
            return "washed out"
        is_night = self.level < _MURKY_LEVEL or (is_clipped and self.shows_something)
        return "dark" if is_night else "covered"


class Visibility:
    """For one camera. It remembers where the view has detail, to notice when that goes."""

    def __init__(self, background: np.ndarray | None) -> None:
        self.blind: Blindness | None = None
        self.shows_nothing = False  # a blind camera may still see under a lamp
        self.is_poor = False  # mostly black or white, as while a camera finds its exposure
        self.unseen: np.ndarray | None = None  # a mask of the tiles that are dark or hidden
        self._usual_detail = None if background is None else _Tiles(background).detail
        self._looked_s = -math.inf

    def update(self, image: np.ndarray, time_s: float, has_jumped: bool) -> None:
        """Judge a frame."""
        since_s = time_s - self._looked_s
        if since_s < _LOOK_INTERVAL_S and not (has_jumped or self.blind):
            return
        self._looked_s = time_s
        tiles = _Tiles(image)
        usual = tiles.detail if self._usual_detail is None else self._usual_detail
        lost = (usual > 1) & (tiles.detail < np.minimum(_LOST_DETAIL * usual, 1))
        had_detail = (usual > 1).mean() > 2 * _BLANK_SHARE
        lost_share = lost.sum() / (usual > 1).sum() if had_detail else 0

        self.blind = tiles.blindness(has_lost_detail=lost_share > _COVERED_SHARE)
        self.shows_nothing = bool(self.blind) and not (
            self.blind == "dark" and tiles.shows_something
        )
        self.is_poor = tiles.clipped_share > _POOR_SHARE
        unseen = tiles.is_dark.view(np.uint8)
        if lost_share > _BLOT_SHARE:
            blot = cv2.morphologyEx(lost.view(np.uint8), cv2.MORPH_CLOSE, _BLOT_REACH)
            unseen = np.maximum(unseen, blot)
        elif not self.blind:
            rate = min(since_s, _LOOK_INTERVAL_S) / _USUAL_MEMORY_S
            self._usual_detail = usual + rate * (tiles.detail - usual)
        self.unseen = unseen if unseen.any() else None

    def forget(self) -> None:
        """The camera shows another view, whose detail lies elsewhere."""
        self._usual_detail = None
        self._looked_s = -math.inf


def is_poor(image: np.ndarray) -> bool:
    """Whether a picture is blind, or shows too little to stand for its view."""
    tiles = _Tiles(image)
    return tiles.blindness() is not None or tiles.clipped_share > _POOR_SHARE


def _greatest_of_tiles(values: np.ndarray) -> np.ndarray:
    square = np.ones((_TILE_PX, _TILE_PX), np.uint8)
    return cv2.dilate(values, square, anchor=(0, 0))[::_TILE_PX, ::_TILE_PX]
