"""A ground plane from the people on it.

A person's stature in pixels is linear in the position of their feet and reaches zero at the
horizon. That fixes everything but the focal length, which sets how much depth is squeezed. People
walk as fast towards a camera as across its view, which fixes that.
"""

from dataclasses import replace

import numpy as np

from pipeline.core.types import MEAN_HEIGHT_M
from pipeline.geometry import boxes
from pipeline.geometry.plane import GroundPlane
from pipeline.geometry.size_fit import fit_size
from pipeline.scene.samples import Samples

_LEAST_SAMPLES = 5  # fewer say nothing about sizes or speeds

# No floor is in view when hardly anyone fits in the picture and people fill much of its height.
_LEAST_WHOLE_SHARE = 0.1
_CLOSE_STATURE_PER_FRAME_HEIGHT = 0.4

# Which way is down, for a camera on its side or upside down.
_CLEAR_LEAN = 0.15  # in statures, from box to feet, on average; from above it is about 0
_LEAST_ROLL_RAD = np.radians(25)  # less is left to the fit
_LYING_ASPECT = 1.7  # width over height

# The fit of stature to position. Slopes are in usual statures per frame height.
_STATURE_SPREAD = 0.07  # relative, of one sample
_MOST_INDEPENDENT_SAMPLES = 60  # samples of one person share that person's height
_OUTLIER_SCALE = 0.15  # the relative error at which a sample's weight is halved
_FIT_ROUNDS = 8
_SLOPE_ACROSS_SPREAD = 0.02  # across the direction in which people stand
_USUAL_SLOPE_DOWN = 0.4  # most cameras are tilted, so people lower in the picture are larger
_SLOPE_DOWN_SPREAD = 0.6  # wide enough to allow a view from straight above

# The focal lengths that are tried, from very wide to long, and a log-normal prior over them.
_FOCAL_PER_DIAGONAL = np.geomspace(0.25, 3.5, 60)
_USUAL_FOCAL_PER_DIAGONAL = 0.9  # a diagonal view of 58 degrees
_FOCAL_LOG_SPREAD = 0.5

# The comparison of walking speeds.
_WALKING_MPS = 0.45  # anyone slower is taken to be standing
_LARGEST_LOG_DEVIATION = 0.5  # a runner or a swapped id counts for no more than this
_LEAST_LOG_SPREAD = 0.02  # so that a few equal speeds are not taken as certainty
_SPEEDS_PER_WALKER = 3  # how many independent speeds one person's track is worth


def estimate_plane(everyone: Samples, size_px: tuple[int, int]) -> GroundPlane:
    """The likeliest ground of a picture of `size_px`."""
    whole = everyone.take(everyone.whole)
    usual_stature_px = float(np.median(everyone.stature_px))
    are_close = usual_stature_px > _CLOSE_STATURE_PER_FRAME_HEIGHT * size_px[1]
    if are_close and len(whole) < _LEAST_WHOLE_SHARE * len(everyone):
        return _image_plane(usual_stature_px, size_px)

    samples = whole if len(whole) >= _LEAST_SAMPLES else everyone
    samples, downwards = _stood_up(samples)
    stature = _fit_stature(samples, size_px, downwards)
    usual_foot_px = np.median(samples.foot_px, 0)
    planes = [
        _plane(stature, focal_px, usual_foot_px, downwards, size_px)
        for focal_px in _FOCAL_PER_DIAGONAL * np.hypot(*size_px)
    ]
    log_ratio = np.log(_FOCAL_PER_DIAGONAL / _USUAL_FOCAL_PER_DIAGONAL)
    prior_cost = 0.5 * (log_ratio / _FOCAL_LOG_SPREAD) ** 2
    first_guess = planes[int(prior_cost.argmin())]
    cost = prior_cost + speed_costs(planes, samples, first_guess)
    return planes[int(cost.argmin())]


def _image_plane(stature_px: float, size_px: tuple[int, int]) -> GroundPlane:
    """For a view with no floor: the picture itself, scaled so that a person is one unit."""
    scale = 1.0 / stature_px
    matrix = np.array([[scale, 0, 0], [0, -scale, scale * size_px[1]], [0, 0, 1]])
    return GroundPlane(matrix, size_px, "image")


