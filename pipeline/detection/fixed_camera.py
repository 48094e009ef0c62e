"""The built-in detector, which has two kinds of sight.

The motion pass runs on every detection frame. It shows a small network, which sees only change,
the parts of the frame that differ from the background. The sweep runs about once a second. It shows
the whole view, at every scale, to a network that knows how people look. That finds those who keep
still, and casts doubt on whatever moves and is no person.
"""

import math
from collections import deque
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from pipeline.core.types import Detections, Frame, View
from pipeline.detection.base import Detector
from pipeline.detection.encoding import encode_input
from pipeline.detection.evidence import Candidates, Evidence
from pipeline.detection.framing import motion_windows, overview, sweep_windows
from pipeline.detection.mosaic import Mosaic, Shape
from pipeline.detection.person_model import PersonModel
from pipeline.detection.schedule import SweepSchedule
from pipeline.detection.upright import Upright
from pipeline.detection.windows import whole_frame
from pipeline.geometry import boxes, cells

# These set the speed. Each is an allowance of a network's input for one frame of the video:
# a faster camera has more frames between detections, and earns more detail.
_MOTION_PIXELS = 36_000
_MOST_FRAMES_SAVED = 4
_SWEEP_PIXELS = 18_000
_THIRD_PARTY_PIXELS = 26_000
_FULL_SWEEP_INTERVAL_S = 60.0  # in the frame's full detail, for the smallest people

# The appearance network joins the motion pass when skipped frames pay for it, or when the change
# network misses too many of this camera's people.
_FRAMES_FOR_APPEARANCE = 2
_LEAST_CHANGE_RECALL = 0.8
_GOOD_CHANGE_RECALL = 0.85  # above it, every other pass is enough
_LEVEL_VIEW_SLOPE = 0.4  # of people's size down the picture; the change network needs a tilt

# The extents at which each network was taught, and the cost of a unit of log size beyond them.
_CHANGE_EXTENTS_PX = (17, 58)
_APPEARANCE_EXTENTS_PX = (26, 92)
_OFF_SCALE_COST = 0.8
_CUT_COST = 0.3  # a part of someone, cut by a window's edge, looks like a whole small person

_MOST_THIRD_PARTY_SCALE = 1.75  # YOLO11n finds small people better at 1120 px than at 640
_LEAST_THIRD_PARTY_EXTENT_PX = 22  # in its input

# Blurring hides what this many sweeps have suspected, so that one miss shows nobody. What has
# changed more than this share is hidden as change, and would only leave a trail.
_SWEEPS_SUSPECTED = 5
_MOST_STILL_CHANGE = 0.5
_NOBODY = np.empty((0, 4))


class BoxModel(Protocol):
    """Finds people in a picture [H, W, 3], whose sides are a multiple of 32. It holds no state."""

    longest_side_px: float  # it reduces a larger picture itself

    def __call__(self, image: np.ndarray) -> Detections: ...


@dataclass(frozen=True)
class Models:
    """The networks. A third party's, such as YOLO, also sweeps the view."""

    change: PersonModel
    appearance: PersonModel
    third_party: BoxModel | None = None


