"""The background model: the empty scene, kept in step with the light and the camera's drift."""

import math

import cv2
import numpy as np

from pipeline.geometry import boxes, cells
from pipeline.scene import light
from pipeline.scene.difference import coarse, differing, share_of
from pipeline.scene.drift import Drift
from pipeline.scene.ghosts import area_of, is_ghost

_CREEP_LEVELS = 2  # in each update: enough for daylight, and too slow for a passer-by
_SETTLE_S = 3.0  # what lies still for this long, and is not a person, becomes background
_SETTLE_REACH = np.ones((5, 5), np.uint8)  # takes its faint edges along
_PERSON_MEMORY_S = 3.0  # a place stays protected for as long as a lost track lives
_PERSON_MARGIN = 1.3
_PERSON_NOW_S = 0.5
_PERSON_REACH = np.ones((7, 7), np.uint8)  # how far they may have walked since they were detected
_LEAST_GAIN = 0.005  # under one grey level

# Shares of the picture that differ from the background.
_JUMP_FACTOR = 1.5  # over the usual share; a jolt lights up every edge at once
_JUMP_SHARE = 0.02
_LIGHT_SHARE = 0.12  # more than a group walking in
_LEFT_BY_RELIGHTING = 0.5  # a change of light must explain at least the other half
_CUT_SHARE = 0.7
_CROWDED_SHARE = 0.5  # with this much covered by people, it is not a cut

_LANDMARK_INTERVAL_S = 10.0
_UPSET_S = 1.5  # after a change of light or a cut, until the next sweep has surely been made


