"""What a detector must learn to ignore: leaves, tape, changing light, obstacles and clocks."""

import cv2
import numpy as np

from pipeline.research.rendering.floors import muted_colour, random_floor, scribble, smooth_noise
from pipeline.research.rendering.painter import with_gain
from pipeline.research.rendering.sensor import CANVAS_PX


def disturbed(rng: np.random.Generator, floor: np.ndarray) -> np.ndarray:
    """The floor, with what changes in an empty scene."""
    floor = floor.copy()
    if rng.random() < 0.2:
        _shake_leaves(rng, floor)
    if rng.random() < 0.2:  # tape and flags
        for _ in range(rng.integers(1, 4)):
            scribble(rng, floor, muted_colour(rng).tolist())
    if rng.random() < 0.25:
        floor = with_gain(floor, _patches_of_light(rng))
    if rng.random() < 0.25:
        floor = with_gain(floor, _shadows_and_glints(rng))
    return floor


def dappled(rng: np.random.Generator, images: list[np.ndarray]) -> list[np.ndarray]:
    """The same pictures in sunlight that falls through leaves, which move between them."""
    fleck_px = rng.uniform(8, 45)
    canopy = smooth_noise(rng, CANVAS_PX, fleck_px) + smooth_noise(rng, CANVAS_PX, 110)
    canopy -= rng.uniform(0, 1.2)
    sway = rng.uniform(0.1, 0.7)
    sharpness = rng.uniform(1.5, 6)
    shade = rng.uniform(0.25, 0.9)
    sun = rng.uniform(1.3, 3.5)
    lit = []
    for image in images:
        gaps = canopy + sway * smooth_noise(rng, CANVAS_PX, fleck_px)
        sunny = 0.5 + 0.5 * np.tanh(sharpness * gaps)
        lit.append(with_gain(image, (shade + (sun - shade) * sunny).astype(np.float32)))
    return lit


def add_obstacles(rng: np.random.Generator, images: list[np.ndarray]) -> np.ndarray:
    """Stand the same poles and signs in front of each image. Returns their mask of ones."""
    mask = np.zeros((CANVAS_PX, CANVAS_PX), np.uint8)
    for _ in range(rng.integers(1, 5)):
        u_px, v_px = rng.integers(0, CANVAS_PX, 2).tolist()
        if rng.random() < 0.4:
            pole_foot = (u_px + int(rng.normal(0, 15)), CANVAS_PX)
            cv2.line(mask, (u_px, 0), pole_foot, 1, thickness=int(rng.integers(2, 14)))
        if rng.random() < 0.4:
            sign_corner = (u_px + int(rng.integers(10, 50)), v_px + int(rng.integers(20, 60)))
            cv2.rectangle(mask, (u_px - 20, v_px), sign_corner, 1, cv2.FILLED)
        else:
            scribble(rng, mask, 1)
    surface = random_floor(rng, CANVAS_PX)
    for image in images:
        cv2.copyTo(surface, mask, image)
    return mask


def add_clock(rng: np.random.Generator, images: list[np.ndarray]) -> None:
    """Stamp another time on each image, in the same place."""
    corner = rng.integers(-20, CANVAS_PX, 2).tolist()
    font_scale = rng.uniform(0.5, 3)
    colour = [float(rng.choice([0, 255]))] * 3
    for image in images:
        text = "{:02}:{:02}:{:02}".format(*rng.integers(0, 60, 3))
        cv2.putText(image, text, corner, cv2.FONT_HERSHEY_SIMPLEX, font_scale, colour, 3)


def _shake_leaves(rng: np.random.Generator, floor: np.ndarray) -> None:
    foliage = (smooth_noise(rng, CANVAS_PX, 90) > 0.2).view(np.uint8)
    flicker = rng.uniform(10, 45) * smooth_noise(rng, CANVAS_PX, rng.uniform(3, 14))
    swayed = np.roll(floor, rng.integers(-5, 6, 2), (0, 1))
    cv2.copyTo(cv2.add(swayed, cv2.merge([flicker] * 3), dtype=cv2.CV_8U), foliage, floor)


def _patches_of_light(rng: np.random.Generator) -> np.ndarray:
    sharpness = float(rng.choice([0.7, 2, 8]))
    patches = np.tanh(sharpness * smooth_noise(rng, CANVAS_PX, rng.uniform(25, 140)))
    return 1 + rng.uniform(0.05, 0.35) * patches


def _shadows_and_glints(rng: np.random.Generator) -> np.ndarray:
    """The soft marks of things that are out of view."""
    gain = np.ones((CANVAS_PX, CANVAS_PX), np.float32)
    for _ in range(rng.integers(1, 5)):
        centre = rng.integers(0, CANVAS_PX, 2).tolist()
        axes = rng.integers(5, [25, 55]).tolist()
        angle_deg = rng.uniform(0, 180)
        cv2.ellipse(gain, centre, axes, angle_deg, 0, 360, rng.uniform(0.35, 1.4), cv2.FILLED)
    return cv2.GaussianBlur(gain, (0, 0), rng.uniform(2, 8))
