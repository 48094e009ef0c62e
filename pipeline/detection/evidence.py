"""Weighs what the networks say of a frame, with what a fixed camera knows.

People move, have a size for their place, and look like people to more than one network.
"""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.core.types import Detections, View
from pipeline.detection.second_opinion import SecondOpinion, Weighing
from pipeline.detection.suppression import one_each
from pipeline.geometry import boxes, cells

# All of these were tuned together, on the labelled clips in docs/benchmarks.md.
# How much of a box differs from the background: clutter, someone seated, and a passer-by.
_CHANGED_SHARES = (0, 0.06, 0.3)
_STILL_COSTS = (0.22, 0.14, 0)
_SIZE_RATIOS = np.log([0.3, 0.65])  # of a box to the people in its place
_SIZE_COSTS = (1.0, 0)  # a large box costs nothing: it may be someone near the lens
_APPEARANCE = Weighing(
    agreement=0.35,
    their_veto=0.25,
    our_veto=0.25,
    their_box_share=0.6,
    carried_box_share=0.0,
    their_recalls=(-1, 0),  # it is blind from no angle, so its veto always counts
    our_recalls=(0.75, 0.95),
)
_THIRD_PARTY = Weighing(
    agreement=0.3,
    their_veto=0.35,
    our_veto=0.0,  # it sees much that we cannot
    their_box_share=0.85,
    carried_box_share=0.7,
    their_recalls=(0.45, 0.85),
    our_recalls=(0.75, 0.95),
)
_THIRD_PARTY_SCORES = (0.1, 0.25, 0.5, 1)  # Ultralytics takes 0.25 for a person
_TRACKER_SCORES = (0.25, 0.55, 0.8, 1)
_WIDE_ASPECTS = (1.0, 1.7)  # width over height: someone seated, and a car
_WIDE_COST = 0.3
# One network's word alone counts for less than its score. Agreement earns that back.
_CHANGE_COST = 0.18
_APPEARANCE_COST = 0.05
_BLIND_RECALLS = (0.1, 0.25)  # where the change network is blind, no agreement can repay that
_LEAST_SCORE = 0.1  # the tracker ignores less
_SUSPECT_SCORE = 0.25  # below it, the boxes would cover most of a cluttered view
_GIANT_RATIO = 1.7  # to the camera's largest people; one such box hides much of the picture
_GIANT_SUSPECT_SCORE = 0.5
_FIXTURE_OVERLAP = 0.6  # someone who passes in front of a fixture seldom matches it so well


@dataclass(frozen=True)
class Candidates:
    """Each network's boxes in one frame, or None where it did not look."""

    by_change: Detections
    by_appearance: Detections | None = None
    by_third_party: Detections | None = None
    third_party_least_px: float = 0.0  # the extent of the smallest person whom it could see

    def suspects_px(self, view: View) -> np.ndarray:
        """The boxes [N, 4] that blurring must hide, though most would start no track."""
        looked = self.by_change, self.by_appearance, self.by_third_party
        found = Detections.join([each for each in looked if each is not None])
        least_score = np.full(len(found), _SUSPECT_SCORE)
        if view.sizes:
            is_giant = boxes.extents(found.xyxy_px) > _GIANT_RATIO * view.sizes.range_px[1]
            least_score[is_giant] = _GIANT_SUSPECT_SCORE
        return found.xyxy_px[found.scores >= least_score]


class Evidence:
    """For one camera, whose frames it is given in order."""

    def __init__(self) -> None:
        self._appearance = SecondOpinion(_APPEARANCE)
        self._third_party: SecondOpinion | None = None

    @property
    def change_recall(self) -> float:
        """The share of the moving people whom the change network finds, on this camera."""
        return self._appearance.our_recall.value

    def forget_verdicts(self) -> None:
        """When the picture has jumped. What is known of each network on this camera stays."""
        self._appearance.forget_verdicts()
        if self._third_party:
            self._third_party.forget_verdicts()

    def people(self, candidates: Candidates, view: View) -> Detections:
        """One detection for each likely person, in the pixels of `view.image`."""
        found = _by_change(candidates.by_change, view)
        if candidates.by_appearance is None:
            found = self._appearance.carry(found, view)
        else:
            by_appearance = _by_appearance(candidates.by_appearance, view, self.change_recall)
            found = self._appearance.join(found, by_appearance, view)

        theirs = candidates.by_third_party
        if theirs is not None:
            self._third_party = self._third_party or SecondOpinion(_THIRD_PARTY)
            theirs = _by_third_party(theirs, view)
            found = self._third_party.join(found, theirs, view, candidates.third_party_least_px)
        elif self._third_party:
            found = self._third_party.carry(found, view)

        wanted = found.scores >= _LEAST_SCORE
        if len(view.fixtures_px):
            wanted &= boxes.best_overlaps(found.xyxy_px, view.fixtures_px) < _FIXTURE_OVERLAP
        return replace(found, scores=np.minimum(found.scores, 1)).take(wanted)


def _likely_size(found: Detections, view: View) -> Detections:
    """Lower scores for boxes too small for their place, or too wide among upright people."""
    if not view.sizes:
        return found
    cost = np.interp(np.log(view.sizes.ratios(found.xyxy_px)), _SIZE_RATIOS, _SIZE_COSTS)
    if view.sizes.upright:
        width_px, height_px = boxes.sizes(found.xyxy_px).T
        cost += np.interp(width_px / height_px, _WIDE_ASPECTS, (0, _WIDE_COST))
    return replace(found, scores=found.scores - cost)


def _by_change(found: Detections, view: View) -> Detections:
    found = _likely_size(replace(found, scores=found.scores - _CHANGE_COST), view)
    return one_each(found, view.sizes, drop_parts=False)


def _by_appearance(found: Detections, view: View, change_recall: float) -> Detections:
    changed_share = cells.shares_in(view.changed, found.xyxy_px)
    cost = np.interp(changed_share, _CHANGED_SHARES, _STILL_COSTS)
    cost += np.interp(change_recall, _BLIND_RECALLS, (0, _APPEARANCE_COST))
    return one_each(_likely_size(replace(found, scores=found.scores - cost), view), view.sizes)


def _by_third_party(found: Detections, view: View) -> Detections:
    scores = np.interp(found.scores, _THIRD_PARTY_SCORES, _TRACKER_SCORES)
    found = _likely_size(replace(found, scores=scores), view)
    return found.take(found.scores > 0)
