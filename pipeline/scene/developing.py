"""Makes a frame into the picture that the scene and the detector work on."""

import math

import cv2
import numpy as np

_MOST_WORKING_PIXELS = 1920 * 1200  # more detail than this costs time and finds nobody new
_SAMPLE_SIZE = (64, 48)
_HIGHLIGHT_PERCENTILE = 99.5
_DIM_LEVEL = 64  # footage whose highlights are darker than this is brightened,
_BRIGHTENED_LEVEL = 160  # to here
_MOST_GAIN = 16.0
_GAIN_SLACK = 1.6  # each new gain upsets the background model, so it is changed seldom


def reduced(image: np.ndarray) -> np.ndarray:
    """Frames beyond about 1080p are reduced by a whole factor."""
    factor = math.ceil(math.sqrt(image.shape[0] * image.shape[1] / _MOST_WORKING_PIXELS))
    if factor == 1:
        return image
    return cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def gain_for(image: np.ndarray, last_gain: float = 1.0) -> float:
    """What makes dim footage readable. It stays at `last_gain` for as long as that will do."""
    samples = cv2.resize(image, _SAMPLE_SIZE, interpolation=cv2.INTER_NEAREST).max(2)
    highlight = max(float(np.percentile(samples, _HIGHLIGHT_PERCENTILE)), 1)
    if highlight > _DIM_LEVEL * (_GAIN_SLACK if last_gain > 1 else 1):
        return 1.0
    gain = min(_BRIGHTENED_LEVEL / highlight, _MOST_GAIN)
    will_do = last_gain > 1 and abs(math.log(gain / last_gain)) < math.log(_GAIN_SLACK)
    return last_gain if will_do else gain


def brightened(image: np.ndarray, gain: float) -> np.ndarray:
    """The image itself, at a gain of 1."""
    return image if gain == 1 else cv2.convertScaleAbs(image, alpha=gain)
