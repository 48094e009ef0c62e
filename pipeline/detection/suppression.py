"""Non-maximum suppression: one box for each person."""

import numpy as np

from pipeline.core.types import Detections
from pipeline.geometry import boxes
from pipeline.geometry.size_field import SizeField

# For the built-in network. Tuned with the costs in evidence.py.
_MOST_OVERLAP = 0.48
_MOST_OVERLAP_FROM_ABOVE = 0.32  # where one person cannot be behind another
# A box that lies this far inside a better one is a head, a bag or a pair of legs.
_PART_INSIDE = 0.66
# And a box that holds this much of a better one is that person with a shadow or a neighbour.
_WHOLE_HOLDS = 0.85
_WHOLE_SCORE_SHARE = 0.75


def suppress(found: Detections, most_overlap: float, drop_parts: bool = False) -> Detections:
    """Greedy, by score, which is also the order of the result."""
    found = found.take(np.argsort(-found.scores, kind="stable"))
    # Boxes can overlap much only if one holds the other's centre.
    outer, inner = boxes.points_inside(found.xyxy_px, boxes.centres(found.xyxy_px))
    area = boxes.areas(found.xyxy_px)
    shared = boxes.shared_areas(found.xyxy_px[outer], found.xyxy_px[inner])
    union = area[outer] + area[inner] - shared
    beats = shared > most_overlap * union
    if drop_parts:
        outer_score = found.scores[outer]
        inner_score = found.scores[inner]
        inside = shared / area[inner]
        beats |= (inside > _PART_INSIDE) & (outer < inner)
        beats |= (inside > _WHOLE_HOLDS) & (outer_score < _WHOLE_SCORE_SHARE * inner_score)

    winners = np.minimum(outer, inner)[beats]
    losers = np.maximum(outer, inner)[beats]
    kept = [True] * len(found)
    for winner, loser in sorted(zip(winners.tolist(), losers.tolist(), strict=True)):
        if kept[winner] and winner != loser:
            kept[loser] = False
    return found.take(np.array(kept, bool))


def one_each(found: Detections, sizes: SizeField | None, drop_parts: bool = True) -> Detections:
    """Suppression for the built-in networks, whose limit depends on the camera's angle."""
    from_above = sizes is not None and not sizes.upright
    most_overlap = _MOST_OVERLAP_FROM_ABOVE if from_above else _MOST_OVERLAP
    return suppress(found.take(found.scores > 0), most_overlap, drop_parts)
