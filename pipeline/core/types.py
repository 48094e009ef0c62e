"""What flows between the stages."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

import numpy as np

from pipeline.core.columns import Columns
from pipeline.errors import InputError
from pipeline.geometry import boxes
from pipeline.geometry.plane import GroundPlane
from pipeline.geometry.size_field import SizeField

# The field's protocol (ETH/UCY): a position every 0.4 s, and twelve of them forecast.
TICK_S = 0.4
LEADS = 12
LEAD_S = TICK_S * np.arange(1, LEADS + 1)
LEAD_S.flags.writeable = False
MEAN_HEIGHT_M = 1.72  # of adults in shoes; it sets the scale of an estimated ground
NO_IMAGE = np.empty((0, 0, 3), np.uint8)


def _empty(*shape: int, dtype: type = float) -> Any:
    return field(default_factory=lambda: np.empty((0, *shape), dtype))


@dataclass(frozen=True)
class Frame:
    """An upright picture with square pixels, as [height, width, 3] BGR bytes."""

    image: np.ndarray  # NO_IMAGE where the input is a table
    time_s: float
    number: int = 1
    signal: bool = True  # false for the stand-in that a live source gives for a silent camera
    captured_at_s: float | None = None  # Unix time, for a live source
    after_gap: bool = False  # the recording was stopped between the last frame and this one

    @property
    def size_px(self) -> tuple[int, int]:
        """Width and height."""
        return self.image.shape[1], self.image.shape[0]


Blindness = Literal["covered", "frozen", "dark", "washed out"]
BLINDNESS_TEXTS: dict[Blindness, str] = {
    "covered": "the camera is covered",
    "frozen": "the picture is frozen",
    "dark": "most of the view is too dark to see",
    "washed out": "the picture is washed out",
}


@dataclass(frozen=True)
class Sight:
    """How well the camera sees at one frame, and so what may be concluded from it."""

    blind: Blindness | None = None  # why people may be there unseen
    blind_since_s: float = 0.0  # a freeze is known only a while after it began
    may_be_frozen: bool = False  # during that while
    camera_moves: bool = False  # it is off its first view, or keeps moving
    misfit: str | None = None  # why the calibration is not believed
    trusted: bool = True  # false as well while it starts up or the light changes
    # From the pixels of this frame to those of the first view [3, 3], once the camera has shifted.
    to_first_view: np.ndarray | None = None
    # A coarse mask of the first view, of any size: its parts that are dark, hidden or out of frame.
    unseen: np.ndarray | None = None


@dataclass(frozen=True)
class View:
    """What the scene knows at one frame.

    `image` and `background` are [H, W, 3], and are smaller than the frame by the factor `zoom`.
    They are empty in a frame that is not detected in, and valid only during that step.
    """

    ground: GroundPlane | None = None  # as it lies in this frame; None if unknown or withheld
    sight: Sight = Sight()
    image: np.ndarray = _empty(0, 3, dtype=np.uint8)
    background: np.ndarray = _empty(0, 3, dtype=np.uint8)
    changed: np.ndarray = _empty(0, dtype=np.uint8)  # [H / 4, W / 4]: where the two differ
    zoom: float = 1.0
    sizes: SizeField | None = None  # of people in `image`, once some have been seen
    fixtures_px: np.ndarray = _empty(4)  # in `image`: what looks like a person and never stirs
    knock: np.ndarray | None = None  # [3, 3]: how the frame's pixels have just jumped
    is_cut: bool = False  # nobody of the last frame can be known again in this one


@dataclass(frozen=True)
class Detections(Columns):
    """The people that a detector found in one frame."""

    xyxy_px: np.ndarray = _empty(4)  # left, top, right and bottom
    scores: np.ndarray = _empty()  # 0 to 1
    foot_px: np.ndarray = _empty(2)  # where the person meets the ground
    stature_px: np.ndarray = _empty()  # their height at the image's scale there, as if side on

    @classmethod
    def from_boxes(cls, xyxy_px: np.ndarray, scores: np.ndarray) -> Self:
        """From boxes [N, 4] and scores [N]. People are taken to stand upright in them."""
        remedy = "pass N rows of left, top, right and bottom, and N scores"
        try:
            xyxy_px = np.asarray(xyxy_px, float)
            scores = np.asarray(scores, float).reshape(-1)
        except (TypeError, ValueError):
            raise InputError(f"The boxes or scores are not arrays of numbers; {remedy}.") from None
        if xyxy_px.size != 4 * len(scores) or (xyxy_px.size and xyxy_px.shape[-1] != 4):
            raise InputError(f"{len(scores)} scores came with boxes of {xyxy_px.shape}; {remedy}.")
        xyxy_px = xyxy_px.reshape(-1, 4)
        foot_px = np.column_stack([boxes.centres(xyxy_px)[:, 0], xyxy_px[:, 3]])
        return cls(xyxy_px, scores, foot_px, boxes.sizes(xyxy_px)[:, 1])

    def scaled(self, factor: float) -> "Detections":
        """The same people, in a picture that is larger by `factor`."""
        if factor == 1:
            return self
        return Detections(
            self.xyxy_px * factor, self.scores, self.foot_px * factor, self.stature_px * factor
        )


@dataclass(frozen=True)
class ImageTracks(Columns):
    """Everyone believed present, in pixels: the tracker's output."""

    ids: np.ndarray = _empty(dtype=np.int64)
    xyxy_px: np.ndarray = _empty(4)
    scores: np.ndarray = _empty()  # NaN in a frame that did not detect the person
    foot_px: np.ndarray = _empty(2)
    stature_px: np.ndarray = _empty()
    foot_px_per_s: np.ndarray = _empty(2)


