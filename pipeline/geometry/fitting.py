"""A ground plane from what a user measured: point pairs, a rectangle, a matrix or a scale."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from pipeline.errors import InputError
from pipeline.geometry.lens import Lens
from pipeline.geometry.plane import GroundPlane

_LEAST_PAIRS = 4  # a homography fits this many exactly
_FLATTEST = 0.01  # points whose breadth is less than this share of their length are on a line
_LARGEST_RELATIVE_ERROR = 0.1  # of the points' spread; past this they are not on one floor

# A pair is bad when the others agree far better without it.
_LEAST_KEPT_SHARE = 0.7  # leaving out more would be choosing the answer
_LEAST_SUSPECT_M = 0.3  # smaller errors are taken to be ordinary measuring,
_LEAST_SUSPECT_SHARE = 0.02  # and so is this share of the points' spread
_SUSPECT_SIGMAS = 5.0  # of the others' own errors
_RIVAL_SIGMAS = 3.0  # a second pair whose removal does as well, within this, may be the bad one
_LEAST_SIGMA_SHARE = 0.15  # of the least suspect error; no real measuring is better
_LEAST_ROBUST_PAIRS = 8  # from here the median error is usable, and shrugs off a second typo
_MOST_SUSPECTS = 30  # each one costs a fit

_MOST_FOLDS = 20  # of pairs that are left out in turn, to measure the error


class DisagreementError(InputError):
    """One of several pairs is wrong, and the rest cannot tell which."""

    def __init__(self, rows: list[int], numbers: Sequence[int], noun: str) -> None:
        *others, last = (str(numbers[row]) for row in rows)
        super().__init__(
            f"One of {noun} {', '.join(others)} and {last} is wrong, and the other points cannot "
            "tell which; check each of them, or add more points."
        )
        self.rows = rows


@dataclass(frozen=True)
class Fit:
    """A plane, and how well each pair agrees with it."""

    plane: GroundPlane
    errors_m: np.ndarray  # [N]
    bad_pairs: list[int]  # rows that disagree with the rest, and were left out


@dataclass(frozen=True)
class _Pairs:
    uv_px: np.ndarray
    undistorted_px: np.ndarray
    xy_m: np.ndarray
    lens: Lens | None

    def fit(self, kept: np.ndarray) -> tuple[GroundPlane, np.ndarray]:
        """The plane through the pairs in a mask, and every pair's error in metres."""
        # Survey coordinates run to millions of metres, which would swamp the fit's precision.
        origin_m = self.xy_m.mean(0).round()
        kept_px = self.undistorted_px[kept]
        matrix = cv2.findHomography(kept_px, self.xy_m[kept] - origin_m)[0]
        if matrix is None:
            matrix = np.full((3, 3), np.nan)
        middle_w = matrix[2] @ [*kept_px.mean(0), 1]
        plane = GroundPlane(matrix / middle_w, origin_m=origin_m, lens=self.lens)
        errors_m = np.hypot(*(plane.to_metres(self.uv_px) - self.xy_m).T)
        return plane, np.nan_to_num(errors_m, nan=np.inf)

    def suspects(self, kept: np.ndarray) -> list[int]:
        """The rows of a mask whose removal would each put the fit right. Empty if it is."""
        least_m = max(_LEAST_SUSPECT_M, _LEAST_SUSPECT_SHARE * _spread_m(self.xy_m))
        _, errors_m = self.fit(kept)
        misfit_m2 = np.sum(errors_m[kept] ** 2)
        if misfit_m2 < least_m**2:
            return []
        left_m = {}  # the others' errors without each row
        for row in np.flatnonzero(kept)[np.argsort(-errors_m[kept])[:_MOST_SUSPECTS]].tolist():
            others = kept.copy()
            others[row] = False
            if _spans_a_plane(self.xy_m[others]):
                left_m[row] = self.fit(others)[1][others]
        left_m2 = {row: np.sum(errors_m**2) for row, errors_m in left_m.items()}
        best = min(left_m2, key=left_m2.__getitem__, default=None)
        if best is None or not np.isfinite(left_m2[best]):
            return []

        sigma_m = max(_sigma_m(left_m[best]), _LEAST_SIGMA_SHARE * least_m)
        if misfit_m2 - left_m2[best] < max(least_m, _SUSPECT_SIGMAS * sigma_m) ** 2:
            return []
        as_good_m2 = left_m2[best] + (_RIVAL_SIGMAS * sigma_m) ** 2
        return sorted(row for row in left_m2 if left_m2[row] < as_good_m2)

    def checked_error_m(self, kept: np.ndarray) -> float | None:
        """Each pair against a fit without it. None unless every pair can be checked so."""
        rows = np.flatnonzero(kept)
        errors_m = []
        for fold in range(min(len(rows), _MOST_FOLDS)):
            left_out = rows[fold::_MOST_FOLDS]
            others = kept.copy()
            others[left_out] = False
            if not _spans_a_plane(self.xy_m[others]):
                return None
            errors_m += self.fit(others)[1][left_out].tolist()
        error_m = _rms(np.array(errors_m))
        return error_m if np.isfinite(error_m) else None


