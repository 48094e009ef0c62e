"""Learns how large people are in each part of the picture, and which way up they stand."""

from dataclasses import replace

import numpy as np

from pipeline.core.types import Detections
from pipeline.geometry import boxes
from pipeline.geometry.motion import carried_boxes, quarter_turns
from pipeline.geometry.size_field import UPRIGHT_ASPECT, SizeField

_SURE_SCORE = 0.85  # weaker boxes are often a head or a bag
_ENOUGH_BOXES = 8
_MOST_BOXES = 600  # a few minutes of a quiet scene
_REFIT_SHARE = 0.1  # of the boxes must be new, for another fit to be worth its time
# From a box's centre to the feet, by the quarter turns that would stand the person up.
_DOWNWARDS = np.array([[0, 1], [-1, 0], [0, -1], [1, 0]])
_CLEAR_LEAN = 0.1  # of a box's length
_LEANING_SHARE = 0.7  # of people; from straight above, they lean every way


class Sizes:
    """`field` is None until enough people have been seen. It is replaced, never changed."""

    def __init__(self) -> None:
        self.field: SizeField | None = None
        self._seen = Detections()
        self._unfitted = 0

    @property
    def boxes_seen(self) -> int:
        """How many the field rests on."""
        return len(self._seen)

    def learn(self, detections: Detections, shape: tuple[int, ...]) -> None:
        """From the detections in one picture of that shape."""
        sure = detections.take(detections.scores > _SURE_SCORE)
        self._seen = Detections.join([self._seen, sure]).take(slice(-_MOST_BOXES, None))
        self._unfitted += len(sure)
        if self.boxes_seen >= _ENOUGH_BOXES and self._unfitted >= _REFIT_SHARE * self.boxes_seen:
            turns = _turns_to_upright(self._seen)
            turn, (height_px, _) = quarter_turns(turns, shape)
            field = SizeField.fit(carried_boxes(self._seen.xyxy_px, turn), height_px)
            self.field = replace(field, turns=turns)
            self._unfitted = 0


def _turns_to_upright(people: Detections) -> int:
    size_px = boxes.sizes(people.xyxy_px)
    lean = (people.foot_px - boxes.centres(people.xyxy_px)) / size_px.max(1, keepdims=True)
    shares = (lean @ _DOWNWARDS.T > _CLEAR_LEAN).mean(0)
    turns = int(shares.argmax())
    across_px, along_px = size_px.T[::-1] if turns % 2 else size_px.T
    is_clear = shares[turns] > _LEANING_SHARE and np.median(along_px / across_px) > UPRIGHT_ASPECT
    return turns if is_clear else 0
