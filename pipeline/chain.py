"""The chain of stages: a frame in, tracks and forecasts out. Start reading at `Pipeline.step`."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future
from dataclasses import replace
from os import PathLike
from queue import SimpleQueue
from typing import Any, Self, TypeVar

import numpy as np

from pipeline.analytics.monitor import ZoneMonitor
from pipeline.analytics.outline import require_on_ground
from pipeline.core.arguments import has_methods, require
from pipeline.core.frame_order import FrameOrder
from pipeline.core.settings import Settings
from pipeline.core.sharing import unshared
from pipeline.core.threads import ahead
from pipeline.core.timing import Stopwatch
from pipeline.core.types import Detections, Event, Frame, ImageTracks, Result, Tracks, View
from pipeline.detection.base import Detector, FunctionDetector
from pipeline.detection.ignoring import IgnoredRegions
from pipeline.detection.registry import load_detector
from pipeline.detection.schedule import Schedule
from pipeline.errors import InputError
from pipeline.forecasting.registry import load_forecaster
from pipeline.forecasting.stream import Forecaster
from pipeline.geometry.plane import GroundPlane
from pipeline.io.calibration import load_calibration
from pipeline.io.video.source import Source
from pipeline.overlay.overlay import Overlay
from pipeline.projection.homography import project
from pipeline.scene.notices import Notices
from pipeline.scene.scene import Scene
from pipeline.survey import survey
from pipeline.tracking.stored import StoredTracker
from pipeline.tracking.tracker import Tracker

Answer = TypeVar("Answer")
_STEPS_AHEAD = 4  # evens out the frames that are slower than the rest
_CHANGEABLE = {"overlay", "zones", "lines"}


class Pipeline:
    """One camera's stages. Any that is not passed is built from the settings.

    A detector may be a function from a frame to detections. A stage may be given to several
    pipelines: they share its weights and nothing else. `size_px` is for frames with no picture.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        *,
        detector: Detector | Callable[[Frame], Detections] | None = None,
        tracker: Tracker | StoredTracker | None = None,
        forecaster: Forecaster | None = None,
        ground: GroundPlane | None = None,
        size_px: tuple[int, int] | None = None,
        **unknown: object,
    ) -> None:
        _check_arguments(settings, detector, tracker, forecaster, ground, unknown)
        self.settings = settings = settings or Settings()
        if not ground and settings.ground.calibration:
            ground = load_calibration(settings.ground.calibration)
        forecaster = forecaster or load_forecaster(
            settings.forecaster.model, settings.device, settings.forecaster.adapt
        )
        if callable(detector):
            detector = FunctionDetector(detector)
        detector = detector or load_detector(settings.detector.model, settings.device)

        self.scene = Scene(ground, size_px, settings.ground.check)
        self.detector = unshared(detector)
        self.tracker = unshared(tracker or Tracker(settings.tracker.memory_s))
        self.forecaster = unshared(forecaster)
        self.anticipates = True  # false where another process calls `anticipate`
        self._tick = -1  # the forecaster's, as of the last step
        self._ignored = IgnoredRegions(settings.detector.ignore_px)
        self._changes: SimpleQueue[tuple[dict[str, Any], Future[None]]] = SimpleQueue()
        self._lock = threading.Lock()
        self.reset()

    @classmethod
    def from_config(cls, file: str | PathLike[str] | None = None, **stages: Any) -> Self:
        """With the settings of a TOML file, or the defaults."""
        return cls(Settings.load(file), **stages)

    def step(self, frame: Frame) -> Result:
        """Take the next frame through every stage."""
        self._order.check(frame)
        self._apply_changes()
        timed = self.stopwatch
        detecting = frame.signal and self.schedule.is_due(frame.time_s)

        with timed("scene"):  # whether the camera can see, its background and its drift
            view = self.scene.observe(frame, detecting)
        with timed("detect"):
            self._follow_camera(view)
            detections = self._detect(frame, view) if detecting else None
        with timed("track"):  # the Kalman filters, in pixels
            in_pixels = self._track(frame, view, detections)
        with timed("project"):  # the homography, if these people bear it out
            view = self.scene.measure(frame.time_s, view, in_pixels)
            tracks = project(in_pixels, view.ground)
        if detections is not None:
            with timed("scene"):  # the only flow backwards
                self.scene.learn(frame, view, detections, in_pixels)
        self._notices.update(view.sight, frame.time_s)

        result = Result(
            frame=frame,
            tracks=tracks,
            ground=view.ground,
            changed=view.changed if view.changed.size else None,
            possible_people_px=self._possible_people_px(detections),
            sight=view.sight,
        )
        return self.anticipate(result) if self.anticipates else result

    def anticipate(self, result: Result) -> Result:
        """The end of `step`, which needs only the tracks: forecasts, then zones and lines."""
        with self.stopwatch("forecast"):  # the Social-LSTM
            placed = np.isfinite(result.tracks.xy_m[:, 0]) & bool(result.ground)
            ids = result.tracks.ids[placed]
            forecasts = self.forecaster.update(result.frame.time_s, ids, result.tracks.xy_m[placed])
            result = replace(result, forecasts=forecasts, is_tick=forecasts.tick != self._tick)
            self._tick = forecasts.tick
        with self.stopwatch("zones"):
            events = self.zones.update(result)
        return replace(result, events=events, places=self.zones.places)

    def finish(self) -> tuple[Event, ...]:
        """After the last frame: the events that the end of the recording settles."""
        return self.zones.finish()

    def stream(self, frames: Iterable[Frame]) -> Iterator[Result]:
        """The results of `step`, sooner: it works in a thread, a few frames ahead of the caller."""
        are_frames = isinstance(frames, Iterable) and not isinstance(frames, str)
        require(are_frames, "stream", frames, "what open_source returns")
        results = map(self._step_locked, frames)
        if isinstance(frames, Source) and frames.is_live:  # a queue would only add delay
            yield from results
            return
        with ahead(results, _STEPS_AHEAD, "step") as early:
            yield from early

    def inspect(self, question: Callable[["Pipeline"], Answer]) -> Answer:
        """Call `question` on the pipeline between two of the steps of `stream`."""
        with self._lock:
            return question(self)

    def draw(self, result: Result, in_place: bool = False) -> np.ndarray:
        """A BGR image [H, W, 3]. `in_place` saves a copy by drawing on the frame itself."""
        require(isinstance(result, Result), "draw", result, "what step returns")
        self.overlay.settings = self.settings.overlay
        with self.stopwatch("draw"):
            return self.overlay.draw(result, in_place)

    def survey(self, source: Source) -> None:
        """Learn the scene from samples of a recording. A live source is left to `step`."""
        self.check(source)
        survey(source, self.scene, self.detector, self._ignored)
        self.reset()

    def check(self, source: Source) -> None:
        """Refuse a source that the calibration or the zones do not fit."""
        require(isinstance(source, Source), "survey", source, "what open_source returns")
        if self.scene.calibration:
            ground = self.scene.calibration.for_frame(source.size_px)
            require_on_ground(self.settings.shapes, ground)

    def reset(self) -> None:
        """Start again from time 0, keeping what the survey found."""
        for stage in (self.scene, self.detector, self.tracker, self.forecaster):
            stage.reset()
        self.zones = ZoneMonitor(self.settings.zones, self.settings.lines)
        self.overlay = Overlay(self.settings.overlay)
        self.stopwatch = Stopwatch()
        self._notices = Notices()
        self._order = FrameOrder()
        self._tick = -1
        least_rate_hz = self.settings.detector.least_rate_hz or self.detector.least_rate_hz
        # Blurring cannot skip a frame: someone might walk in unhidden.
        self.schedule = Schedule(math.inf if self.settings.overlay.blur else least_rate_hz)

    @property
    def ground(self) -> GroundPlane | None:
        """As it lies in the first view; None while it is unknown or not believed."""
        return self.scene.ground

    def request_change(self, changes: dict[str, Any]) -> Future[None]:
        """Change layers, zones or lines, from any thread. The next step completes the future."""
        settings = self.settings.changed(changes, "Not changed")
        if changes.keys() - _CHANGEABLE or settings.overlay.blur != self.settings.overlay.blur:
            raise InputError(
                "Only layers, zones and lines can change during a run; "
                "start another run to change the rest."
            )
        if self.ground:
            require_on_ground(settings.shapes, self.ground)
        applied = Future[None]()
        self._changes.put((changes, applied))
        return applied

    def toggle_layer(self, name: str) -> None:
        """Show or hide one of the overlay's layers, from the next frame."""
        self.request_change({"overlay": {name: not getattr(self.settings.overlay, name)}})

    def _step_locked(self, frame: Frame) -> Result:
        with self._lock:
            return self.step(frame)

    def _apply_changes(self) -> None:
        while not self._changes.empty():
            changes, applied = self._changes.get()
            try:
                self.settings = self.settings.changed(changes)
            except InputError as error:  # it clashes with a change that was queued before it
                applied.set_exception(error)
                continue
            self.zones.set_shapes(self.settings.zones, self.settings.lines)
            applied.set_result(None)

    def _follow_camera(self, view: View) -> None:
        if not isinstance(self.tracker, Tracker):
            return
        if view.is_cut:
            self.tracker.end_tracks()
        elif view.knock is not None:
            self.tracker.follow_knock(view.knock)

    def _detect(self, frame: Frame, view: View) -> Detections:
        if view.sight.blind == "frozen":  # whoever it shows was there long ago
            return Detections()
        return self.detector.detect(frame, view, self.tracker.every_box_px)

    def _track(
        self, frame: Frame, view: View, detections: Detections | None
    ) -> ImageTracks | Tracks:
        if not frame.signal:
            self.tracker.update(frame.time_s, Detections())  # tracks age in a silence too
            return Tracks()
        wanted = detections and self._ignored.outside(detections)
        image = frame.image if frame.image.size else None
        return self.tracker.update(frame.time_s, wanted, image, view.ground, self.scene.size_px)

    def _possible_people_px(self, detections: Detections | None) -> np.ndarray:
        possible_px = [self.tracker.every_box_px, self.detector.suspects_px]
        if detections:
            possible_px.append(detections.xyxy_px)
        return np.concatenate(possible_px)


def _check_arguments(
    settings: object,
    detector: object,
    tracker: object,
    forecaster: object,
    ground: object,
    unknown: dict[str, object],
) -> None:
    if unknown:
        raise InputError(
            f"Pipeline takes no {next(iter(unknown))}; "
            "pass settings, detector, tracker, forecaster or ground."
        )
    is_function = callable(detector) and not isinstance(detector, type)
    is_detector = is_function or isinstance(detector, Detector | None)
    is_tracker = tracker is None or has_methods(tracker, "update", "reset", "every_box_px")
    is_forecaster = forecaster is None or has_methods(forecaster, "update", "reset")
    is_settings = isinstance(settings, Settings | None)
    is_ground = isinstance(ground, GroundPlane | None)
    require(is_settings, "Pipeline", settings, "Settings, or call Pipeline.from_config(file)")
    require(is_detector, "detector=", detector, "a function, or name a model in the settings")
    require(is_tracker, "tracker=", tracker, "a Tracker")
    require(is_forecaster, "forecaster=", forecaster, "a Forecaster, as from load_forecaster")
    require(is_ground, "ground=", ground, "what load_calibration returns")