def speed_costs(
    planes: list[GroundPlane], samples: Samples, first_guess: GroundPlane
) -> np.ndarray:
    """For each plane, the negative log-likelihood of the spread of walking speeds on it."""
    moves = samples.moves()
    walks = moves.take(moves.speed_mps(first_guess) > _WALKING_MPS)
    if len(walks) < _LEAST_SAMPLES:
        return np.zeros(len(planes))
    log_speeds = np.log([walks.speed_mps(plane) for plane in planes])
    deviations = np.abs(log_speeds - np.nanmedian(log_speeds, 1, keepdims=True))
    spread = np.nanmean(np.minimum(deviations, _LARGEST_LOG_DEVIATION), 1)
    independent_speeds = len(np.unique(walks.ids)) * _SPEEDS_PER_WALKER
    return independent_speeds * np.log(spread + _LEAST_LOG_SPREAD)


def _stood_up(samples: Samples) -> tuple[Samples, np.ndarray]:
    """The samples, and the unit vector [2] in the picture from people's heads to their feet."""
    centre_px = boxes.centres(samples.xyxy_px)
    lean = np.mean((samples.foot_px - centre_px) / samples.stature_px[:, None], 0)
    if np.hypot(*lean) > _CLEAR_LEAN and abs(np.arctan2(*lean)) > _LEAST_ROLL_RAD:
        return samples, lean / np.hypot(*lean)
    size_px = boxes.sizes(samples.xyxy_px)
    if np.median(size_px[:, 0] / size_px[:, 1]) < _LYING_ASPECT:
        return samples, np.array([0, 1.0])

    # The camera is on its side, and the detector took people to stand upright in their boxes.
    # They grow towards their feet, and their girth shows that best.
    covariance = np.cov(centre_px[:, 0], size_px[:, 1], ddof=0)[0, 1]
    downwards = np.array([1.0 if covariance > 0 else -1.0, 0])
    foot_px = centre_px + downwards * size_px / 2
    return replace(samples, foot_px=foot_px, stature_px=size_px[:, 0]), downwards


def _axes(downwards: np.ndarray) -> np.ndarray:
    """Rows [2, 2]: the picture's right and down, were the camera upright."""
    return np.array([[downwards[1], -downwards[0]], downwards])


def _fit_stature(samples: Samples, size_px: tuple[int, int], downwards: np.ndarray) -> np.ndarray:
    """(a, b, c) of stature_px = a u + b v + c, with u and v about the picture's centre."""
    full_weight = min(1.0, _MOST_INDEPENDENT_SAMPLES / len(samples)) / _STATURE_SPREAD**2

    def cauchy_weights(ratios: np.ndarray) -> np.ndarray:
        return full_weight / (1 + ((ratios - 1) / _OUTLIER_SCALE) ** 2)

    axes = _axes(downwards)
    fit = fit_size(
        (samples.foot_px - np.array(size_px) / 2) @ axes.T,
        samples.stature_px,
        usual_px=float(np.median(samples.stature_px)),
        frame_height_px=float(np.abs(downwards) @ size_px),
        weightings=[cauchy_weights] * _FIT_ROUNDS,
        stiffness=(1 / _SLOPE_ACROSS_SPREAD**2, 1 / _SLOPE_DOWN_SPREAD**2),
        prior_mean=(0.0, _USUAL_SLOPE_DOWN),
    )
    return np.array([*[fit.slope_u, fit.slope_v] @ axes, fit.at_origin_px])


def _plane(
    stature: np.ndarray,
    focal_px: float,
    usual_foot_px: np.ndarray,
    downwards: np.ndarray,
    size_px: tuple[int, int],
) -> GroundPlane:
    """The origin is under the camera. x runs to the right of an upright picture, and y away."""
    # The floor's axes, in the camera's frame.
    down = stature * [1, 1, 1 / focal_px]
    camera_height_m = MEAN_HEIGHT_M / np.linalg.norm(down)
    down /= np.linalg.norm(down)
    right = np.array([*_axes(downwards)[0], 0])
    right -= (right @ down) * down
    right /= np.linalg.norm(right)
    away = np.cross(right, down)

    width_px, height_px = size_px
    pixel_to_ray = np.array([[1, 0, -width_px / 2], [0, 1, -height_px / 2], [0, 0, focal_px]])
    ray_to_ground = np.array([camera_height_m * right, camera_height_m * away, down])
    matrix = ray_to_ground @ pixel_to_ray
    usual_w = matrix[2] @ [*usual_foot_px, 1]
    return GroundPlane(matrix / usual_w, size_px, "estimated")
