"""Where two pictures differ, on a coarse grid."""

import math

import cv2
import numpy as np

from pipeline.geometry.cells import CELL_PX

_CHANGE_LEVELS = 11  # above the noise and the codec's flicker in the benchmark clips
_CHANNEL_WEIGHTS = np.full((1, 3), 0.4)  # over a third, so that a change of hue alone counts


def coarse(image: np.ndarray) -> np.ndarray:
    """[H / 4, W / 4, 3]: the colour of each cell."""
    size = math.ceil(image.shape[1] / CELL_PX), math.ceil(image.shape[0] / CELL_PX)
    # Bilinear reduction reads only each cell's middle four pixels, at a quarter of the cost.
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def differing(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A mask of 0 and 255, from two coarse pictures."""
    strength = cv2.transform(cv2.absdiff(first, second), _CHANNEL_WEIGHTS)
    return cv2.threshold(strength, _CHANGE_LEVELS, 255, cv2.THRESH_BINARY)[1]


def share_of(mask: np.ndarray) -> float:
    """How much of a mask is set."""
    return cv2.countNonZero(mask) / mask.size
