"""What a fixed camera allows any network: to look only where something has changed, at the scale that perspective calls for."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from .. import boxes
from ..types import Detections, Frame, Look
from .background import Background, aligned, median
from .base import Detector
from .mosaic import Mosaic, Window, regions, windows
from .sizes import SizeField
from .suppression import suppress

_MOST_WORKING_PIXELS = 1920 * 1200
_UPKEEP_S = 0.5
_PERSON, _SURE = 0.35, 0.6
_ENOUGH_SIGHTINGS, _MOST_SIGHTINGS, _SURVEY_SEARCHES = 12, 600, 7


class FocusedDetector(Detector):
    """A search looks for people of any size. Between searches, each window is seen at the size that they have found."""

    nominal_extent_px: float
    most_overlap: float
    search_interval_s: float
    needs_change = True  # whether the network sees only what differs from the empty scene

    def __init__(self) -> None:
        self._surveyed: tuple[np.ndarray, Detections] | None = None
        self.reset()

    def _run(self, mosaics: list[tuple[np.ndarray, np.ndarray]]) -> list[Detections]:
        """The network, on mosaics of one shape, each with the same cut of the empty scene."""
        raise NotImplementedError

    def _search_windows(self, changed: np.ndarray, shape: tuple[int, ...]) -> list[list[Window]]:
        """The windows of each mosaic of a search."""
        raise NotImplementedError

    def _without_standing_people(self, scene: np.ndarray, images: Sequence[np.ndarray]) -> np.ndarray:
        return scene

    def reset(self) -> None:
        self._background = Background(self._surveyed[0]) if self._surveyed else None
        self._sightings = Detections()
        self._field: SizeField | None = None
        self._upkeep_s = self._search_s = -math.inf
        self._held_px = self._latest_px = np.empty((0, 4))
        if self._surveyed:
            self._learn_sizes(self._surveyed[1], len(self._surveyed[0]))

    def empty_scene(self) -> np.ndarray | None:
        return self._background.image.copy() if self._background else None

    def survey(self, frames: Iterable[Frame]) -> None:
        self._surveyed = None
        self.reset()
        if not (images := [working_image(frame.image) for frame in frames]):
            return
        images = aligned(images)
        background = Background(scene := median(images))
        # Spread over the recording, and onwards until enough people have been met.
        for count, index in enumerate(np.argsort(np.arange(len(images)) % 3, kind="stable")):
            if count < _SURVEY_SEARCHES or len(self._sightings) < 3 * _ENOUGH_SIGHTINGS:
                self._search(images[index], background.image, background.changes(images[index], 0, upkeep=False))
        self._surveyed = self._without_standing_people(scene, images), self._sightings
        self.reset()

    def detect(self, frames: Sequence[Frame]) -> list[Look]:
        looks: list[Look] = []
        waiting: list[tuple[int, Mosaic, tuple[np.ndarray, np.ndarray]]] = []

        def finish(index: int, found: Detections) -> None:
            assert self._background
            self._latest_px = found.xyxy_px[found.scores > _PERSON]
            self._background.note_people(self._latest_px, frames[index].time_s)
            looks[index] = replace(looks[index], detections=found)

        def catch_up() -> None:
            for shape in {mosaic.shape for _, mosaic, _ in waiting}:
                batch = [each for each in waiting if each[1].shape == shape]
                for (index, mosaic, _), found in zip(batch, self._run([cuts for _, _, cuts in batch]), strict=True):
                    looks[index] = replace(looks[index], detections=suppress(mosaic.restore(found)[0], self.most_overlap))
            for index, _, _ in waiting:
                finish(index, looks[index].detections)
            waiting.clear()

        for index, frame in enumerate(frames):
            image = working_image(frame.image)
            if self._background is None:
                self._background = Background(image)
            # Detections feed back only at an upkeep, so the frames between two of them can share a batch.
            if upkeep := frame.time_s - self._upkeep_s >= _UPKEEP_S:
                catch_up()
                self._upkeep_s, self._held_px = frame.time_s, self._latest_px[: 0 if self.needs_change else None]
            changed = self._background.changes(image, frame.time_s, upkeep)
            looks.append(Look(Detections(), changed, self._background.drift, self._background.camera_moves))
            if self._field is None or (upkeep and frame.time_s - self._search_s >= self._search_interval_s()):
                self._search_s = frame.time_s
                finish(index, self._search(image, self._background.image, changed, self._windows(changed, image.shape)))
                self._held_px = self._latest_px[: 0 if self.needs_change else None]
            elif parts := self._windows(changed, image.shape):
                mosaic = Mosaic.pack(parts)
                waiting.append((index, mosaic, self._cuts(mosaic, image, self._background.image)))
            if upkeep:
                catch_up()
                self._background.adapt(image, frame.time_s, self._latest_px)
        catch_up()
        return (
            [_at_full_size(look, frame.image.shape[1] / self._background.image.shape[1]) for look, frame in zip(looks, frames, strict=True)]
            if self._background
            else []
        )

    def _search_interval_s(self) -> float:
        return self.search_interval_s if len(self._sightings) > 5 * _ENOUGH_SIGHTINGS else min(1.0, self.search_interval_s)

    def _windows(self, changed: np.ndarray, shape: tuple[int, ...], field: SizeField | None = None) -> list[Window]:
        if not (field := field or self._field):
            return []
        return [each for region in regions(changed, self._held_px, field) for each in windows(region, field, self.nominal_extent_px, shape)]

    def _cuts(self, mosaic: Mosaic, image: np.ndarray, scene: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (cut := mosaic.cut(image)), mosaic.cut(scene) if self.needs_change else cut

    def _look(self, parts: list[Window], image: np.ndarray, scene: np.ndarray) -> tuple[Detections, np.ndarray]:
        if not parts:
            return Detections(), np.empty(0)
        mosaic = Mosaic.pack(parts)
        return mosaic.restore(self._run([self._cuts(mosaic, image, scene)])[0])

    def _search(self, image: np.ndarray, scene: np.ndarray, changed: np.ndarray, usual: Sequence[Window] = ()) -> Detections:
        candidates = [Detections()]
        for parts in self._search_windows(changed, image.shape):
            found, scale = self._look(parts, image, scene)
            if self.needs_change:  # trust each scale only for the sizes that the network was taught
                off_size = np.abs(np.log(boxes.extents(found.xyxy_px) * scale / self.nominal_extent_px))
                found = replace(found, scores=found.scores * np.clip(1.7 - 1.6 * off_size, 0, 1))
            candidates.append(found)
        found = suppress(Detections.join(candidates), self.most_overlap, drop_parts=True)
        self._learn_sizes(found.take(found.scores > _SURE), len(image))
        if usual:
            focused = self._look(list(usual), image, scene)[0]
            return suppress(focused if self.needs_change else Detections.join([focused, found]), self.most_overlap)
        return found

    def _learn_sizes(self, sure: Detections, height_px: int) -> None:
        if len(sure):
            self._sightings = Detections.join([self._sightings, sure]).take(slice(-_MOST_SIGHTINGS, None))
            if len(self._sightings) >= _ENOUGH_SIGHTINGS:
                self._field = SizeField.fit(self._sightings, height_px)


def working_image(image: np.ndarray) -> np.ndarray:
    """Frames beyond about 1080p are reduced by a whole factor."""
    factor = math.ceil(math.sqrt(image.shape[0] * image.shape[1] / _MOST_WORKING_PIXELS))
    return image if factor == 1 else cv2.resize(image, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)


def _at_full_size(look: Look, zoom: float) -> Look:
    if zoom == 1:
        return look
    found = look.detections
    drift = None if look.drift is None else look.drift * [[1, 1, zoom], [1, 1, zoom], [1, 1, 1]]
    return replace(
        look, detections=Detections(found.xyxy_px * zoom, found.scores, found.foot_px * zoom, found.stature_px * zoom), drift=drift
    )
