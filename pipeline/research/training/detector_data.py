"""The detector's training examples: rendered crops, mixed with crops of labelled photographs."""

import math
import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from pipeline.errors import InputError
from pipeline.geometry import boxes
from pipeline.research.datasets.photographs import Photograph, read_photographs
from pipeline.research.rendering.crops import Crop, render_crop
from pipeline.research.rendering.floors import random_floor
from pipeline.research.rendering.sensor import CANVAS_PX, SIDE_PX
from pipeline.research.training.detector_loss import Example
from pipeline.research.training.photo_crops import Pyramid, crop_photograph

_HELD_OUT_EVERY = 50
_RENDERED_SHARE = 0.3  # only these have true backgrounds and feet, and crowds from straight above
_PHOTO_FLOOR_SHARE = 0.4  # of rendered crops, so that real clutter does not imply a real person
_CACHE_BYTES = 4 * 1024**3  # of decoded photographs; those that do not fit are decoded each time
_MOST_FLOOR_PHOTOGRAPHS = 1500  # every crop needs one, so they should all fit in the cache
_POOL_CROPS = 16_000  # 1.6 GB
_USES_PER_RENDERING = 9  # rendering a crop costs more than learning from it
_YOUNG_POOL_CROPS = 1000  # a smaller pool repeats itself, so it grows faster
_LEAST_VISIBLE = 0.22  # the share of a rendered person that must show for them to be wanted
_ALL_STILL_SHARE = 0.2  # of rendered crops, whose people are put into the background too
_LEAST_STILL_EXTENT_PX = 28  # with no change to go by, a smaller figure is a spot on the floor
_CROWD = 13  # sets such as COCO stop boxing people one by one at about this many

_FOLDER_ARGUMENT = re.compile(r"(?P<folder>.+?)(:(?P<weight>\d*\.?\d+))?(?P<above>:above)?", re.S)


@dataclass(frozen=True)
class DataFolder:
    """A folder of labelled pictures, and how to draw from it."""

    path: Path
    weight: float | None = None
    from_above: bool = False  # people may be any way up, and a box's bottom is not their feet

    @classmethod
    def parse(cls, text: str) -> "DataFolder":
        """From `FOLDER[:WEIGHT][:above]`. Other colons, as in `C:\\pictures`, are the path's."""
        parts = _FOLDER_ARGUMENT.fullmatch(text)
        if parts is None:
            raise InputError("--data is empty; give a folder of labelled pictures.")
        if Path(text).is_dir():
            return cls(Path(text))
        weight = float(parts["weight"]) if parts["weight"] else None
        if weight is not None and not 0 < weight < math.inf:
            raise InputError(f"--data {text} has no usable weight; give a number above 0.")
        return cls(Path(parts["folder"]), weight, from_above=bool(parts["above"]))


@dataclass(frozen=True)
class PhotographSet:
    photographs: list[Photograph]
    weight: float
    from_above: bool


def read_sets(folders: Sequence[DataFolder]) -> tuple[list[PhotographSet], list[PhotographSet]]:
    """The training and the validation part of each folder.

    Folders count by their number of pictures. But once any has a weight, the default is 1.
    """
    any_weighted = any(folder.weight for folder in folders)
    training = []
    validation = []
    for folder in folders:
        photographs = read_photographs(folder.path)
        if len(photographs) < 2:
            raise InputError(
                f"{folder.path} has only one picture, and one is held out for validation; add more."
            )
        held_out = _held_out(photographs)
        kept = [each for index, each in enumerate(photographs) if index not in held_out]
        weight = folder.weight or (1 if any_weighted else len(photographs))
        training.append(PhotographSet(kept, weight, folder.from_above))
        validation.append(replace(training[-1], photographs=[photographs[i] for i in held_out]))
    return training, validation


