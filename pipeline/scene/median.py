"""The empty scene of a recording, as the median of frames from across it."""

from collections.abc import Sequence

import numpy as np

from pipeline.geometry.motion import displacement_px
from pipeline.scene import light, registration
from pipeline.scene.difference import coarse
from pipeline.scene.reference import Reference

_STRIP_ROWS = 16  # so that all the layers of a strip stay in the processor's cache


def aligned(images: Sequence[np.ndarray]) -> list[np.ndarray]:
    """The images that show the first one's view, each moved to match it, and all lit alike."""
    before = images[0]
    steady = [before]
    drift = np.eye(3)
    for image in images[1:]:
        motion = registration.Landmarks(before).motion_to(image)
        if motion is None:
            motion = Reference(before).locate(image, np.eye(3))
        if motion is None:
            continue
        before = image
        drift = motion @ drift
        if displacement_px(drift, image.shape) > registration.LEAST_MOTION_PX:
            back = registration.without_blur(np.linalg.inv(drift), image.shape)
            image = registration.moved(image, back, filler=steady[len(steady) // 2])
        steady.append(image)

    by_brightness = sorted(map(coarse, steady), key=np.mean)
    usual = by_brightness[len(steady) // 2]
    relit = []
    for image in steady:
        gain = light.gain_between(coarse(image), usual)
        relit.append(light.with_gain(image, gain) if light.exceeds(gain) else image)
    return relit


def median(images: Sequence[np.ndarray]) -> np.ndarray:
    """Pixel by pixel. A sorting network over strips is many times faster than `np.median`."""
    middle = len(images) // 2
    strips = []
    for top in range(0, max(1, len(images[0])), _STRIP_ROWS):
        layers = [image[top : top + _STRIP_ROWS] for image in images]
        # Bubble the greatest to the end, until the middle one is in its place.
        for done in range(middle + 1):
            for index in range(len(layers) - 1 - done):
                pair = layers[index : index + 2]
                layers[index] = np.minimum(*pair)
                layers[index + 1] = np.maximum(*pair)
        strips.append(layers[middle])
    return np.concatenate(strips)
