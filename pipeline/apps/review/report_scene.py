"""The report's pictures of where people went, drawn over the empty scene."""

import cv2
import numpy as np

from pipeline.apps.review.finished import FinishedRun, TrackRows
from pipeline.core.columns import runs_of
from pipeline.geometry.plane import GroundPlane
from pipeline.overlay import drawing

_LONGER_SIDE_PX = 1000
_PLAIN_GREY = 60  # stands in for the scene of a run that had no video
_SCENE_BRIGHTNESS = 0.65  # dimmed, so that what is drawn stands out
_MOST_PATHS = 1500  # of more people, an even sample is drawn
_DENSITY_SIGMA_PX = 9
_OPACITY_PER_HEAT = 2.5  # floor that nobody used stays clear
_MOST_OPACITY = 0.85  # and the busiest floor still shows through
_LABEL_PX = 14


def scene_pictures(run: FinishedRun) -> dict[str, bytes]:
    """The JPEGs "paths" and "density", for a run that has tracks."""
    tracks = run.tracks
    bottom_right_px = tracks.xywh_px[:, :2] + tracks.xywh_px[:, 2:]
    size_px = np.array(run.summary.get("size_px") or bottom_right_px.max(0).clip(64))
    zoom = _LONGER_SIDE_PX / size_px.max()
    width, height = (size_px * zoom).round().clip(8).astype(int).tolist()
    scene = _dimmed_scene(run, width, height)

    foot_px = bottom_right_px - tracks.xywh_px[:, 2:] * [0.5, 0]
    if run.ground:
        on_ground_px = run.ground.to_pixels(tracks.xy_m)
        foot_px = np.where(np.isnan(on_ground_px), foot_px, on_ground_px)

    images = {
        "paths": _with_paths(scene, tracks, zoom * foot_px),
        "density": _with_density(scene, zoom * foot_px),
    }
    for image in images.values():
        _draw_places(image, run.summary["zones"] + run.summary["lines"], run.ground, zoom)
    return {name: cv2.imencode(".jpg", image)[1].tobytes() for name, image in images.items()}


def _dimmed_scene(run: FinishedRun, width: int, height: int) -> np.ndarray:
    scene: np.ndarray = np.full((height, width, 3), _PLAIN_GREY, np.uint8)
    file = run.path / "scene.jpg"
    if file.exists():
        stored = cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_COLOR)
        if stored is not None:
            scene = cv2.resize(stored, (width, height), interpolation=cv2.INTER_AREA)
    return cv2.convertScaleAbs(scene, alpha=_SCENE_BRIGHTNESS)


def _with_paths(scene: np.ndarray, tracks: TrackRows, foot_px: np.ndarray) -> np.ndarray:
    image = scene.copy()
    by_person = np.lexsort((tracks.frames, tracks.ids))
    people = runs_of(tracks.ids[by_person])
    stride = len(people) // _MOST_PATHS + 1
    for person in people[::stride]:
        rows = by_person[person]
        colour = drawing.colour_of(int(tracks.ids[rows[0]]))
        drawing.stroke(image, drawing.fixed_point(foot_px[None, rows]), colour)
    return image


def _with_density(scene: np.ndarray, foot_px: np.ndarray) -> np.ndarray:
    height, width = scene.shape[:2]
    counts, _ = np.histogramdd(foot_px[:, ::-1], (height, width), ((0, height), (0, width)))
    density = cv2.GaussianBlur(counts, (0, 0), _DENSITY_SIGMA_PX)
    heat = np.sqrt(density / max(density.max(), 1e-9))  # the root keeps quiet routes visible
    colours = cv2.applyColorMap((255 * heat).astype(np.uint8), cv2.COLORMAP_INFERNO)
    opacity = np.minimum(_OPACITY_PER_HEAT * heat, _MOST_OPACITY)[..., None]
    return (scene * (1 - opacity) + colours * opacity).astype(np.uint8)


def _draw_places(
    image: np.ndarray, places: list[dict], ground: GroundPlane | None, zoom: float
) -> None:
    for place in places:
        points_px = np.reshape(place.get("points_px", []), (-1, 2))
        if ground and place["points_m"]:
            points_px = ground.to_pixels(np.array(place["points_m"]))
        (outline,) = drawing.fixed_point(zoom * points_px[None])
        if len(outline):
            drawing.stroke(image, [outline], drawing.WHITE, 2, closed=True)
            left_px, top_px = outline[0] >> drawing.SUBPIXEL_BITS
            label = drawing.label(place["name"], _LABEL_PX, drawing.WHITE)
            drawing.paste(image, label, left_px, top_px)
