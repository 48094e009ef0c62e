"""A small picture of a camera's view, by which to know that view again in any light."""

from collections.abc import Iterator
from functools import cached_property

import cv2
import numpy as np

from pipeline.geometry.motion import displacement_px, enlarged
from pipeline.scene import registration

_LONGEST_SIDE_PX = 480
_JPEG_QUALITY = 70  # about 25 kB

# The comparison of edges, in square tiles of the small picture at half its size.
_TILE_PX = 16
_FAINTEST_EDGE = 6.0  # as Sobel's filter gives it: under one grey level a pixel
_LEAST_EDGE_ENERGY = 0.04  # a plainer tile says nothing either way
_AGREEING_CORRELATION = 0.35
_LEAST_TILES = 12
_MOST_PEOPLE_SHARE = 0.3  # of a tile
# Of the tiles. On the benchmark cameras the same view gives over 0.3, and another under 0.1.
_SAME_VIEW_SHARE = 0.25
_CROWDED_VIEW_SHARE = 0.1  # where people hide most of it
_LEAST_GAIN = 0.15  # a motion must explain this much more than standing still does

_MOST_FLOW_PX = 8  # in the small picture
_FEATURE_SCALE = 0.6  # SIFT doubles its picture, and costs a third as much at this size
_MOST_FEATURES = 800
_FEATURE_CONTRAST = 0.015  # under SIFT's usual 0.04, for plain floors
_DISTINCT_RATIO = 0.75  # Lowe's test, which also drops the repeats of a tiled floor
_INLIER_PX = 1.5
_LEAST_INLIERS = 15


class Reference:
    """`image` is BGR or grey. Motions [3, 3] are in the pixels of the picture that is passed."""

    def __init__(self, image: np.ndarray) -> None:
        scale = min(1, _LONGEST_SIDE_PX / max(image.shape))
        size_px = max(1, round(scale * image.shape[1])), max(1, round(scale * image.shape[0]))
        self._grey = _grey(image, size_px)

    @classmethod
    def from_jpeg(cls, jpeg: bytes) -> "Reference":
        """From what `jpeg` gave."""
        return cls(np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_GRAYSCALE)))

    @cached_property
    def jpeg(self) -> bytes:
        """The picture, as a calibration stores it."""
        quality = [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY]
        return cv2.imencode(".jpg", self._grey, quality)[1].tobytes()

    def locate(
        self,
        image: np.ndarray,
        expected: np.ndarray,
        people: np.ndarray | None = None,
        closely: bool = False,
        presume: bool = True,
    ) -> np.ndarray | None:
        """The homography from this view to the image's, or None if it shows another view.

        It is `expected` itself if that fits or, with `presume`, if too little shows to tell.
        Only `closely` finds a move of a few pixels, at ten times the cost. `people` is a mask of
        any size, to leave out.
        """
        grey = _grey(image, self._grey.shape[::-1])
        zoom = image.shape[1] / grey.shape[1]
        expected_motion = enlarged(expected, 1 / zoom)
        as_expected = self._agreement_after(expected_motion, grey, people)
        same_view_share = _SAME_VIEW_SHARE
        if as_expected is None and people is not None:  # they leave too little, so judge it all
            people = None
            as_expected = self._agreement_after(expected_motion, grey, None)
            same_view_share = _CROWDED_VIEW_SHARE
        is_as_expected = presume if as_expected is None else as_expected >= same_view_share
        if is_as_expected and not closely:
            return expected

        least = max(_SAME_VIEW_SHARE, (as_expected or 0) + _LEAST_GAIN)
        if least <= 1:
            for motion in self._possible_motions(grey, people):
                if (
                    motion is not None
                    and (self._agreement_after(motion, grey, people) or 0) >= least
                ):
                    return enlarged(motion, zoom)
        return expected if is_as_expected else None

    def _agreement_after(
        self, motion: np.ndarray, grey: np.ndarray, people: np.ndarray | None
    ) -> float | None:
        moved = cv2.warpPerspective(self._grey, motion, grey.shape[::-1], borderValue=128)
        return _agreement(moved, grey, people)

    def _possible_motions(
        self, grey: np.ndarray, people: np.ndarray | None
    ) -> Iterator[np.ndarray | None]:
        """Optical flow is quick, and copes with a plain floor. Features fit a large turn better."""
        flow = registration.Landmarks(self._grey).motion_to(grey, people)
        is_small = flow is not None and displacement_px(flow, grey.shape) < _MOST_FLOW_PX
        if is_small:
            yield flow
        yield self._matched_motion(grey, people)
        if not is_small:
            yield flow

    @cached_property
    def _features(self) -> tuple[np.ndarray, np.ndarray]:
        return _features(self._grey)

    def _matched_motion(self, grey: np.ndarray, people: np.ndarray | None) -> np.ndarray | None:
        before_px, before_looks = self._features
        after_px, after_looks = _features(grey, people)
        if min(len(before_px), len(after_px)) < _LEAST_INLIERS:
            return None
        matches = [
            (best.queryIdx, best.trainIdx)
            for best, second in cv2.BFMatcher().knnMatch(before_looks, after_looks, k=2)
            if best.distance < _DISTINCT_RATIO * second.distance
        ]
        if len(matches) < _LEAST_INLIERS:
            return None
        before, after = np.transpose(matches)
        motion, inliers = cv2.findHomography(
            before_px[before], after_px[after], cv2.USAC_ACCURATE, _INLIER_PX
        )
        return motion if motion is not None and inliers.sum() >= _LEAST_INLIERS else None


