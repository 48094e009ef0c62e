"""How large people are in each part of the picture."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from pipeline.geometry import boxes
from pipeline.geometry.size_fit import fit_size

# Of the log of a size, in each round of the fit. The first takes in people near the lens.
_TOLERANCES = (1.5, 0.8, 0.5, 0.4, 0.3, 0.3)
_STIFFNESS = (1.0, 0.01)  # cameras are seldom rolled, and nearly always tilted
_LEAST_FIT = 0.3  # a box that fits worse does not widen the range
_RANGE_QUANTILES = (0.02, 0.98)
_RANGE_SLACK = (0.9, 1.15)
# Smaller people are near the horizon. They would take most of the detector's pixels, and a pixel
# is metres there.
_MOST_RANGE = 3.0
UPRIGHT_ASPECT = 1.7  # height over width


@dataclass(frozen=True)
class SizeField:
    """The extent of a person's box, as a plane over the picture, held within what was seen."""

    at_origin_px: float
    slope: tuple[float, float] = (0.0, 0.0)  # for each pixel across and down
    range_px: tuple[float, float] = (0.0, np.inf)
    upright: bool = True  # whether boxes are mostly much taller than wide
    turns: int = 0  # it describes the picture after this many quarter turns, anticlockwise

    @classmethod
    def uniform(cls, extent_px: float) -> Self:
        """The same size everywhere."""
        return cls(extent_px, range_px=(extent_px, extent_px))

    def at(self, u_px: float, v_px: float) -> float:
        """The extent in pixels of someone centred there."""
        extent_px = self.at_origin_px + self.slope[0] * u_px + self.slope[1] * v_px
        return min(max(extent_px, self.range_px[0]), self.range_px[1])

    def ratios(self, xyxy_px: np.ndarray) -> np.ndarray:
        """[N]: the extent of each box over that of a person in its place."""
        expected_px = self.at_origin_px + boxes.centres(xyxy_px) @ self.slope
        return boxes.extents(xyxy_px) / expected_px.clip(*self.range_px)

    @classmethod
    def fit(cls, xyxy_px: np.ndarray, frame_height_px: int) -> Self:
        """From boxes [N, 4] that are nearly all whole people."""
        extent_px = boxes.extents(xyxy_px)
        fit = fit_size(
            boxes.centres(xyxy_px),
            extent_px,
            usual_px=float(np.median(extent_px)),
            frame_height_px=frame_height_px,
            weightings=[partial(_closeness, tolerance=each) for each in _TOLERANCES],
            stiffness=_STIFFNESS,
        )
        closeness = _closeness(fit.ratios, _TOLERANCES[-1])
        fitting_px = extent_px[closeness >= min(_LEAST_FIT, closeness.max())]
        low_px, high_px = (np.quantile(fitting_px, _RANGE_QUANTILES) * _RANGE_SLACK).tolist()
        low_px = max(low_px, high_px / _MOST_RANGE)
        width_px, height_px = boxes.sizes(xyxy_px).T
        upright = bool(np.median(height_px / width_px) > UPRIGHT_ASPECT)
        return cls(fit.at_origin_px, (fit.slope_u, fit.slope_v), (low_px, high_px), upright)


def _closeness(ratios: np.ndarray, tolerance: float) -> np.ndarray:
    return np.exp(-0.5 * (np.log(ratios) / tolerance) ** 2) + 1e-9
