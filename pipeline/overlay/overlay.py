"""Puts the layers together."""

import cv2
import numpy as np

from pipeline.core.settings import OverlaySettings
from pipeline.core.types import TICK_S, Result, Tracks
from pipeline.geometry.plane import GroundPlane
from pipeline.overlay import drawing
from pipeline.overlay.blur import hide_people
from pipeline.overlay.floor_map import FloorMap
from pipeline.overlay.legend import GROUND_NOTES, legend, trouble_of
from pipeline.overlay.places import PlaceLayer
from pipeline.overlay.regions import LAYER_STRENGTHS, ForecastShapes, ShapeSmoother
from pipeline.overlay.trails import Trails

# Text and lines grow with the picture: at 720p, text is 13 px high and lines are 2 px wide.
_TEXT_ROWS_PER_PICTURE = 56
_SMALLEST_TEXT_PX = 11
_LINE_WIDTHS_PER_TEXT = 8.5
_LEGEND_OPACITY = 0.88
_MAP_OPACITY = 0.92
# In a crowd the regions would hide the floor. Each pair is (numbers of people, values at them).
_FAINT_LAYER_EXPONENT = (10, 40), (1, 1.3)  # the widest regions fade first
_REGION_OPACITY = (25, 60), (0.45, 0.26)  # and then all of them


class Overlay:
    """Draws results. Give them in order: trails and regions depend on the frames before."""

    def __init__(self, settings: OverlaySettings) -> None:
        self.settings = settings
        self.shapes_m = ForecastShapes()  # what was last drawn
        self._smoother = ShapeSmoother()
        self._trails = Trails()
        self._places = PlaceLayer()
        self._map: FloorMap | None = None

    def draw(self, result: Result, in_place: bool = False) -> np.ndarray:
        """The annotated BGR image. `in_place` saves a copy by drawing on the frame itself."""
        settings = self.settings
        ground = result.ground
        image = result.frame.image if in_place else result.frame.image.copy()
        text_px = max(_SMALLEST_TEXT_PX, round(min(image.shape[:2]) / _TEXT_ROWS_PER_PICTURE))
        line_px = max(1, round(text_px / _LINE_WIDTHS_PER_TEXT))

        if settings.blur:
            hide_people(image, result)
        if not result.frame.signal:
            dimmed = image // 4
            _draw_banner(dimmed, "No signal", 2 * text_px, len(image) // 2 - text_px)
            return dimmed

        horizon_leads = round(settings.horizon_s / TICK_S)
        shapes = self._smoother.update(result.forecasts, horizon_leads, settings.probability)
        self.shapes_m = shapes
        self._trails.follow_camera(result.sight.to_first_view)
        self._trails.update(result.frame.time_s, result.tracks)
        colours = [drawing.colour_of(person) for person in shapes.ids.tolist()]

        if ground and settings.regions and colours:
            _draw_regions(image, ground.to_pixels(shapes.regions_m), colours)
        if ground and settings.paths:
            _draw_paths(image, ground.to_pixels(shapes.paths_m), colours, line_px)
        if settings.trails:
            self._trails.draw(image, result.tracks)
        self._draw_boxes_and_ids(image, result.tracks, text_px, line_px)
        if settings.zones and not result.sight.camera_moves:
            self._places.draw(image, result, text_px, line_px)
        if settings.legend:
            self._draw_legend(image, result, horizon_leads, text_px)
        if ground and settings.map:
            self._draw_map(image, result, ground, colours, margin_px=text_px // 2)
        trouble = trouble_of(result.sight)
        if trouble:
            _draw_banner(image, trouble, text_px, top_px=text_px)
        return image

    def _draw_boxes_and_ids(
        self, image: np.ndarray, tracks: Tracks, text_px: int, line_px: int
    ) -> None:
        boxes_px = tracks.xyxy_px.clip(-1e5, 1e5).round().astype(int).tolist()
        for person, (left, top, right, bottom) in zip(tracks.ids.tolist(), boxes_px, strict=True):
            colour = drawing.colour_of(person)
            if self.settings.boxes:
                cv2.rectangle(image, (left, top), (right, bottom), colour, line_px)
            if self.settings.ids:
                label = drawing.label(str(person), text_px - 1, colour)
                drawing.paste(image, label, left, top - len(label))

    def _draw_legend(
        self, image: np.ndarray, result: Result, horizon_leads: int, text_px: int
    ) -> None:
        ground_kind = result.ground.kind if result.ground else None
        is_withheld = result.sight.camera_moves or result.sight.misfit
        note = "" if is_withheld else GROUND_NOTES[ground_kind]
        strip = legend(text_px, horizon_leads, self.settings.probability, note)
        drawing.paste(image, strip, text_px // 2, len(image) - 2.4 * text_px, _LEGEND_OPACITY)

    def _draw_map(
        self,
        image: np.ndarray,
        result: Result,
        ground: GroundPlane,
        colours: list[drawing.Colour],
        margin_px: int,
    ) -> None:
        side_px = min(image.shape[:2]) * 3 // 10
        if self._map is None:
            self._map = FloorMap(ground, result.frame.size_px, side_px)
        inset = self._map.draw(result, colours, self.shapes_m.regions_m)
        left_px = image.shape[1] - side_px - margin_px
        drawing.paste(image, inset, left_px, margin_px, _MAP_OPACITY)


def _draw_regions(image: np.ndarray, regions_px: np.ndarray, colours: list[drawing.Colour]) -> None:
    """All layers in one blend: a fainter one is painted in a colour nearer to the floor's."""
    people = len(colours)
    farthest_first_px = regions_px.swapaxes(0, 1).reshape(-1, *regions_px.shape[2:])
    floor_colour = np.array(cv2.mean(image[::32, ::32])[:3])
    strengths = np.array(LAYER_STRENGTHS) ** np.interp(people, *_FAINT_LAYER_EXPONENT)
    shades = floor_colour + strengths[:, None, None] * (np.array(colours) - floor_colour)
    opacity = float(np.interp(people, *_REGION_OPACITY))
    outlines = drawing.fixed_point(farthest_first_px)
    drawing.fill_translucent(image, outlines, shades.reshape(-1, 3).tolist(), opacity)


def _draw_paths(
    image: np.ndarray, paths_px: np.ndarray, colours: list[drawing.Colour], line_px: int
) -> None:
    for path, colour in zip(drawing.fixed_point(paths_px), colours, strict=True):
        if len(path):
            drawing.stroke(image, [path], colour, max(1, line_px - 1))
            drawing.dot(image, path[-1].tolist(), 2 + line_px, colour)


def _draw_banner(image: np.ndarray, text: str, text_px: int, top_px: int) -> None:
    banner = drawing.label(text, text_px, drawing.AMBER)
    drawing.paste(image, banner, (image.shape[1] - banner.shape[1]) / 2, top_px)
