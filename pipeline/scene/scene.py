"""The scene stage: whether the camera can see, its background, its drift and its ground."""

import copy
import math
from dataclasses import dataclass, field, replace

import numpy as np

from pipeline import limits
from pipeline.core.types import Detections, Frame, ImageTracks, Sight, Tracks, View
from pipeline.geometry import boxes
from pipeline.geometry.motion import enlarged
from pipeline.geometry.plane import GroundPlane
from pipeline.scene import developing
from pipeline.scene.background import Background
from pipeline.scene.fixtures import Fixtures
from pipeline.scene.metres import Metres
from pipeline.scene.sizes import Sizes
from pipeline.scene.watch import CameraWatch

_UPDATE_INTERVAL_S = 1.0  # of the background model
_PERSON_SCORE = 0.35  # low, because learning a person into the background is the worse mistake
_SURE_SCORE = 0.6
_START_UP_S = 1.0  # with no survey, whoever is in the first frame is in the background too
_OPENING_S = 5.0  # a view that is gone by then, with nobody seen in it, was a title or a warm-up
_WALKING_EXTENTS_PER_S = 0.4  # about 0.4 m/s


@dataclass(frozen=True)
class Findings:
    """What a survey found."""

    background: np.ndarray | None = None
    sizes: Sizes = field(default_factory=Sizes)
    ground: GroundPlane | None = None  # estimated, or the calibration carried over to this view
    is_checked: bool = False  # enough people were seen to vouch for the calibration


