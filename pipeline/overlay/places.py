"""Zones, lines and their warnings."""

import numpy as np

from pipeline.core.types import Event, Place, Result, Tracks
from pipeline.geometry.motion import carried
from pipeline.geometry.plane import GroundPlane
from pipeline.overlay import drawing

_POINTS_PER_BENT_EDGE = 8  # a lens bends straight edges
_WARNED_OPACITY = 0.22


class PlaceLayer:
    """Keeps the outlines in pixels until the ground or the shapes change."""

    def __init__(self) -> None:
        self._outlined: list[object] = []  # held, so that their ids are not reused
        self._outlines: list[np.ndarray] = []

    def draw(self, image: np.ndarray, result: Result, text_px: int, line_px: int) -> None:
        """Draw each place with its count, and each warning above its person."""
        motion = result.sight.to_first_view
        inputs: list[object] = [result.ground, motion, *(each.points_m for each in result.places)]
        if list(map(id, inputs)) != list(map(id, self._outlined)):
            self._outlined = inputs
            self._outlines = [_outline(place, result.ground, motion) for place in result.places]
        for place, outline in zip(result.places, self._outlines, strict=True):
            if len(outline):
                _draw_place(image, place, outline, text_px, line_px)
        for place in result.places:
            for warning in place.warnings:
                _draw_warning(image, warning, result.tracks, text_px)


def _outline(
    place: Place, ground: GroundPlane | None, to_first_view: np.ndarray | None
) -> np.ndarray:
    corners_m = place.points_m
    if not ground or np.isnan(corners_m).any():
        points_px = np.empty((0, 2)) if place.points_px is None else place.points_px
        if to_first_view is not None:
            points_px = carried(points_px, np.linalg.inv(to_first_view))
        return drawing.fixed_point(points_px[None])[0]
    points_per_edge = _POINTS_PER_BENT_EDGE if ground.lens else 1
    next_corners_m = np.roll(corners_m, -1, 0)
    edges_m = np.linspace(corners_m, next_corners_m, points_per_edge, endpoint=False, axis=1)
    return drawing.fixed_point(ground.to_pixels(edges_m.reshape(1, -1, 2)))[0]


def _draw_place(
    image: np.ndarray, place: Place, outline: np.ndarray, text_px: int, line_px: int
) -> None:
    colour = drawing.RED if place.warnings else drawing.TEAL
    if place.warnings:
        drawing.fill_translucent(image, [outline], [colour], _WARNED_OPACITY)
    drawing.stroke(image, [outline], colour, line_px, closed=len(outline) > 2)
    lowest_point = outline[outline[:, 1].argmax()]
    left_px, top_px = (lowest_point >> drawing.SUBPIXEL_BITS).tolist()
    count = "?" if place.people is None else place.people
    label = drawing.label(f"{place.name}: {count}", text_px, drawing.INK, colour)
    drawing.paste(image, label, left_px, top_px + 2)


def _draw_warning(image: np.ndarray, warning: Event, tracks: Tracks, text_px: int) -> None:
    expected_s = max(1, warning.expected_s or 0)
    probability = round(warning.probability or 0, 1)
    text = f"{warning.name} in {expected_s:.0f} s, {probability:.0%}"
    for left_px, top_px in tracks.xyxy_px[tracks.ids == warning.id, :2].tolist():
        above_id_px = top_px - 2.8 * text_px
        drawing.paste(image, drawing.label(text, text_px, drawing.RED), left_px, above_id_px)
