"""The windows of a motion pass and of a sweep, within an allowance of pixels.

A network's time goes by its pixels. Sizes are extents, in the network's input.
"""

import math

import numpy as np

from pipeline.core.types import View
from pipeline.detection.windows import Window, around_people, rescaled, whole_frame
from pipeline.geometry import boxes
from pipeline.geometry.size_field import SizeField

# Smaller people are found much less well, and larger ones no better.
_LEAST_EXTENT_PX = 25
_BEST_EXTENT_PX = 38
_FROM_ABOVE_DETAIL = 1.45  # an upright person is known by their length; from above, there is less
_MOST_ENLARGEMENT = 1.1
# A crowd may overdraw the allowance, up to this factor or this share of the frame.
_MOST_OVERDRAFT = 2.0
_MOST_FRAME_SHARE = 0.4
_USUAL_SIZE_RATIOS = (0.6, 1.5)  # beyond these, an expected person gets a window of their own
_GUESSED_EXTENTS_PX = (32, 80, 200)  # until the size of people is known
_MOST_GUESSED_PIXELS = 500_000  # where so much has changed, the people are larger than the guess

_OVERVIEW_EXTENT_PX = 64  # for the largest people
_STRONG_PERSPECTIVE = 2.5  # the ratio of the largest people to the smallest
_MOST_OVERVIEW_PIXELS = 120_000

_LEVEL_RATIO = 2.1  # between a sweep's scales, so that every size is well inside one of them
_LEAST_LEVEL_PX = 44  # the shorter side of the coarsest; it shows someone who fills the view
_MOST_SWEPT_EXTENT_PX = 88  # a scale that shows even the smallest people larger is of no use


def motion_windows(view: View, expected_px: np.ndarray, allowance: float) -> list[Window]:
    """Around each change, and around each expected box [N, 4]."""
    least_px = _least_extent_px(view.sizes)
    shape = view.image.shape
    windows = []
    if view.sizes:
        ratios = view.sizes.ratios(expected_px)
        usual = (ratios > _USUAL_SIZE_RATIOS[0]) & (ratios < _USUAL_SIZE_RATIOS[1])
        windows += around_people(view.changed, expected_px[usual], view.sizes, least_px, shape)
        expected_px = expected_px[~usual]
    else:
        for extent_px in _GUESSED_EXTENTS_PX:
            guess = SizeField.uniform(extent_px)
            guessed = around_people(view.changed, expected_px[:0], guess, least_px, shape)
            if sum(window.pixels for window in guessed) < _MOST_GUESSED_PIXELS:
                windows += guessed
    for box_px, extent_px in zip(expected_px, boxes.extents(expected_px), strict=True):
        own_size = SizeField.uniform(extent_px)
        unchanged = np.zeros_like(view.changed)
        windows += around_people(unchanged, box_px[None], own_size, least_px, shape)
    if not windows:
        return []

    # So far people are at the least size. Spend the rest of the allowance on detail.
    zoom = math.sqrt(allowance / sum(window.pixels for window in windows))
    zoom = max(1, min(zoom, _BEST_EXTENT_PX / _LEAST_EXTENT_PX))
    most_pixels = max(_MOST_OVERDRAFT * allowance, _MOST_FRAME_SHARE * shape[0] * shape[1])
    return rescaled(windows, zoom, _MOST_ENLARGEMENT, most_pixels)


def overview(view: View) -> list[Window]:
    """The whole view at the scale of its nearest people, where perspective is strong.

    Such people reach across several bands, and would be whole in none.
    """
    if not view.sizes or not view.sizes.upright:
        return []
    smallest_px, largest_px = view.sizes.range_px
    window = whole_frame(view.image.shape, _OVERVIEW_EXTENT_PX / largest_px)
    is_strong = largest_px > _STRONG_PERSPECTIVE * smallest_px
    return [window] if is_strong and window.pixels < _MOST_OVERVIEW_PIXELS else []


def sweep_windows(view: View, allowance: float) -> list[Window]:
    """The whole view at every scale, from the finest that is useful and affordable."""
    height, width = view.image.shape[:2]
    all_levels = 1 / (1 - _LEVEL_RATIO**-2)  # their area, in that of the finest
    scale = math.sqrt(allowance / all_levels / (height * width))
    if view.sizes:
        smallest_px, largest_px = view.sizes.range_px
        usual_px = math.sqrt(smallest_px * largest_px)
        needed = min(1, _least_extent_px(view.sizes) / usual_px)
        useful = min(max(1, _BEST_EXTENT_PX / usual_px), _MOST_SWEPT_EXTENT_PX / smallest_px)
        scale = min(max(scale, needed), useful, _MOST_ENLARGEMENT)
    else:
        scale = min(scale, 1)

    levels = [whole_frame(view.image.shape, scale)]
    while scale / _LEVEL_RATIO * min(height, width) >= _LEAST_LEVEL_PX:
        scale /= _LEVEL_RATIO
        levels.append(whole_frame(view.image.shape, scale))
    return levels


def _least_extent_px(sizes: SizeField | None) -> float:
    from_above = sizes is not None and not sizes.upright
    return _LEAST_EXTENT_PX * (_FROM_ABOVE_DETAIL if from_above else 1)
