"""Things that move but are not people: what people wear, carry, push or drive."""

from itertools import pairwise

import numpy as np

from pipeline.research.rendering.shapes import Figure, Part, block, cloth_colour, part, place

_TYRE = np.array([22.0, 22, 22])
_OCTAGON_RAD = np.linspace(0, 2 * np.pi, 9)  # the first corner comes again at the end
# One line through a bicycle's tubes, from the rear hub to the front one: x and z.
_BICYCLE_FRAME_M = (
    (-0.45, 0.35),
    (-0.2, 0.92),
    (0, 0.3),
    (0.45, 0.85),
    (-0.2, 0.85),
    (0.45, 0.9),
    (0.6, 0.35),
)


def carried_things(rng: np.random.Generator) -> list[Part]:
    """For most people, nothing."""
    draw = rng.random()
    side = rng.choice([-1, 1])
    colour = cloth_colour(rng)
    if draw < 0.16:  # a rucksack
        bottom_m = rng.uniform(1.0, 1.15)
        return [block(colour, [-0.2], [-0.06, 0.06], [bottom_m, 1.3], rng.uniform(0.07, 0.12))]
    if draw < 0.34:  # a bag
        bottom_m = rng.uniform(0.4, 0.95)
        top_m = bottom_m + rng.uniform(0.05, 0.22)
        return [block(colour, [-0.1, 0.1], [0.3 * side], [bottom_m, top_m], 0.07)]
    if draw < 0.38:
        return suitcase(colour, side)
    if draw < 0.41:
        return pram(colour)
    if draw < 0.44:
        return bicycle(colour, 0.45 * side)
    return []


def wheeled_thing(rng: np.random.Generator) -> list[Part]:
    """Something that a person pushes or pulls. From above, it is about as large as they are."""
    colour = cloth_colour(rng)
    side = rng.choice([-1, 1])
    kinds = [pram(colour), suitcase(colour, side), _trolley(rng), bicycle(colour, 0.45 * side)]
    kind = rng.choice(len(kinds), p=[0.35, 0.35, 0.2, 0.1])
    return place(kinds[kind], np.zeros(2), rng.normal(0, 0.15), rng.uniform(0.85, 1.2))


def suitcase(colour: np.ndarray, side: int) -> list[Part]:
    """Behind whoever pulls it, on their left (1) or right (-1)."""
    case = block(colour, [-0.8, -0.65], [0.15 * side, 0.42 * side], [0.1, 0.6], 0.05)
    handle = part(_TYRE, (-0.65, 0.3 * side, 0.6, 0.015), (-0.2, 0.28 * side, 0.85, 0.015))
    return [case, handle]


def _trolley(rng: np.random.Generator) -> list[Part]:
    """Ahead of whoever pushes it, with a few things in it."""
    parts = [block(cloth_colour(rng), [0.55, 1.3], [-0.24, 0.24], [0.3, 0.7], 0.03)]
    for _ in range(rng.integers(4)):
        x_m = rng.uniform(0.65, 1.1)
        y_m = rng.uniform(-0.2, 0.05)
        parts.append(block(cloth_colour(rng), [x_m, x_m + 0.2], [y_m, y_m + 0.15], [0.85], 0.05))
    return parts


def hat(colour: np.ndarray, lean_m: float) -> Part:
    return part(colour, (1.5 * lean_m + 0.015, 0, 1.66, 0.095))


def umbrella(rng: np.random.Generator) -> list[Part]:
    """Eight panels. They count as the person's body, since from above little else shows."""
    colour = cloth_colour(rng) if rng.random() < 0.6 else rng.uniform(150, 255, 3)
    radius_m = rng.uniform(0.38, 0.52)
    x_m, y_m = rng.normal(0, 0.08, 2)
    top = (x_m, y_m, 1.98, 0.03)
    rim = [
        (x_m + radius_m * np.cos(angle), y_m + radius_m * np.sin(angle), 1.74, 0.02)
        for angle in _OCTAGON_RAD
    ]
    return [part(colour * rng.uniform(0.88, 1), top, *edge, is_body=True) for edge in pairwise(rim)]