class FixedCameraDetector(Detector):
    """One camera's detector."""

    least_rate_hz = 6  # a walker moves a third of their width, which the tracker follows well
    model: Models

    def __init__(self, model: Models) -> None:
        self.model = model
        self.reset()

    def reset(self) -> None:
        self._evidence = Evidence()
        self._turns = 0
        self._had_appearance = False  # in the last frame that was detected in
        self._sweeps = SweepSchedule()
        self._number = 0  # of the last frame that was detected in
        self._time_s = -math.inf
        self._fully_swept_s = -math.inf
        self._shape: Shape | None = None
        self._swept_px: deque[np.ndarray] = deque(maxlen=_SWEEPS_SUSPECTED)
        self._latest_px = _NOBODY

    @property
    def suspects_px(self) -> np.ndarray:
        return np.concatenate([*self._swept_px, self._latest_px])

    def search(self, view: View) -> Detections:
        moving = self._motion_pass(view, _NOBODY, _MOST_FRAMES_SAVED, may_use_appearance=False)
        return Evidence().people(replace(moving, by_appearance=self._sweep(view, math.inf)), view)

    def detect(self, frame: Frame, view: View, expected_px: np.ndarray) -> Detections:
        upright = Upright(view)
        if upright.turns != self._turns or view.is_cut or view.knock is not None:
            # The verdicts are in the old picture's pixels, so sweep at once for new ones.
            self._turns = upright.turns
            self._evidence.forget_verdicts()
            self._sweeps = SweepSchedule()
        view = upright.view
        sweep_frames = self._sweeps.frames_earned(frame)
        candidates = self._candidates(frame, view, upright.boxes_in_view(expected_px), sweep_frames)

        suspects_px = candidates.suspects_px(view)
        self._latest_px = upright.boxes_in_frame(np.concatenate([suspects_px, view.fixtures_px]))
        if sweep_frames:
            is_still = cells.shares_in(view.changed, suspects_px) < _MOST_STILL_CHANGE
            self._swept_px.append(upright.boxes_in_frame(suspects_px[is_still]))
        return upright.people_in_frame(self._evidence.people(candidates, view))

    def _candidates(
        self, frame: Frame, view: View, expected_px: np.ndarray, sweep_frames: int
    ) -> Candidates:
        frames = self._frames_earned(frame)
        if not sweep_frames:
            return self._motion_pass(view, expected_px, frames, may_use_appearance=True)

        by_change = self._motion_pass(view, expected_px, frames, may_use_appearance=False).by_change
        allowance: float = sweep_frames * _SWEEP_PIXELS
        if frame.time_s - self._fully_swept_s >= _FULL_SWEEP_INTERVAL_S:
            self._fully_swept_s = frame.time_s
            allowance = math.inf
        candidates = Candidates(by_change, self._sweep(view, allowance))
        if not self.model.third_party:
            return candidates
        found, scale = _whole_view(self.model.third_party, view, sweep_frames)
        least_px = _LEAST_THIRD_PARTY_EXTENT_PX / scale
        return replace(candidates, by_third_party=found, third_party_least_px=least_px)

    def _frames_earned(self, frame: Frame) -> float:
        """The frames since the last detection. A time lapse earns as a slow camera would."""
        frames = frame.number - self._number
        lapse_frames = (frame.time_s - self._time_s) * self.least_rate_hz
        self._number = frame.number
        self._time_s = frame.time_s
        return min(max(frames, lapse_frames, 1), _MOST_FRAMES_SAVED)

    def _motion_pass(
        self, view: View, expected_px: np.ndarray, frames: float, may_use_appearance: bool
    ) -> Candidates:
        """What the change network finds and, where it is worth the cost, the appearance network."""
        allowance = frames * _MOTION_PIXELS
        is_needed = self._evidence.change_recall < _LEAST_CHANGE_RECALL
        is_needed |= view.sizes is not None and view.sizes.slope[1] > _LEVEL_VIEW_SLOPE
        is_paid_for = frames >= _FRAMES_FOR_APPEARANCE
        if self._evidence.change_recall > _GOOD_CHANGE_RECALL:
            is_paid_for &= not self._had_appearance
        with_appearance = may_use_appearance and (is_needed or is_paid_for)
        self._had_appearance = with_appearance or not may_use_appearance
        # Someone who is expected and has not changed is invisible to the change network.
        windows = motion_windows(view, expected_px if with_appearance else _NOBODY, allowance)
        if not windows:
            return Candidates(Detections(), Detections() if with_appearance else None)

        if with_appearance:
            windows += overview(view)
        mosaic = Mosaic.pack(windows, self._shape)
        self._shape = mosaic.shape
        planes = encode_input(mosaic.cut(view.image), mosaic.cut(view.background))
        by_change = _restored(self.model.change(planes), mosaic, view, _CHANGE_EXTENTS_PX)
        if not with_appearance:
            return Candidates(by_change)
        in_mosaic = self.model.appearance(planes)
        return Candidates(by_change, _restored(in_mosaic, mosaic, view, _APPEARANCE_EXTENTS_PX))

    def _sweep(self, view: View, allowance: float) -> Detections:
        mosaic = Mosaic.pack(sweep_windows(view, allowance))
        planes = encode_input(mosaic.cut(view.image), mosaic.cut(view.background))
        return _restored(self.model.appearance(planes), mosaic, view, _APPEARANCE_EXTENTS_PX)


def _restored(
    in_mosaic: Detections, mosaic: Mosaic, view: View, taught_px: tuple[float, float]
) -> Detections:
    """In the view's pixels, and less sure where the network saw someone badly."""
    found, scale, is_cut = mosaic.restore(in_mosaic, view.image.shape)
    seen_px = boxes.extents(found.xyxy_px) * scale
    off_scale = np.log(np.maximum(seen_px / taught_px[1], 1))
    if mosaic.is_pyramid:  # small is a fault only if a finer scale was there to see it better
        has_finer = scale < 0.9 * mosaic.windows[0].scale
        off_scale += np.log(np.maximum(taught_px[0] / seen_px, 1)) * has_finer
    cost = _OFF_SCALE_COST * off_scale + _CUT_COST * is_cut
    return replace(found, scores=found.scores - cost)


def _whole_view(model: BoxModel, view: View, frames: int) -> tuple[Detections, float]:
    """What a third party's model finds, and the scale at which it was shown the view."""
    shape = view.image.shape
    scale = math.sqrt(frames * _THIRD_PARTY_PIXELS / (shape[0] * shape[1]))
    scale = min(scale, _MOST_THIRD_PARTY_SCALE, model.longest_side_px / max(shape))
    mosaic = Mosaic.pack([whole_frame(shape, scale)])
    found, _, _ = mosaic.restore(model(mosaic.cut(view.image)), shape)
    return found, scale
