"""Cuts out the parts of a frame that matter, each at the scale that suits it, and packs them into one small image."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from .. import boxes
from ..types import Detections
from .background import CELL_PX
from .sizes import SizeField

Rectangle = tuple[int, int, int, int]
_LEAST_CHANGED_SHARE = 0.03  # of a person's box
_MARGIN, _OVERLAP = 0.35, 1.1  # in extents: around what changed, and between the bands of one region
_MOST_SIZE_RATIO = 1.7
_GAP_PX, _HEIGHT_STEP_PX = 2, 32
# Few shapes, because OpenVINO prepares its kernels anew for each.
_WIDTHS_PX = (128, 192, 256, 384, 512, 640, 768)


class Window(NamedTuple):
    area: Rectangle
    core: Rectangle  # a person belongs to the window whose core holds their centre
    scale: float


def regions(changed: np.ndarray, held_px: np.ndarray, field: SizeField) -> list[Rectangle]:
    """Rectangles that do not overlap, around every change large enough to be part of a person, and every held box."""
    outlines = cv2.findContours(cv2.dilate(changed, np.ones((3, 3), np.uint8)), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    wanted = (held_px / CELL_PX).tolist()
    for left, top, width, height in map(cv2.boundingRect, outlines):
        least = _LEAST_CHANGED_SHARE * (field.at(CELL_PX * left, CELL_PX * top) / CELL_PX) ** 2
        if (width - 2) * (height - 2) >= least and cv2.countNonZero(changed[top : top + height, left : left + width]) >= least:
            wanted.append([left + 1, top + 1, left + width - 1, top + height - 1])
    canvas = np.zeros_like(changed)
    for left, top, right, bottom in wanted:
        extent = field.at(CELL_PX * (left + right) / 2, CELL_PX * (top + bottom) / 2) / CELL_PX
        # Only a part of someone may have shown as change.
        across, down = max(_MARGIN * extent, (1.2 * extent - right + left) / 2), max(_MARGIN * extent, (2.4 * extent - bottom + top) / 2)
        canvas[max(0, int(top - down)) : max(0, int(bottom + down) + 1), max(0, int(left - across)) : max(0, int(right + across) + 1)] = 1
    while True:
        found = [cv2.boundingRect(outline) for outline in cv2.findContours(canvas, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]]
        if sum(width * height for _, _, width, height in found) == cv2.countNonZero(canvas):
            return [(CELL_PX * x, CELL_PX * y, CELL_PX * (x + width), CELL_PX * (y + height)) for x, y, width, height in found]
        for x, y, width, height in found:
            canvas[y : y + height, x : x + width] = 1


def windows(region: Rectangle, field: SizeField, nominal_px: float, shape: tuple[int, ...]) -> Iterator[Window]:
    """One window or, where people's size varies too much down the region, overlapping bands."""
    left, top, right, bottom = region[0], region[1], min(region[2], shape[1]), min(region[3], shape[0])
    middle = (left + right) / 2
    first, last = field.at(middle, top + field.at(middle, top)), field.at(middle, bottom - field.at(middle, bottom))
    bands = max(1, min(math.ceil(abs(math.log(last / first)) / math.log(_MOST_SIZE_RATIO)), int((bottom - top) / (1.5 * (first + last)))))
    cuts = [top + (bottom - top) * ((last / first) ** (band / bands) - 1) / (last / first - 1) for band in range(1, bands)]
    for start, end in zip([top, *cuts], [*cuts, bottom], strict=True):
        extent_px = math.sqrt(field.at(middle, start) * field.at(middle, end))
        reach, slack = _OVERLAP * extent_px, 0.15 * extent_px
        area = left, max(top, int(start - reach)), right, min(bottom, int(end + reach))
        yield Window(area, (left, int(start - slack), right, int(end + slack)), nominal_px / extent_px)


@dataclass(frozen=True)
class Mosaic:
    windows: list[Window]
    tiles: list[Rectangle]
    shape: tuple[int, int]

    @classmethod
    def pack(cls, windows: list[Window]) -> "Mosaic":
        def scaled(window: Window) -> tuple[int, int]:
            left, top, right, bottom = window.area
            return max(1, round((right - left) * window.scale)), max(1, round((bottom - top) * window.scale))

        windows = sorted(windows, key=lambda window: -scaled(window)[1])
        sizes = [scaled(window) for window in windows]
        least_px = max(max(width for width, _ in sizes), math.sqrt(sum(width * height for width, height in sizes)))
        width_px = next((width for width in _WIDTHS_PX if width >= least_px), 128 * math.ceil(least_px / 128))
        shelves: list[list[int]] = []  # the top of each, and how much of it is used
        tiles, height_px = [], 0
        for width, height in sizes:
            if not (shelf := next((shelf for shelf in shelves if shelf[1] + width <= width_px), None)):
                shelves.append(shelf := [height_px, 0])
                height_px += height + _GAP_PX
            tiles.append((shelf[1], shelf[0], shelf[1] + width, shelf[0] + height))
            shelf[1] += width + _GAP_PX
        return cls(windows, tiles, (_HEIGHT_STEP_PX * math.ceil((height_px - _GAP_PX) / _HEIGHT_STEP_PX), width_px))

    def cut(self, image: np.ndarray) -> np.ndarray:
        canvas = np.full((*self.shape, 3), 114, np.uint8)
        for window, (left, top, right, bottom) in zip(self.windows, self.tiles, strict=True):
            part = image[window.area[1] : window.area[3], window.area[0] : window.area[2]]
            # Halving first keeps bilinear reduction from aliasing, at a fraction of the cost of area averaging.
            while part.shape[1] > 2.4 * (right - left) and len(part) > 2:
                part = cv2.resize(part, (part.shape[1] // 2, len(part) // 2))
            canvas[top:bottom, left:right] = cv2.resize(part, (right - left, bottom - top))
        return canvas

    def restore(self, found: Detections) -> tuple[Detections, np.ndarray]:
        """Detections on the mosaic, in the frame's pixels, and the scale at which each was seen."""
        tiles, areas, cores = (np.array(each) for each in (self.tiles, [w.area for w in self.windows], [w.core for w in self.windows]))
        tile, row = boxes.points_inside(tiles, boxes.centres(found.xyxy_px))
        zoom = (boxes.sizes(areas) / boxes.sizes(tiles))[tile]
        shift = areas[tile, :2] - tiles[tile, :2] * zoom
        xyxy_px = (found.xyxy_px[row].reshape(-1, 2, 2) * zoom[:, None] + shift[:, None]).reshape(-1, 4)
        centre = boxes.centres(xyxy_px)
        kept = np.flatnonzero(((centre >= cores[tile, :2]) & (centre <= cores[tile, 2:])).all(1))
        restored = Detections(xyxy_px, found.scores[row], found.foot_px[row] * zoom + shift, found.stature_px[row] * zoom[:, 1])
        return restored.take(kept), 1 / zoom[kept, 1]