class Background:
    """`image` is the empty scene, as [H, W, 3] BGR bytes."""

    def __init__(self, image: np.ndarray) -> None:
        self.image = image.copy()
        self.drift = Drift(image)
        self._creep_levels = np.full_like(image, _CREEP_LEVELS)  # much faster than a scalar
        self._coarse = coarse(image)
        self._earlier = self._coarse  # the frame of the last update
        self._usual_share = 0.0
        self._landmarks_s = 0.0
        self._upset_s = -math.inf
        self._person_s = np.full(self._coarse.shape[:2], -np.inf)  # when someone was last there
        self._still_since_s = np.full(self._coarse.shape[:2], np.inf)

    def ignore_frame(self, time_s: float) -> np.ndarray:
        """In place of `changes`, for a blind frame: matching it would wipe the background out."""
        self.drift.knock = None
        self._upset_s = time_s
        return np.zeros(self._coarse.shape[:2], np.uint8)

    def changes(
        self,
        image: np.ndarray,
        time_s: float,
        is_update: bool,
        has_jumped: bool = False,
        is_poor: bool = False,
    ) -> np.ndarray:
        """The cells that differ from the background, once light and drift are allowed for.

        `has_jumped` and `is_poor` are what `CameraWatch` says of the frame.
        """
        self.drift.knock = None
        now = coarse(image)
        gain = light.gain_between(self._coarse, now)
        if light.exceeds(gain):
            self._replace(light.exposed_like(self.image, image, gain))
            if light.exceeds(gain, 5 * light.GAIN_TOLERANCE):
                self._upset_s = time_s
        changed = differing(now, self._coarse)

        was_lost = self.drift.is_lost
        jumped = has_jumped or share_of(changed) > _JUMP_FACTOR * self._usual_share + _JUMP_SHARE
        if jumped or self.drift.is_due(time_s, is_update):
            people = self.people(time_s)
            moved = self.drift.follow(self.image, image, people, time_s, jumped and not is_poor)
            if moved is not None:
                self.image = moved
                self._coarse = coarse(moved)
                changed = differing(now, self._coarse)
            if share_of(changed) > self._usual_share + _LIGHT_SHARE:
                changed = self._relight(image, now, changed, time_s)
            self._usual_share = share_of(changed)

        is_cut = self.drift.is_lost != was_lost
        if is_cut:
            self._person_s[:] = -np.inf  # they were in the other view
        is_new = is_cut or share_of(changed) > _CUT_SHARE
        if is_new and self.people(time_s).mean() < _CROWDED_SHARE:
            self._start_again(image, self.image, time_s)
        return changed

    def people(self, time_s: float) -> np.ndarray:
        """A mask of the cells where someone has lately been."""
        return self._people_since(time_s - _PERSON_MEMORY_S)

    def is_upset(self, time_s: float) -> bool:
        """Whether the light or the view has just changed, so that the mask may miss someone."""
        return time_s - self._upset_s < _UPSET_S or self.drift.was_jolted(time_s)

    def note_people(self, xyxy_px: np.ndarray, time_s: float) -> None:
        """Nothing is learnt where people are, so someone who stands still never fades."""
        cells.paint(self._person_s, boxes.grown(xyxy_px, _PERSON_MARGIN), time_s)

    def update(
        self, image: np.ndarray, time_s: float, people_px: np.ndarray, is_blind: bool
    ) -> np.ndarray:
        """Learn from a frame, about once a second. Returns the cells that have stirred."""
        # A change of light must not be learnt this way: it would miss the floor under people.
        gain = light.gain_between(coarse(image), self._coarse)
        if light.exceeds(gain, _LEAST_GAIN):
            image = light.with_gain(image, gain)
        now = coarse(image)
        stirred = differing(now, self._earlier)
        free = ~self.people(time_s)

        self._creep(image, free)
        self._erase_ghosts(image, people_px, stirred)
        self._still_since_s[(stirred > 0) | ~free | np.isinf(self._still_since_s)] = time_s
        near_change = cv2.dilate(differing(now, self._coarse), _SETTLE_REACH) > 0
        settled = near_change & (self._still_since_s < time_s - _SETTLE_S)
        if settled.any():
            cv2.copyTo(image, self._in_pixels(settled), self.image)

        self._earlier = now
        self._coarse = coarse(self.image)
        if time_s - self._landmarks_s > _LANDMARK_INTERVAL_S and not is_blind:
            self._landmarks_s = time_s
            self.drift.remember(self.image)
        return stirred

    def _creep(self, image: np.ndarray, free: np.ndarray) -> None:
        """A step of bounded size towards each frame makes a running median."""
        lowest = cv2.subtract(self.image, self._creep_levels)
        highest = cv2.add(self.image, self._creep_levels)
        cv2.max(image, lowest, lowest)
        cv2.min(lowest, highest, highest)
        cv2.copyTo(highest, self._in_pixels(free), self.image)

    def _erase_ghosts(self, image: np.ndarray, people_px: np.ndarray, stirred: np.ndarray) -> None:
        """A ghost that is taken for a person would protect itself for ever."""
        for box_px in people_px[cells.shares_in(stirred, people_px) == 0]:
            if is_ghost(image, self.image, box_px):
                self.image[area_of(box_px)] = image[area_of(box_px)]

    def _relight(
        self, image: np.ndarray, now: np.ndarray, changed: np.ndarray, time_s: float
    ) -> np.ndarray:
        """Follow a change of light, if one explains the changed cells. Returns those left."""
        relighting = light.Relighting.between(self._coarse, now)
        left = differing(now, relighting.apply(self._coarse))
        if share_of(left) > _LEFT_BY_RELIGHTING * share_of(changed):
            return changed
        self._start_again(image, relighting.apply(self.image), time_s)
        return differing(now, self._coarse)

    def _start_again(self, image: np.ndarray, under_people: np.ndarray, time_s: float) -> None:
        """Take the frame as the background, except where people are."""
        people = self._people_since(time_s - _PERSON_NOW_S)
        people = cv2.dilate(people.view(np.uint8), _PERSON_REACH)
        self._replace(cv2.copyTo(under_people, self._in_pixels(people), image.copy()))
        self._upset_s = time_s

    def _replace(self, image: np.ndarray) -> None:
        self.image = image
        self._coarse = coarse(image)
        self.drift.take_landmarks(image)

    def _people_since(self, time_s: float) -> np.ndarray:
        return self._person_s > time_s

    def _in_pixels(self, mask: np.ndarray) -> np.ndarray:
        size = self.image.shape[1::-1]
        return cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST)
