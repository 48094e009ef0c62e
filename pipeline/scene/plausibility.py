"""Checks a calibration against the people in view, and guesses what is wrong with a bad one."""

from dataclasses import dataclass

import numpy as np

from pipeline.geometry import boxes
from pipeline.geometry.fitting import from_matrix
from pipeline.geometry.plane import GroundPlane
from pipeline.geometry.size_field import UPRIGHT_ASPECT
from pipeline.scene.clicked_size import likelier_picture_size, other_picture_scales
from pipeline.scene.samples import Samples

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}


@dataclass(frozen=True)
class _Sizes:
    """A measure of people's size, in metres. Each range is for the median of a camera's people."""

    name: str
    adult_m: float
    usual_m: tuple[float, float]  # outside it, their speeds must agree that something is wrong
    possible_m: tuple[float, float]


# The least are small children. From above, a low camera makes a head look twice its size, and
# others' detectors may box only the head.
_HEIGHTS = _Sizes("tall", 1.7, usual_m=(0.95, 2.3), possible_m=(0.6, 2.9))
_WIDTHS = _Sizes("across", 0.75, usual_m=(0.35, 1.6), possible_m=(0.15, 3.6))
_GROSS_FACTOR = 3.0  # beyond the possible; then one person is enough
_LEAST_PEOPLE = 4  # for any finer verdict; fewer may be a poster and a dog
_ENOUGH_PEOPLE = 8
_PLAIN_ODDNESS = 0.3
_STEEPEST_SINE = 0.8  # of the angle of view, up to which a box's height shows a person's

# A crowd of runners is fast but of the usual size, and so is a clip with a wrong frame rate.
_USUAL_SPEEDS_MPS = (0.6, 2.6)
_FASTEST_MPS = 10.0  # above a cycle lane's
_WALKING_STATURES_PER_S = 0.15
_LEAST_WALKS = 5
_LEAST_SHARE_ON_GROUND = 0.5


@dataclass(frozen=True)
class _Figures:
    """What a plane makes of the people. All are medians."""

    sizes: _Sizes
    size_m: float  # NaN if most people are off the plane
    speed_mps: float  # NaN if too few walk
    people: int

    @property
    def are_plausible(self) -> bool:
        slack = 1 if self.people >= _LEAST_PEOPLE else _GROSS_FACTOR
        least_m, greatest_m = self.sizes.possible_m
        if not least_m / slack < self.size_m < greatest_m * slack:
            return False
        if self.speed_mps > _FASTEST_MPS * slack:
            return False
        are_small = self.size_m < self.sizes.usual_m[0] and self.speed_mps < _USUAL_SPEEDS_MPS[0]
        are_large = self.size_m > self.sizes.usual_m[1] and self.speed_mps > _USUAL_SPEEDS_MPS[1]
        return self.people < _LEAST_PEOPLE or not (are_small or are_large)

    @property
    def are_usual(self) -> bool:
        return self.sizes.usual_m[0] < self.size_m < self.sizes.usual_m[1]

    @property
    def oddness(self) -> float:
        """0 for adults, and about 0.7 for people of twice or half their size."""
        return float(np.nan_to_num(abs(np.log(self.size_m / self.sizes.adult_m)), nan=np.inf))

    def __str__(self) -> str:
        if np.isnan(self.size_m):
            return "most people would be beyond the horizon"
        text = f"people would be {self.size_m:.3g} m {self.sizes.name}"
        return text if np.isnan(self.speed_mps) else f"{text} and walk at {self.speed_mps:.3g} m/s"


def misfit(plane: GroundPlane, samples: Samples | None) -> str | None:
    """Why these people cannot be on this plane, with the likely cause and its remedy."""
    whole = samples and samples.take(samples.whole)  # of the others, the feet may be out of view
    figures = _figures(plane, whole) if whole else None
    if whole and figures and not figures.are_plausible:
        readings = [(_figures(other, whole), remedy) for other, remedy in _other_readings(plane)]
        for other, remedy in sorted(readings, key=lambda reading: reading[0].oddness):
            if other.are_usual and other.are_plausible:
                return f"{figures}; {remedy}"
        if figures.are_usual:
            return f"{figures}; check the calibration, and give the true frame rate with --fps"
    clicked_px = likelier_picture_size(plane, whole or None)
    if clicked_px:
        return (
            "its points seem to have been clicked on a picture of about "
            f"{clicked_px[0]}x{clicked_px[1]}; give that picture's size to "
            "`stridecast calibrate --points-size`"
        )
    if figures and not figures.are_plausible:
        return (
            f"{figures}; check that it is for this camera, and its --unit and --points-size "
            "(if they really are so, set ground.check = false)"
        )
    return None


def invites_doubt(plane: GroundPlane, samples: Samples | None) -> bool:
    """Whether more people should be watched before a verdict."""
    if not (samples and is_conclusive(samples)) or other_picture_scales(plane):
        return True
    figures = _figures(plane, samples)
    return figures.oddness > _PLAIN_ODDNESS or not figures.are_plausible


def is_conclusive(samples: Samples) -> bool:
    """Whether they are enough people to vouch for a calibration."""
    return len(np.unique(samples.ids[samples.whole])) >= _ENOUGH_PEOPLE


def _other_readings(plane: GroundPlane) -> list[tuple[GroundPlane, str]]:
    """What the user may have meant, each with the way to say so."""
    readings = []
    for unit, metres in METRES_PER_UNIT.items():
        remedy = f"its lengths look like {unit}: give --unit {unit} to `stridecast calibrate`"
        readings.append((plane.scaled(metres), remedy))
    if plane.points_px is not None or not plane.size_px:  # it was not made from a matrix
        return readings
    for row_first in (False, True):
        # Undoing the order in which the matrix was read gives the one that the user had.
        given = plane.whole_matrix[:, [1, 0, 2]] if row_first else plane.whole_matrix
        inverse = from_matrix(np.linalg.inv(given), row_first, plane.size_px, plane.lens)
        remedy = (
            "its matrix looks like one from the ground to the image: "
            "give --inverse to `stridecast calibrate`"
        )
        readings.append((inverse, remedy))
    return readings


def _figures(plane: GroundPlane, samples: Samples) -> _Figures:
    people = len(np.unique(samples.ids))
    px_per_m, sine = plane.scales_at(samples.foot_px)
    on_ground = np.isfinite(px_per_m)
    if on_ground.mean() < _LEAST_SHARE_ON_GROUND:
        return _Figures(_HEIGHTS, np.nan, np.nan, people)
    shorter_px, longer_px = np.sort(boxes.sizes(samples.xyxy_px)).T
    if np.median(longer_px / shorter_px) > UPRIGHT_ASPECT and np.nanmedian(sine) < _STEEPEST_SINE:
        sizes = _HEIGHTS
        # A body's own depth keeps its box from shrinking as fast as the cosine does.
        size_px = longer_px / (np.sqrt(1 - sine**2) + 0.2 * sine)
    else:
        sizes = _WIDTHS
        size_px = boxes.extents(samples.xyxy_px)

    moves = samples.moves()
    statures_per_s = np.hypot(*(moves.end_px - moves.start_px).T) / moves.stature_px
    speeds_mps = moves.speed_mps(plane)[statures_per_s > _WALKING_STATURES_PER_S]
    has_walks = np.isfinite(speeds_mps).sum() >= _LEAST_WALKS
    speed_mps = np.nanmedian(speeds_mps) if has_walks else np.nan
    return _Figures(sizes, float(np.nanmedian(size_px / px_per_m)), float(speed_mps), people)
