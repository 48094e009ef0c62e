"""Packs windows of a frame into one small picture, so that a network runs once for them all."""

import math
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from pipeline.core.types import Detections
from pipeline.detection.windows import Rectangle, Window
from pipeline.geometry import boxes

_GRID_PX = 32  # the networks' coarsest stride
_GAP_PX = 2
_GREY = 114
_WIDTHS_TRIED = 3
_WIDTH_STEP_PX = 64
_LEAST_ASPECT = 0.8  # of the narrowest width that is tried, to the side of a square
_USUAL_FILL = 0.8
# OpenVINO prepares its kernels anew for each change of shape, at the cost of this many pixels.
_RESHAPING_PIXELS = 40_000
_MOST_BILINEAR_REDUCTION = 2.4  # beyond it, bilinear sampling skips pixels and aliases
_EDGE_PX = 1.5  # a box that ends this near a tile's edge is cut by it

Shape = tuple[int, int]  # height and width


@dataclass(frozen=True)
class Mosaic:
    """Each window, and the tile that it fills."""

    windows: list[Window]
    tiles: list[Rectangle]
    shape: Shape

    @classmethod
    def pack(cls, windows: list[Window], previous: Shape | None = None) -> Self:
        """The `previous` mosaic's shape is kept if the windows fit it, and little is wasted."""
        windows = sorted(windows, key=lambda window: -_tile_size(window)[1])
        sizes = [_tile_size(window) for window in windows]
        pixels = sum(width * height for width, height in sizes)
        widest_px = max(width for width, _ in sizes)
        if previous and widest_px <= previous[1]:
            tiles, shape = _shelved(sizes, previous[1])
            wasted = math.prod(previous) - pixels / _USUAL_FILL
            if shape[0] <= previous[0] and wasted < _RESHAPING_PIXELS / 2:
                return cls(windows, tiles, previous)

        least_width_px = max(widest_px, _LEAST_ASPECT * math.sqrt(pixels))
        first_width_px = _GRID_PX * math.ceil(least_width_px / _GRID_PX)
        tries = range(min(_WIDTHS_TRIED, len(sizes)))
        layouts = [_shelved(sizes, first_width_px + more * _WIDTH_STEP_PX) for more in tries]
        tiles, shape = min(layouts, key=lambda layout: math.prod(layout[1]))
        return cls(windows, tiles, shape)

    @property
    def is_pyramid(self) -> bool:
        """Whether all the windows are of the same area. The finest is then the first."""
        return len({window.area for window in self.windows}) == 1

    def cut(self, image: np.ndarray) -> np.ndarray:
        """The mosaic [H, W, 3] of a frame, or of its background."""
        canvas = np.full((*self.shape, 3), _GREY, np.uint8)
        halved: dict[Rectangle, np.ndarray] = {}  # a pyramid's next level goes on from its last
        for window, (left, top, right, bottom) in zip(self.windows, self.tiles, strict=True):
            area = window.area
            part = halved.get(area, image[area[1] : area[3], area[0] : area[2]])
            # Halving first costs a fraction of what averaging over areas would.
            while part.shape[1] > _MOST_BILINEAR_REDUCTION * (right - left) and len(part) > 2:
                part = cv2.resize(part, (part.shape[1] // 2, len(part) // 2))
            halved[area] = part
            cv2.resize(part, (right - left, bottom - top), canvas[top:bottom, left:right])
        return canvas

    def restore(
        self, found: Detections, frame_shape: tuple[int, ...]
    ) -> tuple[Detections, np.ndarray, np.ndarray]:
        """Detections on the mosaic, in the frame's pixels.

        Also returns the scale [N] at which each was seen, and whether [N] it is cut by an edge of
        its window that is not an edge of the frame.
        """
        tiles = np.array(self.tiles)
        tile, row = boxes.points_inside(tiles, boxes.centres(found.xyxy_px))
        found = found.take(row)
        tiles = tiles[tile]
        areas = np.array([window.area for window in self.windows])[tile]
        cores = np.array([window.core for window in self.windows])[tile]

        frame_box = [0, 0, frame_shape[1], frame_shape[0]]
        room_px = (found.xyxy_px - tiles) * [1, 1, -1, -1]
        is_cut = ((room_px < _EDGE_PX) & (areas != frame_box)).any(1)

        zoom = boxes.sizes(areas) / boxes.sizes(tiles)
        shift_px = areas[:, :2] - tiles[:, :2] * zoom
        corners_px = found.xyxy_px.reshape(-1, 2, 2) * zoom[:, None] + shift_px[:, None]
        restored = Detections(
            corners_px.reshape(-1, 4),
            found.scores,
            found.foot_px * zoom + shift_px,
            found.stature_px * zoom[:, 1],
        )
        centre_px = corners_px.mean(1)
        in_core = ((centre_px >= cores[:, :2]) & (centre_px <= cores[:, 2:])).all(1)
        return restored.take(in_core), 1 / zoom[in_core, 1], is_cut[in_core]


def _tile_size(window: Window) -> tuple[int, int]:
    left, top, right, bottom = window.area
    width = round((right - left) * window.scale)
    height = round((bottom - top) * window.scale)
    return max(1, width), max(1, height)


def _shelved(sizes: list[tuple[int, int]], width_px: int) -> tuple[list[Rectangle], Shape]:
    """Each tile goes in the first gap that holds it: beside or under an earlier, taller one."""
    gaps: list[Rectangle] = []
    tiles = []
    height_px = 0
    for width, height in sizes:
        for gap in gaps:
            if gap[2] - gap[0] >= width and gap[3] - gap[1] >= height:
                gaps.remove(gap)
                break
        else:  # a new shelf
            gap = 0, height_px, width_px, height_px + height
            height_px += height + _GAP_PX
        left, top, right, bottom = gap
        tiles.append((left, top, left + width, top + height))
        gaps.append((left, top + height + _GAP_PX, left + width, bottom))
        gaps.append((left + width + _GAP_PX, top, right, bottom))
    return tiles, (_GRID_PX * math.ceil((height_px - _GAP_PX) / _GRID_PX), width_px)
