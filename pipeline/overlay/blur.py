"""Hides people. It fails closed: whatever might be someone is hidden, and in doubt everything.

Blocks lie on fixed grids, so that many frames show no more of a still face than one does.
"""

import math

import cv2
import numpy as np

from pipeline.core.types import Result
from pipeline.geometry import boxes

_LEAST_BLOCK_PX = 8  # the others are this times a power of two
# At most. A head is then one or two blocks wide, or seven in a box that holds nothing else.
_BLOCKS_PER_EXTENT = 7
_BLOCKS_DOWN_PICTURE = 8  # for the whole picture; enough to hide a face that fills it
_BOX_MARGIN = (1.3, 1.25)  # a loose box can miss a head
_SPECK_KERNEL = np.ones((2, 2), np.uint8)  # a change smaller than this many cells is noise
_CHANGE_MARGIN_KERNEL = np.ones((5, 5), np.uint8)  # a face may match the wall behind it
_CHANGE_BLOCKS = 9  # a patch of change that is this many blocks thick needs larger ones


def pixelated(image: np.ndarray, block_px: float | None = None) -> np.ndarray:
    """A copy in square blocks. By default they are large enough to hide anyone in it."""
    height, width = image.shape[:2]
    block_px = block_px or max(min(height, width) / _BLOCKS_DOWN_PICTURE, _LEAST_BLOCK_PX)
    blocks = cv2.resize(image, _grid_size(image, block_px), interpolation=cv2.INTER_AREA)
    return cv2.resize(blocks, (width, height), interpolation=cv2.INTER_NEAREST)


def hide_people(image: np.ndarray, result: Result) -> None:
    """In place. Covers each box that might hold someone, and whatever has changed."""
    if not (result.frame.signal and result.sight.trusted):
        image[:] = pixelated(image)
        return
    # For each of the smallest blocks: 0 to show it, 1 to hide it, 2 for blocks twice as large...
    grid_size = _grid_size(image, _LEAST_BLOCK_PX)
    levels = np.zeros(grid_size[::-1], np.uint8)
    if result.changed is not None:
        _cover_changes(levels, result.changed)
    _cover_boxes(levels, result.possible_people_px, image.shape)

    smallest = cv2.resize(image, grid_size, interpolation=cv2.INTER_AREA)
    blocks = smallest.copy()
    for level in range(2, int(levels.max()) + 1):
        cv2.copyTo(pixelated(smallest, 2 ** (level - 1)), (levels == level).view(np.uint8), blocks)
    size_px = image.shape[1::-1]
    mask = cv2.resize(levels, size_px, interpolation=cv2.INTER_NEAREST)
    cv2.copyTo(cv2.resize(blocks, size_px, interpolation=cv2.INTER_NEAREST), mask, image)


def _cover_changes(levels: np.ndarray, changed: np.ndarray) -> None:
    """Each patch of change may be someone who was missed, and as large as the patch is thick."""
    solid = cv2.morphologyEx(changed, cv2.MORPH_OPEN, _SPECK_KERNEL)
    grown = cv2.dilate(solid, _CHANGE_MARGIN_KERNEL)
    patches = cv2.resize(grown, levels.shape[::-1], interpolation=cv2.INTER_AREA)
    level = 1
    while patches.any() and 2 ** (level - 1) <= max(levels.shape):
        levels[patches > 0] = level
        side = _CHANGE_BLOCKS * 2 ** (level - 1)
        patches = cv2.morphologyEx(patches, cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
        level += 1


def _cover_boxes(levels: np.ndarray, people_px: np.ndarray, shape: tuple[int, ...]) -> None:
    is_box = np.isfinite(people_px).all(1) & (people_px[:, 2:] > people_px[:, :2]).all(1)
    people_px = people_px[is_box]
    block_px = np.minimum(boxes.extents(people_px), max(shape)) / _BLOCKS_PER_EXTENT
    box_levels = 1 + np.ceil(np.log2(np.maximum(block_px / _LEAST_BLOCK_PX, 1))).astype(int)

    covers_px = boxes.around(boxes.centres(people_px), boxes.sizes(people_px) * _BOX_MARGIN)
    grid_size = np.tile(levels.shape[::-1], 2)
    covers = (covers_px * grid_size / np.tile(shape[1::-1], 2)).clip(0, grid_size)
    for (left, top, right, bottom), level in zip(covers.tolist(), box_levels.tolist(), strict=True):
        part = levels[int(top) : math.ceil(bottom), int(left) : math.ceil(right)]
        np.maximum(part, level, out=part)


def _grid_size(image: np.ndarray, block_px: float) -> tuple[int, int]:
    """How many blocks there are across and down."""
    height, width = image.shape[:2]
    return max(1, round(width / block_px)), max(1, round(height / block_px))
