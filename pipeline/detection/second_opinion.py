"""Joins two networks' detections, where the second looks at only some of the frames."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from pipeline.core.types import Detections, View
from pipeline.detection.suppression import one_each
from pipeline.geometry import boxes, cells

# Tuned with the costs in evidence.py.
_SAME_OVERLAP = 0.3
_FOLLOWED_OVERLAP = 0.25  # between two frames, which are up to a sixth of a second apart
_SURE_SCORE = 0.75
_LIKELY_SCORE = 0.5  # a match this good counts as found, and lifts a whole veto
_RECALL_MEMORY_PEOPLE = 100  # enough that one odd group does not switch a veto
_ADDED_BONUS_SHARE = 0.5  # of their score, for when we too find someone whom only they had
_MOVING_SHARES = (0.1, 0.45)  # of a box has changed: for someone still, and for someone moving
_MOST_SHARE_CHANGE = 0.25  # with more, the person has left the box in which they were held


@dataclass(frozen=True)
class Weighing:
    """What agreement and disagreement do to a score. Tuned with the costs in evidence.py."""

    agreement: float  # the share of the lower score that is added to the higher
    their_veto: float  # taken from a detection of ours that they lack
    our_veto: float  # taken from a moving one of theirs that we lack
    their_box_share: float  # in the box of someone whom both found
    carried_box_share: float  # of that correction is kept until the next opinion
    # The recalls on this camera that earn no veto, and a whole one.
    their_recalls: tuple[float, float]
    our_recalls: tuple[float, float]


class _Recall:
    """The share of one network's sure detections that the other finds too, on this camera.

    A network that is blind from this angle finds few, and then its silence means nothing.
    """

    def __init__(self) -> None:
        self.value = 0.5
        self._people = 2.0  # what that guess is worth

    def trust(self, recalls: tuple[float, float]) -> float:
        """0 at the first of the recalls, and 1 at the second."""
        return float(np.interp(self.value, recalls, (0, 1)))

    def add(self, scores: np.ndarray) -> None:
        """The scores that this network gave to the other's sure detections."""
        found = scores > _LIKELY_SCORE
        self._people += len(found)
        self.value += (found.sum() - len(found) * self.value) / self._people
        self._people = min(self._people, _RECALL_MEMORY_PEOPLE)


@dataclass(frozen=True)
class _Verdicts(Detections):
    """What was last said of each person. The score is 0 unless only they saw the person."""

    bonus: np.ndarray = field(default_factory=lambda: np.empty(0))  # added to our score
    correction_px: np.ndarray = field(default_factory=lambda: np.empty((0, 4)))  # of our box
    changed_share: np.ndarray = field(default_factory=lambda: np.empty(0))


