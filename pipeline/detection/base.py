"""What the pipeline asks of a detector."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from ..types import Detections, Frame, Look


class Detector:
    """Only `detect` is required."""

    def detect(self, frames: Sequence[Frame]) -> list[Look]:
        """Consecutive frames, in order. A GPU is given several at once, and the result must not depend on how many."""
        raise NotImplementedError

    def survey(self, frames: Iterable[Frame]) -> None:
        """Learn the scene from frames spread over a recording, its first among them. A live source gives none."""

    def reset(self) -> None:
        """Go back to how things stood after the survey."""

    def empty_scene(self) -> np.ndarray | None:
        return None


class PluggedDetector(Detector):
    """Makes a detector of any function from a frame to detections."""

    def __init__(self, function: Callable[[Frame], Detections]) -> None:
        self._function = function

    def detect(self, frames: Sequence[Frame]) -> list[Look]:
        return [Look(self._function(frame)) for frame in frames]
