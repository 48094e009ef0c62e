"""One rendered training crop: a frame, the background that a model would hold, and the truth."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from pipeline.research.rendering import staging
from pipeline.research.rendering.camera import Camera
from pipeline.research.rendering.distractions import add_clock, add_obstacles, dappled, disturbed
from pipeline.research.rendering.floors import random_floor, smooth_noise
from pipeline.research.rendering.painter import Light, Truth, paint
from pipeline.research.rendering.props import car, clutter
from pipeline.research.rendering.sensor import CANVAS_PX, OVERSAMPLE, Sensor
from pipeline.research.rendering.shapes import Figure

# Sizes of people, as the square root of a box's area.
_EXTENT_RANGE_PX = (16, 84)
_WALKER_RANGE_PX = (17, 62)
_PACKED_RANGE_PX = (17, 70)  # small ones too, or a distant group is taken for one person
_GIANT_RANGE_PX = (150, 260)  # too large to be wanted, so that a survey can tell the scale
_GIANT_SHARE = 0.04
_PACKED_SHARE = 0.22  # photographs seldom show a packed crowd from above
_DAPPLED_SHARE = 0.12  # flecks of sunlight look much like a crowd from above
_CROWD_SIZES = (0, 1, 2, 3, 5, 8, 13, 24)
_CROWD_SIZE_CHANCES = (0.08, 0.12, 0.17, 0.2, 0.17, 0.12, 0.09, 0.05)
# In grey levels, as a mean over the box. Asking for people whom nobody could see would teach the
# network to find them in noise.
_LEAST_CONTRAST = 3.5


@dataclass(frozen=True)
class Crop:
    """Both pictures are [128, 128, 3] bytes."""

    frame: np.ndarray
    background: np.ndarray
    truth: Truth


def render_crop(
    rng: np.random.Generator, floor: np.ndarray | None = None, walkers_only: bool = False
) -> Crop:
    """`floor` is a [256, 256, 3] picture of nobody; one is generated if it is left out.

    `walkers_only` leaves out packed crowds and large people.
    """
    if floor is None:
        floor = random_floor(rng, CANVAS_PX)
    camera, figures, is_packed = _random_cast(rng, walkers_only)
    light = _random_light(rng)
    folds = _random_folds(rng)
    floor_now = disturbed(rng, floor)
    if rng.random() < _DAPPLED_SHARE:
        floor, floor_now = dappled(rng, [floor, floor_now])
    frame, truth = paint(floor_now, figures, camera, light, folds)
    contrast = _box_means(cv2.absdiff(frame, floor_now), truth.xyxy_px)

    background = floor.copy()
    if is_packed and rng.random() < 0.6:  # a crowd that lingers leaves a smear of itself
        shifted = np.roll(frame, rng.integers(-20, 21, 2), (0, 1))
        smear = cv2.blur(shifted, rng.integers(5, 40, 2).tolist())
        background = _blended(smear, background, rng.uniform(0.3, 1.5))
    elif rng.random() < 0.2:  # ghosts: people who were learnt into the background and have left
        ghosts = staging.loose_crowd(rng, camera, rng.choice([1, 2, 4, 8]))
        with_ghosts, _ = paint(floor, ghosts, camera, light, folds)
        background = _blended(with_ghosts, background, rng.uniform(0.2, 1.6))
    if figures and rng.random() < 0.12:  # people who have begun to soak into it
        background = _blended(cv2.blur(frame, (7, 7)), background, rng.uniform(0.05, 0.45))

    visible = truth.visible
    if rng.random() < 0.3:
        obstacles = add_obstacles(rng, [frame, background])
        visible = visible * (1 - _box_means(obstacles, truth.xyxy_px))
    if rng.random() < 0.06:
        add_clock(rng, [frame, background])

    sensor = Sensor.random(rng)
    visible = visible * (contrast * sensor.contrast > _LEAST_CONTRAST)
    return Crop(
        sensor.record_frame(rng, frame),
        sensor.record_background(rng, background),
        replace(truth.shrunk(OVERSAMPLE), visible=visible),
    )


def _random_cast(rng: np.random.Generator, walkers_only: bool) -> tuple[Camera, list[Figure], bool]:
    """A camera, the people and things before it, and whether they are a packed crowd."""
    are_giants = rng.random() < _GIANT_SHARE
    is_packed = not (are_giants or walkers_only) and rng.random() < _PACKED_SHARE
    if is_packed:
        camera = staging.random_camera(rng, _PACKED_RANGE_PX, low_share=0.12)
        figures = staging.packed_crowd(rng, camera)
    else:
        usual_range_px = _WALKER_RANGE_PX if walkers_only else _EXTENT_RANGE_PX
        extent_range_px = _GIANT_RANGE_PX if are_giants else usual_range_px
        camera = staging.random_camera(rng, extent_range_px, low_share=0.35)
        count = rng.choice(_CROWD_SIZES, p=_CROWD_SIZE_CHANCES)
        figures = staging.loose_crowd(rng, camera, min(count, 2) if are_giants else count)

    for make_thing, chance in ((car, 0.12), (clutter, 0.15)):
        if rng.random() < chance:
            xy_m = staging.random_spot(rng, camera)
            figures.append(make_thing(rng, xy_m, staging.random_angle(rng)))
    return camera, figures, is_packed


def _random_light(rng: np.random.Generator) -> Light:
    lamps = rng.choice([0, 1, 2], p=[0.25, 0.6, 0.15])
    shadow_length = rng.choice([0.1, 0.4, 1.1])
    shadows_per_m = rng.normal(0, shadow_length, (lamps, 2))
    is_polished = rng.random() < 0.25
    return Light(
        shadows_per_m=tuple((x, y) for x, y in shadows_per_m),
        shadow_depth=rng.uniform(0.05, rng.choice([0.3, 0.7])),
        shadow_blur_px=float(np.exp(rng.uniform(0, 2.4))),
        highlight=rng.uniform(0, 0.45),
        reflection=rng.uniform(0.1, 0.7) if is_polished else 0.0,
        reflection_brightness=rng.choice([0, 0.5, 1]),
        reflection_blur_px=rng.uniform(2, 7),
    )


def _random_folds(rng: np.random.Generator) -> np.ndarray:
    creases = rng.uniform(0, 0.2) * smooth_noise(rng, CANVAS_PX, rng.uniform(3, 9))
    shading = 0.12 * smooth_noise(rng, CANVAS_PX, 22)
    return 1 + creases + shading


def _blended(top: np.ndarray, bottom: np.ndarray, opacity: float) -> np.ndarray:
    """An opacity above 1 counts as 1."""
    opacity = min(1.0, opacity)
    return cv2.addWeighted(top, opacity, bottom, 1 - opacity, 0)


def _box_means(image: np.ndarray, xyxy_px: np.ndarray) -> np.ndarray:
    corners = xyxy_px.clip(0, CANVAS_PX - 1).astype(int)
    patches = [image[top : bottom + 1, left : right + 1] for left, top, right, bottom in corners]
    return np.array([patch.mean() for patch in patches])