def _grey(image: np.ndarray, size_px: tuple[int, ...]) -> np.ndarray:
    """Stretched to the full range of levels, so that dim pictures have edges too."""
    grey = cv2.resize(registration.in_grey(image), size_px, interpolation=cv2.INTER_AREA)
    return cv2.convertScaleAbs(grey, alpha=255 / max(int(grey.max()), 32))


def _features(grey: np.ndarray, people: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """SIFT's places [N, 2] and descriptors [N, 128]."""
    small = cv2.resize(
        grey, None, fx=_FEATURE_SCALE, fy=_FEATURE_SCALE, interpolation=cv2.INTER_AREA
    )
    even = cv2.createCLAHE(clipLimit=3).apply(small)
    free = None if people is None else cv2.resize((~people).view(np.uint8), small.shape[::-1])
    sift = cv2.SIFT.create(_MOST_FEATURES, contrastThreshold=_FEATURE_CONTRAST)
    keypoints, looks = sift.detectAndCompute(even, free)
    return np.array([keypoint.pt for keypoint in keypoints]) / _FEATURE_SCALE, looks


def _agreement(first: np.ndarray, second: np.ndarray, people: np.ndarray | None) -> float | None:
    """The share of tiles whose edges match, or None if too few have any.

    Each tile has one vote, so that a burnt-in clock or a bright lamp cannot decide it.
    """
    first_edges = _tiled_edges(first)
    second_edges = _tiled_edges(second)
    first_energy = np.mean(np.abs(first_edges) ** 2, 2)
    second_energy = np.mean(np.abs(second_edges) ** 2, 2)
    judged = np.minimum(first_energy, second_energy) > _LEAST_EDGE_ENERGY
    if people is not None:
        grid_size = judged.shape[::-1]
        shares = cv2.resize(people.astype(np.float32), grid_size, interpolation=cv2.INTER_AREA)
        judged &= shares < _MOST_PEOPLE_SHARE
    if judged.sum() < _LEAST_TILES:
        return None
    covariance = np.mean((first_edges * second_edges.conj()).real, 2)
    agrees = covariance > _AGREEING_CORRELATION * np.sqrt(first_energy * second_energy)
    return float(agrees[judged].mean())


def _tiled_edges(grey: np.ndarray) -> np.ndarray:
    """[rows, columns, pixels of a tile]: the direction of edges, less each tile's usual one.

    Angles are doubled, because infrared light can turn a dark side of an edge into the bright one.
    """
    rows, columns = (max(1, side // (2 * _TILE_PX)) for side in grey.shape)
    small = cv2.resize(grey, (columns * _TILE_PX, rows * _TILE_PX), interpolation=cv2.INTER_AREA)
    smooth = cv2.GaussianBlur(small.astype(np.float32), (0, 0), 0.8)
    gradient = cv2.Sobel(smooth, -1, 1, 0) + 1j * cv2.Sobel(smooth, -1, 0, 1)
    strength = np.abs(gradient)
    faint = _FAINTEST_EDGE + np.median(strength)  # the picture's own noise counts as faint
    edges = gradient**2 / (strength**2 + faint**2)
    tiles = edges.reshape(rows, _TILE_PX, columns, _TILE_PX).swapaxes(1, 2)
    tiles = tiles.reshape(rows, columns, -1)
    return tiles - tiles.mean(2, keepdims=True)
