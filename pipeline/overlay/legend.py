"""The words on the picture: what the regions mean, and what is wrong with the camera."""

from functools import lru_cache

import cv2
import numpy as np

from pipeline.core.types import BLINDNESS_TEXTS, TICK_S, Sight
from pipeline.overlay import drawing
from pipeline.overlay.regions import LAYER_STRENGTHS, layer_leads

# By the kind of ground plane.
GROUND_NOTES = {
    "measured": "",
    "estimated": "metres estimated",
    "image": "image plane, not to scale",
    None: "learning the ground plane",
}
_SWATCH_COLOUR = (255, 190, 70)


def trouble_of(sight: Sight) -> str | None:
    """One line on why results are withheld, if they are."""
    if sight.blind:
        return f"{BLINDNESS_TEXTS[sight.blind].capitalize()}: people may be missed"
    if sight.camera_moves:
        return "The camera has moved: no metres, forecasts or counts"
    if sight.misfit:
        return "The calibration does not fit these people: no metres or forecasts"
    return None


@lru_cache(maxsize=16)
def legend(text_px: int, horizon_leads: int, probability: float, note: str) -> np.ndarray:
    """An image with a swatch for each layer of the regions, the nearest first, and then a note."""
    image = np.full((round(1.9 * text_px), 50 * text_px, 3), drawing.INK, np.uint8)
    baseline_px = round(1.3 * text_px)

    def write(text: str, left_px: int, colour: drawing.Colour) -> int:
        end_px = drawing.write(image, text, (left_px, baseline_px), text_px, colour)
        return end_px + text_px * 2 // 3

    left_px = write(f"{probability:.0%} regions at", text_px // 2, drawing.GREY)
    layers = list(zip(layer_leads(horizon_leads), LAYER_STRENGTHS, strict=True))
    for leads, strength in reversed(layers):
        corners_px = (left_px, text_px // 2), (left_px + text_px, baseline_px + 1)
        cv2.rectangle(image, *corners_px, _swatch_colour(strength), cv2.FILLED)
        left_px = write(f"{TICK_S * leads:.1f} s", left_px + text_px * 4 // 3, drawing.WHITE)
    if note:
        left_px = write(note, left_px + text_px // 2, drawing.AMBER)
    return image[:, :left_px]


def _swatch_colour(strength: float) -> list[float]:
    channels = zip(drawing.INK, _SWATCH_COLOUR, strict=True)
    return [dark + strength**2 * (full - dark) for dark, full in channels]
