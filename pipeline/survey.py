"""A first pass over samples of a recording. It is the only thing that looks ahead."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from pipeline.core.types import Detections, ImageTracks, View
from pipeline.detection.base import Detector
from pipeline.detection.ignoring import IgnoredRegions
from pipeline.errors import InputError
from pipeline.geometry.plane import GroundPlane
from pipeline.io.video.source import Source
from pipeline.scene import developing
from pipeline.scene.difference import coarse, differing
from pipeline.scene.ghosts import area_of, is_ghost
from pipeline.scene.ground import estimate_plane
from pipeline.scene.median import aligned, median
from pipeline.scene.metres import carried_over
from pipeline.scene.plausibility import invites_doubt, is_conclusive, misfit
from pipeline.scene.samples import Sampler, Samples
from pipeline.scene.scene import Findings, Scene
from pipeline.scene.sizes import Sizes
from pipeline.scene.visibility import is_poor
from pipeline.tracking.tracker import Tracker

_BACKGROUND_FRAMES = 15  # enough for a median to lose the passers-by
_LEAST_SIZE_FRAMES = 5
_ENOUGH_SIZE_BOXES = 50  # fewer may leave out the nearest people, who pass soonest
_STANDING_SCORE = 0.3  # low, since the test for a ghost must pass too
_PERSON_SCORE = 0.6
_NOBODY = np.empty((0, 4))
# Stretches of the recording: how many, and their seconds.
_GROUND_STRETCHES = (12, 2.5)  # long enough to measure a walking speed
_GLANCE_STRETCHES = (4, 1.2)  # most calibrations are plainly right, and cost no more than this
_ENOUGH_DETECTIONS = 1500  # the estimate of the ground no longer improves
_IDS_PER_STRETCH = 1_000_000


@dataclass(frozen=True)
class Moment:
    """The detections at one time, in a numbered stretch of a recording."""

    stretch: int
    time_s: float
    detections: Detections
    to_first_view: np.ndarray | None = None


def survey(source: Source, scene: Scene, detector: Detector, ignored: IgnoredRegions) -> None:
    """Teach the scene its background and the size of people, and estimate or check its ground."""
    images = _first_view(source, detector)
    if not images:
        scene.start_from(Findings())
        return
    background = _without_standing_people(median(images), images, detector)

    # Spread over the recording, and onwards until enough people have been met.
    sizes = Sizes()
    for count, image in enumerate([*images[::3], *images[1::3], *images[2::3]]):
        if count < _LEAST_SIZE_FRAMES or sizes.boxes_seen < _ENOUGH_SIZE_BOXES:
            sizes.learn(detector.search(_view_of(image, background)), image.shape)
    findings = Findings(background, sizes)

    def people(stretches: tuple[int, float]) -> Samples | None:
        scene.start_from(findings)
        detector.reset()
        return sample_people(_moments(source, stretches, scene, detector, ignored), source.size_px)

    if not scene.calibration:
        samples = people(_GROUND_STRETCHES)
        if samples:
            findings = replace(findings, ground=estimate_plane(samples, source.size_px))
    else:
        ground = carried_over(scene.calibration.for_frame(source.size_px), background, np.eye(3))
        findings = replace(findings, ground=ground)
        if ground and ground.kind == "measured" and scene.checks_calibration:
            samples = people(_GLANCE_STRETCHES)
            if invites_doubt(ground, samples):
                samples = people(_GROUND_STRETCHES)
            findings = replace(findings, is_checked=check_calibration(ground, samples, source.name))
    scene.start_from(findings)


def sample_people(moments: Iterable[Moment], size_px: tuple[int, int] | None) -> Samples | None:
    """Track each stretch on its own. None if nobody was seen."""
    sampler = Sampler(size_px)
    trackers: dict[int, Tracker] = {}
    for moment in moments:
        if moment.stretch not in trackers:
            trackers[moment.stretch] = Tracker()
        tracks = trackers[moment.stretch].update(moment.time_s, moment.detections)
        sampler.add(moment.time_s, tracks, moment.to_first_view, _IDS_PER_STRETCH * moment.stretch)
    return sampler.samples()


def check_calibration(ground: GroundPlane, samples: Samples | None, name: str) -> bool:
    """Refuse a calibration that the people do not fit. Returns whether they were enough."""
    reason = misfit(ground, samples)
    if reason:
        raise InputError(f"The calibration does not fit {name}: {reason}.")
    return bool(samples and is_conclusive(samples))


def _first_view(source: Source, detector: Detector) -> list[np.ndarray]:
    """Pictures of the view that the recording opens with, from across it, and all in register."""
    images = [developing.reduced(frame.image) for _, frame in source.sample(_BACKGROUND_FRAMES)]
    images = [image for image in images if not is_poor(image)] or images
    images = [developing.brightened(image, developing.gain_for(image)) for image in images]
    if not images:
        return []
    of_first_view = aligned(images)
    if len(of_first_view) > 1 or len(images) == 1:
        return of_first_view
    # It was soon gone. With nobody in it, it was a title.
    found = detector.search(_view_of(images[0], images[0]))
    return of_first_view if (found.scores > _PERSON_SCORE).any() else aligned(images[1:])


def _view_of(image: np.ndarray, background: np.ndarray) -> View:
    changed = differing(coarse(image), coarse(background))
    return View(image=image, background=background, changed=changed)


def _without_standing_people(
    background: np.ndarray, images: list[np.ndarray], detector: Detector
) -> np.ndarray:
    """Someone who stood still for most of the recording is in its median. Take them out."""
    found = detector.search(_view_of(background, background))
    cleaned = background.copy()
    for box_px in found.xyxy_px[found.scores > _STANDING_SCORE]:
        area = area_of(box_px)
        floors = [image[area] for image in images if is_ghost(image, background, box_px)]
        if floors:
            cleaned[area] = median(floors)
    return cleaned


def _moments(
    source: Source,
    stretches: tuple[int, float],
    scene: Scene,
    detector: Detector,
    ignored: IgnoredRegions,
) -> Iterator[Moment]:
    """Those in which the camera shows its first view, and shows it live."""
    count = 0
    for stretch, frame in source.sample(*stretches):
        if count > _ENOUGH_DETECTIONS:
            return
        view = scene.observe(frame)
        detections = detector.detect(frame, view, _NOBODY)
        scene.learn(frame, view, detections, ImageTracks())
        if not view.sight.camera_moves:
            detections = ignored.outside(detections)
            count += len(detections)
            yield Moment(stretch, frame.time_s, detections, view.sight.to_first_view)
