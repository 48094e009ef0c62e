"""How far one picture of a scene has moved against another."""

import math

import cv2
import numpy as np

from pipeline.geometry.motion import carried, displacement_px, enlarged

LEAST_MOTION_PX = 0.8  # resampling for less would blur more than it corrects
_LONGEST_SIDE_PX = 640  # larger pictures are reduced by a whole factor
_CORNERS = 90
_CORNER_QUALITY = 0.002  # low, so that a plain floor still gives some
_CORNERS_ALONG_SIDE = 16  # at most, which spreads them out
_LEAST_AGREEING = 10
_STILL_PX = 0.2
_LEAST_STILL_SHARE = 0.4
_AGREEING_PX = 0.5
_LEAST_AGREEING_SHARE = 0.3
_WHOLE_PIXEL_SLACK_PX = 1.5
_FLOW: dict = {
    "winSize": (15, 15),
    "minEigThreshold": 1e-5,
    "criteria": (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 0.02),
}


class Landmarks:
    """Corners spread over a reference picture, to be found again in later ones."""

    def __init__(self, reference: np.ndarray) -> None:
        self._factor = math.ceil(max(reference.shape) / _LONGEST_SIDE_PX)
        self._grey = self._reduced(reference)
        self._detail = _detail(self._grey)
        spacing_px = max(self._grey.shape) / _CORNERS_ALONG_SIDE
        corners = cv2.goodFeaturesToTrack(self._grey, _CORNERS, _CORNER_QUALITY, spacing_px)
        self._corners = np.empty((0, 1, 2), np.float32) if corners is None else corners

    def motion_to(self, image: np.ndarray, people: np.ndarray | None = None) -> np.ndarray | None:
        """The similarity [3, 3] from the reference's pixels to the image's, if enough agree on one.

        Landmarks under `people`, a mask of any resolution, are left out: someone close to the
        camera would outvote the room.
        """
        corners = self._corners
        if people is not None:
            on_mask = corners[:, 0] / self._grey.shape[::-1] * people.shape[::-1]
            column, row = on_mask.astype(int).T
            corners = corners[~people[row, column]]
        if len(corners) < _LEAST_AGREEING:
            return None
        before, after = self._followed(corners, self._reduced(image))
        if len(before) < _LEAST_AGREEING:
            return None
        # A fixed camera is the likeliest story, and a crowd that walks one way must not outvote it.
        still = np.hypot(*(after - before).T) < _STILL_PX
        if still.sum() >= max(_LEAST_AGREEING, _LEAST_STILL_SHARE * len(before)):
            return np.eye(3)
        matrix, agreeing = cv2.estimateAffinePartial2D(
            before, after, ransacReprojThreshold=_AGREEING_PX, maxIters=300
        )
        least_agreeing = max(_LEAST_AGREEING, _LEAST_AGREEING_SHARE * len(before))
        if matrix is None or agreeing.sum() < least_agreeing:
            return None
        return enlarged(np.vstack([matrix, [0, 0, 1]]), self._factor)

    def _followed(self, corners: np.ndarray, grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The corners that were found again [N, 2], and where."""
        rough, _, _ = cv2.calcOpticalFlowPyrLK(
            self._grey, grey, corners, corners.copy(), maxLevel=3, **_FLOW
        )
        from_rough: dict = {"maxLevel": 0, "flags": cv2.OPTFLOW_USE_INITIAL_FLOW} | _FLOW
        exact, found, _ = cv2.calcOpticalFlowPyrLK(
            self._detail, _detail(grey), corners, rough, **from_rough
        )
        return corners[found > 0], exact[found > 0]

    def _reduced(self, image: np.ndarray) -> np.ndarray:
        scale = 1 / self._factor
        return cv2.resize(in_grey(image), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def in_grey(image: np.ndarray) -> np.ndarray:
    """From BGR, or from grey."""
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image


def _detail(grey: np.ndarray) -> np.ndarray:
    """Optical flow reads a change of light as motion, so its last step sees only fine detail."""
    return cv2.addWeighted(grey, 2, cv2.blur(grey, (9, 9)), -2, 128)


def without_blur(motion: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The nearest whole-pixel shift, if that is close enough: it can be repeated without loss."""
    centre = np.array([[shape[1] / 2, shape[0] / 2]])
    shift = np.eye(3)
    shift[:2, 2] = (carried(centre, motion) - centre)[0].round()
    error_px = displacement_px(motion @ np.linalg.inv(shift), shape)
    return shift if error_px < _WHOLE_PIXEL_SLACK_PX else motion


def moved(image: np.ndarray, motion: np.ndarray, filler: np.ndarray) -> np.ndarray:
    """The image after the motion, with `filler` showing where it no longer reaches."""
    quality = cv2.INTER_NEAREST if motion[0, 0] == 1 else cv2.INTER_CUBIC
    size = image.shape[1::-1]
    return cv2.warpPerspective(image, motion, size, filler.copy(), quality, cv2.BORDER_TRANSPARENT)