class ExampleSampler:
    """Draws examples from the renderer and from any sets of photographs, in bounded memory.

    `walkers_only` is for the change network. It is small, and its boxes get looser if it must also
    learn packed crowds and people who keep still.
    """

    def __init__(
        self, sets: Sequence[PhotographSet], reuse_rendered: bool = True, walkers_only: bool = False
    ) -> None:
        self._walkers_only = walkers_only
        self._still_share = 0 if walkers_only else _ALL_STILL_SHARE
        self._photographs = [
            (photograph, each.from_above) for each in sets for photograph in each.photographs
        ]
        chances = [each.weight * _chances(each.photographs) for each in sets]
        self._cumulative_chances = np.concatenate([[], *chances]).cumsum()

        floors = [each for each, above in self._photographs if each.shows_nobody and not above]
        self._floors = floors[:: 1 + len(floors) // _MOST_FLOOR_PHOTOGRAPHS]
        self._pyramids: dict[Path, Pyramid] = {}
        self._cached_bytes = 0
        self._reuse_rendered = reuse_rendered
        self._pool: deque[Crop] = deque(maxlen=_POOL_CROPS)

    def draw(self, rng: np.random.Generator, count: int) -> list[Example]:
        rendered_share = _RENDERED_SHARE if self._photographs else 1
        return [
            self._rendered(rng) if rng.random() < rendered_share else self._photographed(rng)
            for _ in range(count)
        ]

    def _photographed(self, rng: np.random.Generator) -> Example:
        draw = rng.random() * self._cumulative_chances[-1]
        photograph, from_above = self._photographs[self._cumulative_chances.searchsorted(draw)]
        if self._floors:
            backdrop = self._floor_photograph(rng).random_floor(rng, SIDE_PX, zoom=0.45)
        else:
            backdrop = random_floor(rng, SIDE_PX)
        return crop_photograph(rng, self._pyramid(photograph), from_above, backdrop)

    def _rendered(self, rng: np.random.Generator) -> Example:
        uses = _USES_PER_RENDERING if len(self._pool) > _YOUNG_POOL_CROPS else 2
        if self._reuse_rendered and self._pool and rng.random() > 1 / uses:
            return _varied(rng, self._pool[rng.integers(len(self._pool))], self._still_share)
        floor = None
        if self._floors and rng.random() < _PHOTO_FLOOR_SHARE:
            floor = self._floor_photograph(rng).random_floor(rng, CANVAS_PX)
        self._pool.append(render_crop(rng, floor, self._walkers_only))
        return _varied(rng, self._pool[-1], self._still_share)

    def _floor_photograph(self, rng: np.random.Generator) -> Pyramid:
        return self._pyramid(self._floors[rng.integers(len(self._floors))])

    def _pyramid(self, photograph: Photograph) -> Pyramid:
        if photograph.path in self._pyramids:
            return self._pyramids[photograph.path]
        pyramid = Pyramid(photograph)
        # Draws are independent, so evicting the least recently used would gain nothing.
        if self._cached_bytes + pyramid.nbytes <= _CACHE_BYTES:
            self._pyramids[photograph.path] = pyramid
            self._cached_bytes += pyramid.nbytes
        return pyramid


def _held_out(photographs: list[Photograph]) -> range:
    """Every 50th picture. A smaller set gives one, with people if it can spare that."""
    if len(photographs) >= _HELD_OUT_EVERY:
        return range(_HELD_OUT_EVERY - 1, len(photographs), _HELD_OUT_EVERY)
    with_people = [index for index, each in enumerate(photographs) if len(each.people)]
    without = [index for index, each in enumerate(photographs) if not len(each.people)]
    chosen = with_people[-1] if len(with_people) > 1 else without[-1]
    return range(chosen, chosen + 1)


def _chances(photographs: list[Photograph]) -> np.ndarray:
    weights = np.array([_usefulness(photograph) for photograph in photographs])
    return weights / weights.sum()


def _usefulness(photograph: Photograph) -> float:
    """1 for a picture of one person. More people teach more, up to a point."""
    if not len(photograph.people):
        return 0.25
    is_portrait = boxes.areas(photograph.people) > 0.25  # unlike what a fixed camera sees
    people = np.where(is_portrait, 0.35, 1).sum()
    may_lack_labels = len(photograph.people) >= _CROWD
    return min(people, 8) ** 0.6 * (0.3 if may_lack_labels else 1)


def _varied(rng: np.random.Generator, crop: Crop, still_share: float) -> Example:
    """Mirrored and recoloured, so that a crop that is used again is not the same."""
    channel_order = rng.permutation(3) if rng.random() < 0.3 else np.arange(3)
    recolouring = np.eye(3)[channel_order] * math.exp(rng.normal(0, 0.15))
    frame = cv2.transform(crop.frame, recolouring)
    background = cv2.transform(crop.background, recolouring)

    xyxy_px = crop.truth.xyxy_px
    foot_px = crop.truth.foot_px
    if rng.random() < 0.5:
        frame = cv2.flip(frame, 1)
        background = cv2.flip(background, 1)
        left, top, right, bottom = xyxy_px.T
        xyxy_px = np.column_stack([SIDE_PX - right, top, SIDE_PX - left, bottom])
        foot_px = np.column_stack([SIDE_PX - foot_px[:, 0], foot_px[:, 1]])

    wanted = crop.truth.visible >= _LEAST_VISIBLE
    if rng.random() < still_share:
        wanted &= boxes.extents(xyxy_px) > _LEAST_STILL_EXTENT_PX
        if rng.random() < 0.3:
            background = cv2.blur(frame, (2, 2))
        else:
            background = cv2.convertScaleAbs(frame, alpha=rng.normal(1, 0.02))
    return Example(
        frame,
        background,
        xyxy_px,
        wanted=wanted,
        foot_px=foot_px,
        stature_px=crop.truth.stature_px,
        foot_trust=np.ones(len(xyxy_px)),
    )
