"""How the camera has moved since its first view, and whether it is still a fixed camera.

Optical flow follows shake and sag. When that fails, the view is looked for by its reference
pictures: it may be unchanged in other light, knocked aside, or gone.
"""

import math
from collections import deque

import numpy as np

from pipeline.geometry.motion import displacement_px
from pipeline.scene import registration
from pipeline.scene.reference import Reference

# As shares of the picture's diagonal.
_MOST_DRIFT = 0.1  # that flow alone is trusted for; its errors add up
_MOST_TRAVEL = 0.25  # to and fro within `_TRAVEL_S`; wind and a sagging mount stay below
_KNOCK_TRAVEL = 0.1  # at most, so that only the third knock in that time means a moving camera
_LEAST_KNOCK = 0.008  # tracks take less in their stride
_CHECKED_DRIFT = 0.01  # this much is checked against the first view, once the camera is at rest
_STALE_DRIFT = 0.016  # optical flow loses landmarks that are further away
_TRAVEL_S = 4.0
_JOLT_PX = 2
_JOLT_S = 1.0  # after a jolt, every frame is registered for this long
_INTERVAL_S = 3.0  # and a steady camera this often
_CREEP_INTERVAL_S = 60.0  # the background model would learn a very slow sag as the new normal
_UNKNOWN_S = 5.0  # a view that goes with no jump may only be behind a crowd
_SEARCH_INTERVAL_S = 1.0  # for a view that is lost


