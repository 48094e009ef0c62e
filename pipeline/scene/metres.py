"""Which ground plane holds in each frame, and when none can be vouched for."""

import math
from dataclasses import replace

import numpy as np

from pipeline.core.types import ImageTracks
from pipeline.geometry.motion import displacement_px, enlarged
from pipeline.geometry.plane import GroundPlane
from pipeline.scene.ground import estimate_plane
from pipeline.scene.plausibility import misfit
from pipeline.scene.reference import Reference
from pipeline.scene.samples import Sampler

_ESTIMATE_AFTER_S = 10.0  # of watching people; a live source's plane is then fixed
_CHECKED_AFTER_S = 60.0  # the same, for the last word on a calibration
_CHECK_GROWTH = 1.2  # it is judged again each time that the evidence has grown by this factor
_PLACING_INTERVAL_S = 5.0  # a view that is not recognised by night may be by day
# Of the diagonal. A homography cannot follow a larger turn of a lens that distorts.
_MOST_LENS_SHIFT = 0.03


class Metres:
    """`ground` lies in the first view. With none given, it is estimated from the people seen.

    With `check`, a measured one is judged by them. Unless `is_placed`, its view is looked for.
    """

    def __init__(
        self,
        ground: GroundPlane | None,
        size_px: tuple[int, int] | None,
        check: bool,
        is_placed: bool,
    ) -> None:
        self.ground = ground.for_frame(size_px) if ground and size_px else ground
        self.misfit: str | None = None
        self._size_px = size_px
        self._is_checking = check and ground is not None and ground.kind == "measured"
        self._sampler = Sampler(size_px)
        self._judged_s = 0.0
        self._is_placed = is_placed or not (ground and ground.picture)
        self._sought_s = -math.inf
        self.is_misplaced = False  # its picture was looked for, and not found
        self._drifted: tuple[object, object, GroundPlane | None] = None, None, None

    def place(
        self, image: np.ndarray, people: np.ndarray, drift: np.ndarray, time_s: float
    ) -> None:
        """Look for the calibrated view now and then, until it is found."""
        if self._is_placed or not self.ground or time_s - self._sought_s < _PLACING_INTERVAL_S:
            return
        self._sought_s = time_s
        placed = carried_over(self.ground, image, drift, people)
        self._is_placed = placed is not None
        self.is_misplaced = placed is None
        self.ground = placed or self.ground

    def is_beyond_lens(self, to_first_view: np.ndarray | None) -> bool:
        """Whether the camera has turned further than its calibration can be carried."""
        if to_first_view is None or not self.ground:
            return False
        return _is_beyond_lens(self.ground, to_first_view)

    def in_frame(self, to_first_view: np.ndarray | None) -> GroundPlane | None:
        """The plane as it lies in a frame, without its picture; None if unknown or not believed."""
        if self.misfit or not self.ground:
            return None
        ground, motion, drifted = self._drifted
        if ground is not self.ground or motion is not to_first_view:
            drifted = replace(self.ground, picture=None)
            if to_first_view is not None:
                drifted = drifted.after_drift(to_first_view)
            self._drifted = self.ground, to_first_view, drifted
        return drifted

    def learn(self, time_s: float, tracks: ImageTracks, to_first_view: np.ndarray | None) -> bool:
        """From one frame's tracks. Returns whether `in_frame` may have changed."""
        is_estimating = not self.ground and self._size_px
        if not (is_estimating or self._is_checking):
            return False
        self._sampler.add(time_s, tracks, to_first_view)
        watched_s = self._sampler.watched_s
        due_s = _ESTIMATE_AFTER_S if is_estimating else _CHECK_GROWTH * self._judged_s
        samples = self._sampler.samples() if watched_s > due_s else None
        if samples is None:
            return False
        if self.ground:
            self._judged_s = watched_s
            self._is_checking = watched_s < _CHECKED_AFTER_S
            self.misfit = misfit(self.ground, samples)
        elif self._size_px:
            self.ground = estimate_plane(samples, self._size_px)
        return True


def carried_over(
    ground: GroundPlane, image: np.ndarray, drift: np.ndarray, people: np.ndarray | None = None
) -> GroundPlane | None:
    """A calibration as it lies in the first view, or None if its picture shows another.

    `drift` leads from the first view to `image`, and `people` is a mask of those in it.
    """
    if not (ground.picture and ground.size_px):
        return ground
    motion = Reference.from_jpeg(ground.picture).locate(image, drift, people, closely=True)
    if motion is drift:
        return ground
    if motion is None:
        return None
    to_calibrated = enlarged(np.linalg.inv(motion) @ drift, ground.size_px[0] / image.shape[1])
    if _is_beyond_lens(ground, to_calibrated):
        return None
    return replace(ground.after_drift(to_calibrated), picture=None)


def _is_beyond_lens(ground: GroundPlane, motion: np.ndarray) -> bool:
    if not (ground.lens and ground.size_px):
        return False
    shift_px = displacement_px(motion, ground.size_px[::-1])
    return shift_px > _MOST_LENS_SHIFT * math.hypot(*ground.size_px)