def pram(colour: np.ndarray) -> list[Part]:
    """Ahead of whoever pushes it."""
    parts = [block(colour, [0.8, 1.2], [-0.1, 0.1], [0.5, 0.7], 0.14)]
    for y_m in (-0.24, 0.24):
        wheels = [part(_TYRE, (x_m, y_m, 0.11, 0.1)) for x_m in (0.7, 1.3)]
        handle = part(_TYRE, (0.4, y_m, 1.0, 0.018), (1.3, y_m, 0.12, 0.018))
        parts += [*wheels, handle]
    return parts


def bicycle(colour: np.ndarray, y_m: float) -> list[Part]:
    """`y_m` to the left of whoever wheels it."""
    parts = []
    for hub_m in (-0.45, 0.6):
        rim = [
            (hub_m + 0.33 * np.cos(angle), y_m, 0.35 + 0.33 * np.sin(angle), 0.022)
            for angle in _OCTAGON_RAD
        ]
        parts += [part(_TYRE, *edge) for edge in pairwise(rim)]
    joints = [(x_m, y_m, z_m, 0.022) for x_m, z_m in _BICYCLE_FRAME_M]
    parts += [part(colour, *tube) for tube in pairwise(joints)]
    handlebar = part(_TYRE, (0.42, y_m - 0.27, 1.02, 0.02), (0.42, y_m + 0.27, 1.02, 0.02))
    return [*parts, handlebar]


def car(rng: np.random.Generator, xy_m: np.ndarray, heading_rad: float) -> Figure:
    paint = cloth_colour(rng)
    glass = rng.uniform(15, 90) * np.array([1.2, 1.1, 1.0])
    half_length_m = rng.uniform(1.6, 2.3)
    height_m = rng.uniform(1.3, 1.9)

    sills = [(x * half_length_m, y, 0.95, 0.08) for x in (-0.8, 0.5) for y in (-0.72, 0.72)]
    roof = [(x * half_length_m, y, height_m, 0.08) for x in (-0.55, 0.2) for y in (-0.58, 0.58)]
    body = block(paint, [-half_length_m, half_length_m], [-0.68, 0.68], [0.42, 0.75], 0.2)
    parts = [body, part(glass, *sills, *roof), part(paint, *roof)]
    for y_m in (-0.68, 0.68):
        wheels = [(x * half_length_m, y_m, 0.3, 0.3) for x in (-0.65, 0.65)]
        lamps = [(x * (half_length_m + 0.12), 0.85 * y_m, 0.72, 0.11) for x in (-1, 1)]
        parts += [part(_TYRE, wheel) for wheel in wheels]
        parts += [part(cloth_colour(rng), lamp) for lamp in lamps]
    parts += [part(paint, *pillar) for pillar in zip(sills, roof, strict=True)]
    return Figure(place(parts, xy_m, heading_rad), xy_m)


def clutter(rng: np.random.Generator, xy_m: np.ndarray, heading_rad: float) -> Figure:
    """A crate, a door, a ball, a dog, a pram or a bicycle on its own."""
    colour = cloth_colour(rng)
    kind = rng.integers(6)
    x_m, y_m, z_m = rng.uniform(0.05, 0.6, 3)
    crate = block(colour, [-x_m, x_m], [-y_m, y_m], [0.05, 1.6 * z_m], 0.02)
    door = block(colour, [0], [-0.45, 0.45], [0, 2.1], 0.02)
    ball = part(colour, (0, 0, 0.2, 0.3 * x_m + 0.04))
    kinds = [[crate], [door], [ball], _dog(colour), pram(colour), bicycle(colour, 0)]
    return Figure(place(kinds[kind], xy_m, heading_rad), xy_m)


def _dog(colour: np.ndarray) -> list[Part]:
    trunk = part(colour, (-0.25, 0, 0.42, 0.11), (0.25, 0, 0.45, 0.12))
    head = part(colour, (0.4, 0, 0.6, 0.09), (0.52, 0, 0.56, 0.04))
    legs = [
        part(colour, (x_m, y_m, 0.4, 0.04), (x_m + y_m, y_m, 0.03, 0.03))
        for x_m in (-0.25, 0.25)
        for y_m in (-0.07, 0.07)
    ]
    return [trunk, head, *legs]