def fit_points(
    uv_px: np.ndarray,
    xy_m: np.ndarray,
    size_px: tuple[int, int] | None = None,
    lens: Lens | None = None,
) -> Fit:
    """Fit a homography to pixels [N, 2] and their floor positions [N, 2], without any bad pairs."""
    pairs = _checked_pairs(uv_px, xy_m, lens)
    kept = np.ones(len(uv_px), bool)
    while kept.sum() > max(_LEAST_PAIRS, _LEAST_KEPT_SHARE * len(kept)):
        suspects = pairs.suspects(kept)
        if suspects and kept.sum() == _LEAST_PAIRS + 1:  # any four pairs agree
            suspects = np.flatnonzero(kept).tolist()
        if len(suspects) > 1:
            raise DisagreementError(suspects, range(1, len(kept) + 1), "points")
        if not suspects:
            break
        kept[suspects] = False

    plane, errors_m = pairs.fit(kept)
    if not _rms(errors_m[kept]) < _LARGEST_RELATIVE_ERROR * _spread_m(xy_m):
        raise InputError(
            "These pairs fit no flat floor; check that each pixel goes with its own x and y, "
            "and that corners go in order."
        )
    plane = replace(plane, size_px=size_px, error_m=pairs.checked_error_m(kept))
    return Fit(plane, errors_m, np.flatnonzero(~kept).tolist())


def fit_rectangle(
    corners_px: np.ndarray,
    width_m: float,
    length_m: float,
    size_px: tuple[int, int],
    lens: Lens | None = None,
) -> Fit:
    """Fit a rectangle on the floor, whose corners [4, 2] go in order around its edge.

    The first corner is the origin, and the first side is the width, along x.
    """
    if not (width_m > 0 and length_m > 0):
        raise InputError("A rectangle's sides must be longer than 0 m; measure them and type both.")
    # Whichever way round the corners go, y is to the left of x as seen from above.
    clockwise = np.linalg.det(corners_px[[1, 3]] - corners_px[0]) > 0
    far_y_m = -length_m if clockwise else length_m
    corners_m = np.array([[0, 0], [width_m, 0], [width_m, far_y_m], [0, far_y_m]], float)
    return fit_points(corners_px, corners_m, size_px, lens)


def from_matrix(
    matrix: np.ndarray, row_first: bool, size_px: tuple[int, int], lens: Lens | None = None
) -> GroundPlane:
    """From a homography that takes (u, v, 1) or, with `row_first`, (v, u, 1) to metres."""
    if row_first:
        matrix = matrix[:, [1, 0, 2]]
    # The origin and the scale of w are set near the picture's bottom, which is floor if any is.
    x, y, w = matrix @ [size_px[0] / 2, 0.9 * size_px[1], 1]
    if not w or not np.linalg.det(matrix):
        raise InputError(
            "The matrix maps the picture onto a line; give a homography from pixels to metres."
        )
    origin_m = np.array([x / w, y / w]).round()
    about_origin = matrix - np.outer([*origin_m, 0], matrix[2])
    return GroundPlane(about_origin / w, size_px, "measured", origin_m, lens)


def from_scale(
    metres_per_px: float, size_px: tuple[int, int], lens: Lens | None = None
) -> GroundPlane:
    """For a camera that looks straight down. The origin is at the bottom left, and y points up."""
    if not 0 < metres_per_px < np.inf:
        raise InputError("The scale must be more than 0; give the metres that one pixel covers.")
    height_m = metres_per_px * size_px[1]
    matrix = np.array([[metres_per_px, 0, 0], [0, -metres_per_px, height_m], [0, 0, 1]])
    return GroundPlane(matrix, size_px, lens=lens)


def _checked_pairs(uv_px: np.ndarray, xy_m: np.ndarray, lens: Lens | None) -> _Pairs:
    distinct = len(np.unique(uv_px, axis=0))
    if distinct < _LEAST_PAIRS:
        raise InputError(
            f"A calibration needs at least {_LEAST_PAIRS} different points and has {distinct}; "
            "add more, well spread over the floor."
        )
    undistorted_px = lens.undistort(uv_px) if lens else uv_px
    if not np.isfinite(undistorted_px).all():
        raise InputError(
            "A point lies outside what the lens model covers; "
            "check the focal length and the distortion."
        )
    if not (_spans_a_plane(undistorted_px) and _spans_a_plane(xy_m)):
        raise InputError(
            "The calibration points lie on or near one line; "
            "choose at least 4 of which no three are in line."
        )
    return _Pairs(uv_px, undistorted_px, xy_m, lens)


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _spread_m(xy_m: np.ndarray) -> float:
    return _rms(np.hypot(*(xy_m - xy_m.mean(0)).T))


def _sigma_m(errors_m: np.ndarray) -> float:
    """The error of measuring along one axis, from the errors [N] that a fit has left."""
    spare = len(errors_m) - _LEAST_PAIRS
    if not spare:
        return 0.0
    # For errors that are normal along each axis, the median distance is 0.83 of the mean square's.
    is_robust = len(errors_m) >= _LEAST_ROBUST_PAIRS
    rms_m = min(_rms(errors_m), np.median(errors_m) / 0.83 if is_robust else np.inf)
    return float(rms_m * np.sqrt(len(errors_m) / (2 * spare)))


def _spans_a_plane(points: np.ndarray) -> bool:
    """True unless all the points, or all but one, are on a line."""
    points = np.unique(points, axis=0)
    count = len(points)
    if count < _LEAST_PAIRS:
        return False
    points = points - points.mean(0)
    scatter = points.T @ points
    share_of_each = count / (count - 1) * points[:, :, None] * points[:, None]
    across, along = np.linalg.eigvalsh(scatter - share_of_each).T
    return bool((across > _FLATTEST**2 * along).all())