class Drift:
    """Follows a background model. `first` is the view that `matrix` starts from."""

    def __init__(self, background: np.ndarray) -> None:
        self.first = Reference(background)
        self.matrix = np.eye(3)  # from the pixels of the first view to those of this frame
        self.knock: np.ndarray | None = None  # a jump that the last `follow` found
        self.is_lost = False  # the frames show another view
        self.shape = background.shape
        self._diagonal_px = math.hypot(*background.shape[:2])
        self._recent = self.first, self.matrix  # in today's light, and where it lay
        self._checked = self.matrix  # as it was when last checked against the first view
        self._checked_s = 0.0
        self._searched_s = -math.inf
        self._known_s = 0.0  # when the view was last recognised
        self._has_strayed = False
        self._travel: deque[tuple[float, float]] = deque()  # times and distances
        self._jolted_s = -math.inf
        self._registered_s = -math.inf
        self.take_landmarks(background)

    def take_landmarks(self, background: np.ndarray) -> None:
        """Call when the background has changed much."""
        self._landmarks = registration.Landmarks(background)
        self._since_landmarks = np.eye(3)

    def remember(self, background: np.ndarray) -> None:
        """Call now and then, so that the view is known in the light of the hour."""
        self.take_landmarks(background)
        if not self.is_lost:
            self._recent = Reference(background), self.matrix

    def is_due(self, time_s: float, is_update: bool) -> bool:
        """Whether to register this frame, although it looks as usual."""
        interval_s = 0 if self._travel or self.is_lost else _INTERVAL_S
        is_time = is_update and time_s - self._registered_s >= interval_s
        return is_time or self.was_jolted(time_s)

    def was_jolted(self, time_s: float) -> bool:
        """Whether the picture jumped within the last second."""
        return time_s - self._jolted_s < _JOLT_S

    @property
    def share_off_first_view(self) -> float:
        """How far the picture has shifted, as a share of its diagonal."""
        return self._share_moved(self.matrix)

    def camera_moves(self, time_s: float) -> bool:
        """Whether the view is lost or has strayed, or keeps moving."""
        while self._travel and self._travel[0][0] < time_s - _TRAVEL_S:
            self._travel.popleft()
        travel = sum(distance for _, distance in self._travel)
        return self.is_lost or self._has_strayed or travel > _MOST_TRAVEL

    def follow(
        self,
        background: np.ndarray,
        image: np.ndarray,
        people: np.ndarray,
        time_s: float,
        has_jumped: bool,
    ) -> np.ndarray | None:
        """The background moved to match the image, or None if it need not move."""
        self._registered_s = time_s
        total = self._landmarks.motion_to(image, people)
        if self.is_lost:
            self._search(image, people, time_s, has_changed=total is None)
        elif total is None:
            return self._follow_knock(background, image, people, time_s, has_jumped)
        if total is None:
            return None
        self._known_s = time_s

        motion = total @ np.linalg.inv(self._since_landmarks)
        if displacement_px(motion, self.shape) < registration.LEAST_MOTION_PX:
            self._check_at_rest(image, people, time_s)
            return None
        motion = registration.without_blur(motion, self.shape)
        background = registration.moved(background, motion, filler=image)
        self._since_landmarks = motion @ self._since_landmarks
        if self._share_moved(self._since_landmarks) > _STALE_DRIFT:
            self.take_landmarks(background)
        self._add(motion, time_s)
        return background

    def _follow_knock(
        self,
        background: np.ndarray,
        image: np.ndarray,
        people: np.ndarray,
        time_s: float,
        has_jumped: bool,
    ) -> np.ndarray | None:
        if not has_jumped and time_s - self._searched_s < _INTERVAL_S:
            return None  # in a crowd, flow may fail on every frame
        self._searched_s = time_s
        matrix = self._located(image, people)
        if matrix is None:
            self.is_lost = has_jumped or time_s - self._known_s > _UNKNOWN_S
            return None
        self._known_s = time_s
        if matrix is self.matrix:
            return None
        motion = matrix @ np.linalg.inv(self.matrix)
        background = registration.moved(background, motion, filler=image)
        self.take_landmarks(background)
        self._checked = motion @ self._checked  # a knock is measured as well as a check is
        self._add(motion, time_s)
        return background

    def _search(
        self, image: np.ndarray, people: np.ndarray, time_s: float, has_changed: bool
    ) -> None:
        """The background model has gone on with the other view, and needs no moving."""
        since_s = time_s - self._searched_s
        if since_s < (_SEARCH_INTERVAL_S / 4 if has_changed else _SEARCH_INTERVAL_S):
            return
        self._searched_s = time_s
        matrix = self._located(image, people)
        if matrix is not None:
            self.matrix = matrix
            self.is_lost = False
            self._checked_s = -math.inf

    def _located(self, image: np.ndarray, people: np.ndarray) -> np.ndarray | None:
        """The new `matrix`; the same object if nothing has moved."""
        for reference, lay_at in (self._recent, (self.first, np.eye(3))):
            expected = self.matrix @ np.linalg.inv(lay_at)
            # A view is not given up for lack of evidence, nor found again without it.
            presume = not self.is_lost and reference is self._recent[0]
            motion = reference.locate(image, expected, people, self.is_lost, presume)
            if motion is not None:
                return self.matrix if motion is expected else motion @ lay_at
        return None

    def _check_at_rest(self, image: np.ndarray, people: np.ndarray, time_s: float) -> None:
        """Put right what has added up, by going back to the first view."""
        has_drifted = self._share_moved(self.matrix @ np.linalg.inv(self._checked)) > _CHECKED_DRIFT
        interval_s = _INTERVAL_S if has_drifted else _CREEP_INTERVAL_S
        if self.is_lost or self.was_jolted(time_s) or time_s - self._checked_s < interval_s:
            return
        self._checked_s = time_s
        matrix = self.first.locate(image, self.matrix, people, closely=True, presume=False)
        if matrix is not None:
            self.matrix = self._checked = matrix
            self._has_strayed = False

    def _add(self, motion: np.ndarray, time_s: float) -> None:
        travel = self._share_moved(motion)
        self._travel.append((time_s, min(travel, _KNOCK_TRAVEL)))
        if travel > _LEAST_KNOCK:
            self.knock = motion
        if travel * self._diagonal_px > _JOLT_PX:
            self._jolted_s = time_s
        if not self.is_lost:
            self.matrix = motion @ self.matrix
            unchecked = self.matrix @ np.linalg.inv(self._checked)
            self._has_strayed = self._share_moved(unchecked) > _MOST_DRIFT

    def _share_moved(self, motion: np.ndarray) -> float:
        return displacement_px(motion, self.shape) / self._diagonal_px
