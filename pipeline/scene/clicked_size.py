"""Notices calibration points that were clicked on a larger or a smaller copy of the picture.

People can then have a believable height. But they seem to walk faster one way than another, and
to grow or shrink as they cross the view.
"""

from dataclasses import replace

import numpy as np

from pipeline.geometry.plane import GroundPlane
from pipeline.scene.ground import speed_costs
from pipeline.scene.samples import Samples

# The clicked picture over the source, for the usual pairs of streams and screenshots.
_SMALLER_SCALES = (1 / 4, 1 / 3, 1 / 2, 2 / 3)
_LARGER_SCALES = (4 / 3, 3 / 2, 2, 5 / 2, 3, 4, 6)
_EDGE_SLACK = 1.02
_MOST_OUTSIDE_SHARE = 0.5  # of the points; a cropped video may lose some of them
# On the benchmark clips, twice or half the size costs 35 or more, and a right size under 4.
_LEAST_COST_SAVED = 15.0
_MOST_SPREAD_KEPT = 0.7  # of people's heights; points may well lie in one corner of the picture
_LARGEST_LOG_DEVIATION = 0.3
_LEAST_SHARE_ON_GROUND = 0.95


def other_picture_scales(plane: GroundPlane) -> list[float]:
    """Those that the points' places suggest: they spill out of the frame, or huddle in a corner."""
    if plane.points_px is None or not plane.size_px:
        return []
    reach = (plane.points_px / plane.size_px).max() / _EDGE_SLACK
    return [scale for scale in (_LARGER_SCALES if reach > 1 else _SMALLER_SCALES) if scale >= reach]


def likelier_picture_size(plane: GroundPlane, samples: Samples | None) -> tuple[int, int] | None:
    """The size that the points were probably clicked at, or None if it is the plane's own."""
    scales = other_picture_scales(plane)
    if not scales or plane.points_px is None or not plane.size_px:
        return None
    scale = _scale_by_people(plane, scales, samples) if samples else None
    outside_share = (plane.points_px > plane.size_px).any(1).mean()
    if not scale and outside_share > _MOST_OUTSIDE_SHARE:
        scale = scales[0]
    return (round(scale * plane.size_px[0]), round(scale * plane.size_px[1])) if scale else None


def _scale_by_people(plane: GroundPlane, scales: list[float], samples: Samples) -> float | None:
    others = {
        scale: replace(plane, image_to_ground=plane.image_to_ground * [scale, scale, 1])
        for scale in scales
    }
    others = {scale: other for scale, other in others.items() if _holds(other, samples)}
    if not (others and _holds(plane, samples)):
        return None

    own_cost, *costs = speed_costs([plane, *others.values()], samples, plane)
    scale = list(others)[int(np.argmin(costs))]
    if own_cost - min(costs) < _LEAST_COST_SAVED:
        return None
    spread_kept = _height_spread(others[scale], samples) / _height_spread(plane, samples)
    return scale if scale > 1 or spread_kept < _MOST_SPREAD_KEPT else None


def _holds(plane: GroundPlane, samples: Samples) -> bool:
    return bool(np.isfinite(plane.to_metres(samples.foot_px)).mean() > _LEAST_SHARE_ON_GROUND)


def _height_spread(plane: GroundPlane, samples: Samples) -> float:
    """How much people's heights on this plane differ, in the log."""
    px_per_m, _ = plane.scales_at(samples.foot_px)
    log_heights = np.log(samples.stature_px / px_per_m)
    deviations = np.abs(log_heights - np.nanmedian(log_heights))
    return float(np.nanmean(np.minimum(deviations, _LARGEST_LOG_DEVIATION))) + 1e-3
