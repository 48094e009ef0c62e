"""What the live page and the stream's subscribers are told about one frame."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from pipeline.apps.web.server import json_bytes
from pipeline.core.types import Result
from pipeline.geometry.plane import GroundPlane
from pipeline.io.sinks.tables import mixture_fields
from pipeline.overlay import drawing
from pipeline.overlay.floor_map import map_view, metres_per_pixel, visible_floor_m
from pipeline.overlay.legend import trouble_of
from pipeline.overlay.regions import ForecastShapes

_WIDEST_PX = 1920  # a page shows no more, and encoding takes time from the pipeline
_JPEG_QUALITY = 85
_TRACK_FIELDS = ("ids", "xyxy_px", "scores", "xy_m", "velocity_mps")


@dataclass(frozen=True)
class Snapshot:
    """A frame's state, taken on the pipeline's thread and never changed, for web threads to read.

    Whatever is costly is made on a web thread, and only if a viewer asks.
    """

    result: Result
    image: np.ndarray  # annotated
    shapes: ForecastShapes
    ground: GroundPlane | None  # as in the first frame, so that the map holds still
    scores: dict[str, Any] | None  # the forecaster's
    fps: float
    ready_at_s: float  # Unix time

    @cached_property
    def jpeg(self) -> bytes:
        """The annotated frame."""
        image = self.image
        zoom = _WIDEST_PX / image.shape[1]
        if zoom < 1:
            image = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].tobytes()

    @cached_property
    def tick_message(self) -> bytes:
        """The tracks and forecasts, as a server-sent event."""
        result = self.result
        frame = result.frame
        content: dict[str, Any] = {
            "frame": frame.number,
            "time_s": frame.time_s,
            "captured_at_s": frame.captured_at_s,
            "signal": frame.signal,
            "blind": result.sight.blind,
            "camera_moves": result.sight.camera_moves,
            "ground": result.ground.kind if result.ground else None,
            "tracks": None,
            "forecasts": None,
        }
        # Empty lists would say that nobody is there.
        if frame.signal and (len(result.tracks) or not result.sight.blind):
            content["tracks"] = {
                name: getattr(result.tracks, name).round(3).tolist() for name in _TRACK_FIELDS
            }
            content["forecasts"] = mixture_fields(result.forecasts)
        return b"data: " + json_bytes(content) + b"\n\n"

    def status(self, is_live: bool) -> dict[str, Any]:
        """The figures, zones and map that the page shows."""
        result = self.result
        ground_kind = result.ground.kind if result.ground else None
        status: dict[str, Any] = {
            "state": "no signal",
            "people": None,
            "fps": None,
            "delay_ms": None,
            "ground": "moving" if result.sight.camera_moves else ground_kind,
            "trouble": trouble_of(result.sight),
            "misfit": result.sight.misfit,
            "scores": self.scores,
            "places": [
                {"name": place.name, "people": place.people, "warning": bool(place.warnings)}
                for place in result.places
            ],
            "map": self._map(self.ground) if self.ground else None,
        }
        if result.frame.signal:
            status["state"] = "live" if is_live else "playing"
            if result.sight.blind:
                status["state"] = "cannot see"
            else:
                status["people"] = len(result.tracks)
            status["fps"] = self.fps
            if result.frame.captured_at_s:
                status["delay_ms"] = 1000 * (self.ready_at_s - result.frame.captured_at_s)
        return status

    def _map(self, ground: GroundPlane) -> dict[str, Any]:
        """The bird's-eye map, with every point in the unit square."""
        result = self.result
        view = map_view(ground, result.frame.size_px)

        def on_map(points_m: np.ndarray) -> Any:
            return view.to_pixels(points_m).round(4).tolist()

        return {
            "side_m": metres_per_pixel(view),
            "floor": on_map(visible_floor_m(ground, result.frame.size_px)),
            "people": on_map(result.forecasts.xy_m),
            "people_colours": _css_colours(result.forecasts.ids),
            "regions": on_map(self.shapes.regions_m),
            "paths": on_map(self.shapes.paths_m),
            "colours": _css_colours(self.shapes.ids),
            "places": [on_map(place.points_m) for place in result.places],
        }


def _css_colours(ids: np.ndarray) -> list[str]:
    colours = map(drawing.colour_of, ids.tolist())
    return [f"#{red:02x}{green:02x}{blue:02x}" for blue, green, red in colours]