@dataclass(frozen=True)
class Tracks(Columns):
    """Everyone believed present. Metres are NaN with no ground, and beyond its horizon."""

    ids: np.ndarray = _empty(dtype=np.int64)
    xyxy_px: np.ndarray = _empty(4)
    scores: np.ndarray = _empty()  # NaN in a frame that did not detect the person
    foot_px: np.ndarray = _empty(2)
    stature_px: np.ndarray = _empty()
    xy_m: np.ndarray = _empty(2)
    velocity_mps: np.ndarray = _empty(2)


@dataclass(frozen=True)
class Forecasts(Columns):
    """For N people, a best path and a mixture of K Gaussian paths, at `lead_s` after `time_s`."""

    ids: np.ndarray = _empty(dtype=np.int64)
    xy_m: np.ndarray = _empty(2)  # where each person is now
    observed_s: np.ndarray = _empty()  # how much motion has been seen; at 0 it is only a guess
    path_m: np.ndarray = _empty(LEADS, 2)
    weights: np.ndarray = _empty(1)  # [N, K]
    mean_m: np.ndarray = _empty(1, LEADS, 2)  # [N, K, 12, 2]
    cov_m2: np.ndarray = _empty(1, LEADS, 2, 2)  # [N, K, 12, 2, 2]
    time_s: float = 0.0
    tick: int = -1  # changes whenever the model has taken a step

    @property
    def lead_s(self) -> np.ndarray:
        """[12]: 0.4 to 4.8."""
        return LEAD_S

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Whole paths [N, count, 12, 2]. Each keeps its mode, and its place within that mode."""
        if not isinstance(count, int | np.integer) or not isinstance(rng, np.random.Generator):
            raise InputError("sample takes a whole number and a numpy.random.default_rng().")
        draws = rng.random((len(self), count, 1))
        mode_edges = self.weights.cumsum(1)[:, None, :-1]
        modes = (draws > mode_edges).sum(2)
        return self.paths(modes, rng.standard_normal((len(self), count, 2)))

    def paths(self, modes: np.ndarray, unit_normals: np.ndarray) -> np.ndarray:
        """The paths [N, S, 12, 2] of modes [N, S], moved by standard normal draws [..., S, 2]."""
        chosen = np.arange(len(self))[:, None], modes
        var_x = self.cov_m2[..., 0, 0]
        cov_xy = self.cov_m2[..., 0, 1]
        var_y = self.cov_m2[..., 1, 1]
        # The symmetric square root, because it turns smoothly from one lead to the next.
        root_determinant = np.sqrt(np.maximum(var_x * var_y - cov_xy**2, 0))
        norm = np.sqrt(var_x + var_y + 2 * root_determinant)
        root_xx = ((var_x + root_determinant) / norm)[chosen]
        root_xy = (cov_xy / norm)[chosen]
        root_yy = ((var_y + root_determinant) / norm)[chosen]
        first = unit_normals[..., :1]
        second = unit_normals[..., 1:]
        offset_x_m = root_xx * first + root_xy * second
        offset_y_m = root_xy * first + root_yy * second
        return self.mean_m[chosen] + np.stack([offset_x_m, offset_y_m], -1)

    def spread_m2(self) -> np.ndarray:
        """The mixture's second moment [N, 12, 2, 2] about the best path."""
        offset_m = (self.mean_m - self.path_m[:, None]).transpose(0, 2, 1, 3)
        between_modes = (offset_m * self.weights[:, None, :, None]).swapaxes(2, 3) @ offset_m
        within_modes = np.einsum("nk,nklij->nlij", self.weights, self.cov_m2)
        return between_modes + within_modes


@dataclass(frozen=True)
class Event:
    """Something that happened, or is expected to, at a zone or a line."""

    time_s: float
    kind: Literal["enter", "leave", "cross", "warning"]
    name: str  # of the zone or line
    id: int
    direction: str | None = None
    probability: float | None = None
    expected_s: float | None = None  # until a warned person enters
    dwell_s: float | None = None


@dataclass(frozen=True)
class Place:
    """A zone or a line, and how things stand there."""

    name: str
    points_m: np.ndarray  # two for a line; NaN for a shape in pixels while there is no ground
    people: int | None = 0  # in a zone now, or None if it cannot be seen; over a line so far
    density_per_m2: float | None = None
    warnings: tuple[Event, ...] = ()  # those in force, with their latest figures
    points_px: np.ndarray | None = None  # in the first view, if it was given in pixels

    @property
    def is_zone(self) -> bool:
        return len(self.points_m) > 2


@dataclass(frozen=True)
class Result:
    """Everything known at one frame."""

    frame: Frame
    tracks: Tracks = field(default_factory=Tracks)
    forecasts: Forecasts = field(default_factory=Forecasts)
    ground: GroundPlane | None = None
    is_tick: bool = False  # whether the forecaster took a step since the previous frame
    places: tuple[Place, ...] = ()
    events: tuple[Event, ...] = ()
    changed: np.ndarray | None = None  # a coarse mask of what differs from the background
    possible_people_px: np.ndarray = _empty(4)  # every box that might hold someone, however unsure
    sight: Sight = Sight()