class Scene:
    """One camera. With no `ground`, it estimates one from the first people seen.

    `size_px` is for frames that have no picture. With `check`, people must bear the ground out.
    """

    def __init__(
        self,
        ground: GroundPlane | None = None,
        size_px: tuple[int, int] | None = None,
        check: bool = True,
    ) -> None:
        self.calibration = ground
        self.checks_calibration = check
        self._given_size_px = size_px
        self.start_from(Findings())

    def start_from(self, findings: Findings) -> None:
        """Take over what a survey found, and reset."""
        self._surveyed = findings
        self.reset()

    def reset(self) -> None:
        """Go back to how things stood after the survey."""
        background = self._surveyed.background
        self._start_metres(self._given_size_px)
        self._background = None if background is None else Background(background)
        self._watch = CameraWatch(background)
        self._sizes = copy.copy(self._surveyed.sizes)
        self._fixtures = Fixtures()
        self._sight = Sight()
        self._gain = 1.0
        self._updated_s = -math.inf
        self._ready_s = -math.inf
        # Until then the first view may be replaced. It is endless for as long as nothing is seen.
        self._opening_ends_s: float = math.inf if background is None else -math.inf

    @property
    def ground(self) -> GroundPlane | None:
        """As it lies in the first view, with a picture of that. None while it is not believed."""
        metres = self._metres
        if not metres.ground or metres.misfit or metres.is_misplaced:
            return None
        if metres.ground.picture or not self._background:
            return metres.ground
        return replace(metres.ground, picture=self._background.drift.first.jpeg)

    def background_image(self) -> np.ndarray | None:
        """A copy of the empty scene, which may be smaller than the frames."""
        return self._background.image.copy() if self._background else None

    def observe(self, frame: Frame, detecting: bool = True) -> View:
        """Compare the frame with the background. Unless `detecting`, say only what is known."""
        if frame.image.size and not self.size_px:
            self._start_metres(frame.size_px)
        if not (detecting and frame.image.size):
            return View(self._usable_ground(), self._sight, is_cut=frame.after_gap)

        time_s = frame.time_s
        watch = self._watch
        image = developing.reduced(frame.image)
        zoom = frame.image.shape[1] / image.shape[1]
        watch.look(image, time_s)
        if self._is_update(time_s) or watch.has_jumped:
            self._gain = developing.gain_for(image, self._gain)
        image = developing.brightened(image, self._gain)

        background = self._background_for(image, time_s)
        was_lost = background.drift.is_lost
        if watch.shows_nothing:
            changed = background.ignore_frame(time_s)
        else:
            is_update = self._is_update(time_s)
            changed = background.changes(image, time_s, is_update, watch.has_jumped, watch.is_poor)
        if background.drift.is_lost and time_s < self._opening_ends_s:
            background = self._background = Background(image)
            self._start_metres(self.size_px)  # the calibration is looked for in this view instead
        drift = background.drift
        if not (watch.blind or drift.camera_moves(time_s)):
            self._metres.place(image, background.people(time_s), drift.matrix, time_s)
        is_upset = time_s < self._ready_s or background.is_upset(time_s)
        self._sight = watch.sight(drift, self._metres, zoom, is_upset, time_s)

        return View(
            ground=self._usable_ground(),
            sight=self._sight,
            image=image,
            background=background.image,
            changed=changed,
            zoom=zoom,
            sizes=self._sizes.field,
            fixtures_px=self._fixtures.xyxy_px,
            knock=None if drift.knock is None else enlarged(drift.knock, zoom),
            is_cut=frame.after_gap or drift.is_lost != was_lost,
        )

    def measure(self, time_s: float, view: View, tracks: ImageTracks | Tracks) -> View:
        """The view, once these people have had their say on its ground."""
        if view.sight.camera_moves or not isinstance(tracks, ImageTracks):
            return view
        # People in a picture of pure black, from the very start, were not found by looking at it.
        has_never_seen = self._opening_ends_s == math.inf and view.sight.blind
        if has_never_seen and len(tracks) and view.image.size and not view.image.any():
            self._watch.accept_stand_ins()
            self._sight = replace(self._sight, blind=None, unseen=None)
            view = replace(view, sight=self._sight)
        if not self._metres.learn(time_s, tracks, view.sight.to_first_view):
            return view
        self._sight = replace(self._sight, misfit=self._metres.misfit)
        return replace(view, ground=self._usable_ground(), sight=self._sight)

    def learn(
        self, frame: Frame, view: View, detections: Detections, tracks: ImageTracks | Tracks
    ) -> None:
        """Learn from the people in a frame that was just observed and detected in."""
        background = self._background
        if not (background and view.image.size) or self._watch.shows_nothing:
            return
        time_s = frame.time_s
        people = detections.take(_are_people(detections)).scaled(1 / view.zoom)
        self._watch.note_people(people.xyxy_px, view.image.shape)
        background.note_people(people.xyxy_px, time_s)
        if (people.scores > _SURE_SCORE).any() and not self._watch.blind:
            self._opening_ends_s = -math.inf
        if self._is_update(time_s):
            self._updated_s = time_s
            is_blind = bool(self._watch.blind)
            stirred = background.update(view.image, time_s, people.xyxy_px, is_blind)
            self._fixtures.update(time_s, stirred, people.xyxy_px, _walkers_px(tracks) / view.zoom)
            self._sizes.learn(people, view.image.shape)

    def _start_metres(self, size_px: tuple[int, int] | None) -> None:
        self.size_px = size_px
        check = self.checks_calibration and not self._surveyed.is_checked
        surveyed = self._surveyed.ground
        self._metres = Metres(surveyed or self.calibration, size_px, check, bool(surveyed))

    def _background_for(self, image: np.ndarray, time_s: float) -> Background:
        """With no survey, the first picture that shows the view becomes the background."""
        has_opened = self._opening_ends_s == math.inf and not self._watch.blind
        if has_opened:
            self._opening_ends_s = time_s + _OPENING_S
        if has_opened or not self._background:
            self._background = Background(image)
            self._ready_s = time_s + _START_UP_S
        return self._background

    def _is_update(self, time_s: float) -> bool:
        return time_s - self._updated_s >= _UPDATE_INTERVAL_S

    def _usable_ground(self) -> GroundPlane | None:
        sight = self._sight
        return None if sight.camera_moves else self._metres.in_frame(sight.to_first_view)


def _are_people(detections: Detections) -> np.ndarray:
    """A user's detector may give boxes that are empty or not finite."""
    xyxy_px = detections.xyxy_px
    bounded = (np.abs(xyxy_px) < limits.COORDINATE).all(1)
    has_area = (xyxy_px[:, 2:] >= xyxy_px[:, :2] + 1).all(1)
    return bounded & has_area & (detections.scores > _PERSON_SCORE)


def _walkers_px(tracks: ImageTracks | Tracks) -> np.ndarray:
    if not isinstance(tracks, ImageTracks):  # stored tracks have no speed in pixels
        return np.empty((0, 4))
    speed = np.hypot(*tracks.foot_px_per_s.T) / boxes.extents(tracks.xyxy_px)
    return tracks.xyxy_px[speed > _WALKING_EXTENTS_PER_S]
