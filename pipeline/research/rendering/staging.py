"""Where the camera and the people of a training crop stand."""

from dataclasses import replace

import numpy as np

from pipeline.research.rendering.camera import Camera
from pipeline.research.rendering.people import Person
from pipeline.research.rendering.props import hat, umbrella, wheeled_thing
from pipeline.research.rendering.sensor import CANVAS_PX, OVERSAMPLE
from pipeline.research.rendering.shapes import Figure

_LOW_ELEVATION_DEG = (5, 42)
_STEEP_ELEVATION_DEG = (35, 90)
_FARTHEST_M = 45
_LEAST_SPACING_M = 0.45  # in a loose crowd, so that bodies do not pass through each other
_RAINY_SHARE = 0.1  # of loose crowds
_UMBRELLA_SHARE = 0.6  # of the people in a rainy one
_LADEN_SHARE = 0.35  # of loose crowds, as at a station or a shop
_WHEELING_SHARE = 0.5  # of the people in a laden one
_DOORWAY_SHARE = 0.1  # of steep cameras: so low that a head is much larger than the feet
_DOORWAY_DISTANCE_M = (2.4, 3.4)


def random_camera(
    rng: np.random.Generator, extent_range_px: tuple[float, float], low_share: float
) -> Camera:
    """People in its crop have a size in that range, as the square root of their box's area."""
    is_low = rng.random() < low_share
    elevation_deg = rng.uniform(*(_LOW_ELEVATION_DEG if is_low else _STEEP_ELEVATION_DEG))
    # Under a wide lens that looks straight down, people lean outwards in every direction.
    any_way_up = rng.random() < np.interp(elevation_deg, [25, 45, 65], [0, 0.5, 0.9])
    roll_deg = rng.uniform(0, 360) if any_way_up else rng.normal(0, 3 + elevation_deg / 8)
    nearest_m = 6 if elevation_deg < _LOW_ELEVATION_DEG[1] else 3
    distance_m = float(np.exp(rng.uniform(np.log(nearest_m), np.log(_FARTHEST_M))))
    nearness_m = 0.7  # how much nearer to the lens a body is than the floor
    if not is_low and rng.random() < _DOORWAY_SHARE:
        distance_m = rng.uniform(*_DOORWAY_DISTANCE_M)
        nearness_m = 1.2

    elevation_rad = np.radians(elevation_deg)
    box_height_m = max(0.7, 1.7 * np.cos(elevation_rad) + 0.3 * np.sin(elevation_rad))
    extent_m = np.sqrt(0.65 * box_height_m)
    least, commonest, greatest = np.quantile(np.log(extent_range_px), [0, 0.55, 1])
    extent_px = OVERSAMPLE * np.exp(rng.triangular(least, commonest, greatest))
    px_per_m = extent_px / extent_m * (1 - nearness_m / distance_m)  # on the floor
    size_px = (CANVAS_PX, CANVAS_PX)
    return Camera.looking_at_origin(size_px, elevation_deg, distance_m, px_per_m, roll_deg)


def random_spot(rng: np.random.Generator, camera: Camera) -> np.ndarray:
    """A ground point whose person would be about in view."""
    distance_m = float(np.linalg.norm(camera.position_m))
    half_view_m = 0.55 * CANVAS_PX * distance_m / camera.focal_px
    across_m, up_m = rng.uniform(-half_view_m, half_view_m, 2)
    sine = camera.position_m[2] / distance_m
    waist_up_m = 0.85 * np.sqrt(1 - sine**2)
    along_m = (up_m - waist_up_m) / max(sine, 0.2)
    return np.array([across_m, np.clip(along_m, -0.3 * distance_m, 0.6 * distance_m)])


def random_angle(rng: np.random.Generator) -> float:
    return rng.uniform(0, 2 * np.pi)


def loose_crowd(rng: np.random.Generator, camera: Camera, count: int) -> list[Figure]:
    """Up to `count` people, alone and in groups, most of them walking."""
    figures: list[Figure] = []
    heading_rad = random_angle(rng)
    grouped_share = rng.uniform(0.1, 0.85)
    umbrella_share = _UMBRELLA_SHARE if rng.random() < _RAINY_SHARE else 0
    wheeling_share = _WHEELING_SHARE if rng.random() < _LADEN_SHARE else 0
    for _ in range(count):
        if figures and rng.random() < grouped_share:
            companion = figures[rng.integers(len(figures))]
            xy_m = companion.xy_m + rng.uniform(0.5, 1.1) * _random_direction(rng)
            heading_rad += rng.normal(0, 0.4)
        else:
            xy_m = random_spot(rng, camera)
            heading_rad = random_angle(rng)
        if any(np.hypot(*(xy_m - other.xy_m)) <= _LEAST_SPACING_M for other in figures):
            continue

        person = Person.random(rng)
        if rng.random() < umbrella_share:
            person = replace(person, extras=person.extras + umbrella(rng))
        elif rng.random() < wheeling_share:
            person = replace(person, extras=person.extras + wheeled_thing(rng))
        swing_rad = rng.uniform(0.15, 0.48) if rng.random() < 0.75 else rng.uniform(0, 0.1)
        figures.append(person.pose(xy_m, heading_rad, random_angle(rng), swing_rad))
    return figures


def packed_crowd(rng: np.random.Generator, camera: Camera) -> list[Figure]:
    """People shoulder to shoulder, as at a door or a stage. Some crowds dress alike."""
    heading_rad = random_angle(rng)
    disorder_rad = rng.choice([0.2, 0.6, 3])
    dark_share = rng.choice([0, 0.8])
    hat_share = rng.choice([0, 0, 0.3, 0.95])
    hats_match = rng.random() < 0.6
    matching_colour = rng.uniform(0, 255, 3)

    figures = []
    for xy_m in _packed_places(rng, camera):
        person = Person.random(rng, with_props=False)
        if rng.random() < dark_share:
            coat = rng.uniform(8, 50) + rng.uniform(0, 14, 3)
            person = replace(person, colours=person.colours | {"top": coat, "sleeve": coat})
        if rng.random() < hat_share:
            colour = matching_colour if hats_match else rng.uniform(0, 255, 3)
            person = replace(person, extras=[*person.extras, hat(colour, person.lean)])
        facing_rad = rng.normal(heading_rad, disorder_rad)
        figures.append(person.pose(xy_m, facing_rad, random_angle(rng), rng.uniform(0, 0.15)))
    return figures


def _packed_places(rng: np.random.Generator, camera: Camera) -> list[np.ndarray]:
    """Grows a cluster, by trying places beside those already taken."""
    spacing_m = rng.uniform(0.36, 0.6)
    places_m = [0.5 * random_spot(rng, camera)]
    for _ in range(rng.choice([25, 70, 160])):
        neighbour_m = places_m[rng.integers(len(places_m))]
        place_m = neighbour_m + spacing_m * rng.uniform(1, 1.25) * _random_direction(rng)
        waist_px = camera.project(np.array([*place_m, 1.0]))[0]
        in_view = np.abs(waist_px - CANVAS_PX / 2).max() < 0.62 * CANVAS_PX
        if in_view and np.linalg.norm(np.array(places_m) - place_m, axis=1).min() >= spacing_m:
            places_m.append(place_m)
    return places_m


def _random_direction(rng: np.random.Generator) -> np.ndarray:
    angle_rad = random_angle(rng)
    return np.array([np.cos(angle_rad), np.sin(angle_rad)])