class SecondOpinion:
    """For one camera. Between opinions, each verdict follows the person whom it is about."""

    def __init__(self, weighing: Weighing) -> None:
        self._weighing = weighing
        self._verdicts = _Verdicts()
        self.our_recall = _Recall()
        self._their_recall = _Recall()

    def forget_verdicts(self) -> None:
        self._verdicts = _Verdicts()

    def join(
        self, ours: Detections, theirs: Detections, view: View, least_extent_px: float = 0
    ) -> Detections:
        """With a fresh opinion, which says nothing of anyone under `least_extent_px`."""
        our_rows, their_rows = _matches(ours.xyxy_px, theirs.xyxy_px, _SAME_OVERLAP)
        they_say = np.zeros(len(ours))  # of each of our detections
        they_say[our_rows] = theirs.scores[their_rows]
        we_say = np.zeros(len(theirs))  # of each of theirs
        we_say[their_rows] = ours.scores[our_rows]

        # How well each side could have seen the other's people, from 0 to 1.
        weighing = self._weighing
        large_enough = boxes.extents(ours.xyxy_px) >= least_extent_px
        moving = np.interp(cells.shares_in(view.changed, theirs.xyxy_px), _MOVING_SHARES, (0, 1))
        self._their_recall.add(they_say[large_enough & (ours.scores > _SURE_SCORE)])
        self.our_recall.add(we_say[(moving == 1) & (theirs.scores > _SURE_SCORE)])
        their_sight = large_enough * self._their_recall.trust(weighing.their_recalls)
        our_sight = moving * self.our_recall.trust(weighing.our_recalls)

        our_scores = self._revised(ours.scores, they_say, weighing.their_veto * their_sight)
        their_scores = self._revised(theirs.scores, we_say, weighing.our_veto * our_sight)
        our_scores[our_rows] = np.maximum(our_scores[our_rows], their_scores[their_rows])
        xyxy_px = ours.xyxy_px.copy()
        xyxy_px[our_rows] = self._blended_px(ours.take(our_rows), theirs.take(their_rows))
        revised = replace(ours, xyxy_px=xyxy_px, scores=our_scores)
        added = replace(theirs, scores=their_scores).take(we_say == 0)

        everyone = Detections.join([revised, added])
        correction_px = weighing.carried_box_share * (xyxy_px - ours.xyxy_px)
        self._verdicts = _Verdicts(
            xyxy_px=everyone.xyxy_px.copy(),
            scores=np.concatenate([np.zeros(len(ours)), added.scores]),
            foot_px=everyone.foot_px.copy(),
            stature_px=everyone.stature_px,
            bonus=np.concatenate([our_scores - ours.scores, _ADDED_BONUS_SHARE * added.scores]),
            correction_px=np.concatenate([correction_px, np.zeros((len(added), 4))]),
            changed_share=cells.shares_in(view.changed, everyone.xyxy_px),
        )
        return one_each(everyone, view.sizes)

    def carry(self, ours: Detections, view: View) -> Detections:
        """With no fresh opinion. Those whom only they saw stay, until the place changes."""
        verdicts = self._verdicts
        rows, our_rows = _matches(verdicts.xyxy_px, ours.xyxy_px, _FOLLOWED_OVERLAP)
        scores = ours.scores.copy()
        scores[our_rows] += verdicts.bonus[rows]
        verdicts.xyxy_px[rows] = ours.xyxy_px[our_rows]
        verdicts.foot_px[rows] = ours.foot_px[our_rows]
        xyxy_px = ours.xyxy_px.copy()
        xyxy_px[our_rows] += verdicts.correction_px[rows]
        has_area = (boxes.sizes(xyxy_px) > 1).all(1, keepdims=True)
        revised = replace(ours, xyxy_px=np.where(has_area, xyxy_px, ours.xyxy_px), scores=scores)

        held = verdicts.scores > 0
        held[rows] = False
        if not held.any():
            return one_each(revised, view.sizes)
        change = cells.shares_in(view.changed, verdicts.xyxy_px) - verdicts.changed_share
        held &= np.abs(change) < _MOST_SHARE_CHANGE
        return one_each(Detections.join([revised, verdicts.take(held)]), view.sizes)

    def _revised(self, scores: np.ndarray, others: np.ndarray, veto: np.ndarray) -> np.ndarray:
        """A weak match lifts a part of the veto."""
        doubt = np.maximum(1 - others / _LIKELY_SCORE, 0)
        return scores + self._weighing.agreement * np.minimum(scores, others) - veto * doubt

    def _blended_px(self, ours: Detections, theirs: Detections) -> np.ndarray:
        """For each pair of rows, a box between the two that is nearer to the surer one."""
        their_weight = self._weighing.their_box_share * theirs.scores
        our_weight = (1 - self._weighing.their_box_share) * ours.scores
        their_share = their_weight / (their_weight + our_weight)
        return ours.xyxy_px + their_share[:, None] * (theirs.xyxy_px - ours.xyxy_px)


def _matches(
    first_px: np.ndarray, second_px: np.ndarray, least_overlap: float
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of each that pair up best."""
    overlap = boxes.overlaps(first_px[:, None], second_px[None])
    overlap[overlap < least_overlap] = 0
    rows, columns = linear_sum_assignment(overlap, maximize=True)
    paired = overlap[rows, columns] > 0
    return rows[paired], columns[paired]
