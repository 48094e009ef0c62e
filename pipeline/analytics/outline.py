"""Where a zone or a line lies: on the ground if there is one, and otherwise in the picture."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely

from pipeline.core.settings import Shape
from pipeline.errors import InputError
from pipeline.geometry.plane import GroundPlane

# How far down the picture a point above the horizon is tried. It covers a 4K frame's height.
_SLIDES_PX = np.arange(0, 4000, 2)
_FOOTPRINT_GRID = (48, 36)  # points across and down the picture
_FOOTPRINT_EDGE_POINTS = 64  # for a line, and for a zone too thin for that grid
_MOST_UNSEEN_SHARE = 0.5


@dataclass(frozen=True)
class Outline:
    """`points` [P, 2] are in metres if `is_on_ground`, and otherwise in the first view's pixels."""

    shape: Shape
    points: np.ndarray
    is_on_ground: bool
    ground: GroundPlane | None  # of the first view
    size_px: tuple[int, int] | None

    @classmethod
    def of(
        cls, shape: Shape, ground: GroundPlane | None, size_px: tuple[int, int] | None
    ) -> "Outline":
        """A shape in pixels stays in them where it cannot be put on the ground."""
        points = np.array(shape.points)
        if shape.points_m is not None:
            return cls(shape, points, True, ground, size_px)
        points_m = _slid_onto(ground, points) if ground else None
        if points_m is None:
            return cls(shape, points, False, ground, size_px)
        return cls(shape, points_m, True, ground, size_px)

    @cached_property
    def points_m(self) -> np.ndarray:
        """NaN unless it is on the ground."""
        return self.points if self.is_on_ground else np.full_like(self.points, np.nan)

    @cached_property
    def points_px(self) -> np.ndarray | None:
        """As it was given, if that was in pixels."""
        return None if self.shape.points_px is None else np.array(self.shape.points)

    @property
    def is_mirrored(self) -> bool:
        """Whether its points are a mirror image of the floor, as pixels are: they run downwards."""
        if not self.is_on_ground:
            return True
        return bool(self.ground and np.linalg.det(self.ground.image_to_ground) > 0)

    def stated(self) -> dict[str, list | None]:
        """Its points, for `summary.json`."""
        points = {"points_m": self.points.round(3).tolist() if self.is_on_ground else None}
        return points if self.points_px is None else points | {"points_px": self.points_px.tolist()}

    def is_in_sight(self, unseen: np.ndarray | None) -> bool:
        """Whether people there can be counted, given a mask of the first view's unseen parts."""
        if self.is_on_ground and not self.ground:
            return False
        footprint = self._footprint
        if footprint is None:
            return True
        if unseen is None or not len(footprint):
            return bool(len(footprint))
        columns, rows = (footprint * unseen.shape[::-1]).astype(int).T
        return bool(unseen[rows, columns].mean() <= _MOST_UNSEEN_SHARE)

    @cached_property
    def _footprint(self) -> np.ndarray | None:
        """Points [N, 2] of its part in the picture, as shares of the sides, if there is one."""
        if not self.size_px:
            return None
        ground = self.ground if self.is_on_ground else None
        is_zone = len(self.points) > 2
        edge = shapely.LinearRing(self.points) if is_zone else shapely.LineString(self.points)
        along = np.linspace(0, 1, _FOOTPRINT_EDGE_POINTS)
        on_edge = shapely.get_coordinates(edge.interpolate(along, normalized=True))
        points_px = ground.to_pixels(on_edge) if ground else on_edge
        if is_zone:
            grid = np.indices(_FOOTPRINT_GRID).reshape(2, -1).T + 0.5
            grid_px = grid / _FOOTPRINT_GRID * self.size_px
            places = ground.to_metres(grid_px) if ground else grid_px
            inside = shapely.contains_xy(shapely.Polygon(self.points), places)
            points_px = np.concatenate([points_px, grid_px[inside]])
        shares = points_px / self.size_px
        return np.minimum(shares[((shares >= 0) & (shares <= 1)).all(1)], 1 - 1e-6)


def require_on_ground(shapes: list[Shape], ground: GroundPlane | None) -> None:
    """Refuse a shape in pixels that misses the ground. None stands for an input with no pixels."""
    for shape in shapes:
        if Outline.of(shape, ground, None).is_on_ground:
            continue
        if not ground:
            raise InputError(
                f"{shape.name!r} is in pixels, and this input has none; give it as points_m."
            )
        raise InputError(
            f"{shape.name!r} is not on the calibrated ground; move its points onto the floor."
        )


def _slid_onto(ground: GroundPlane, points_px: np.ndarray) -> np.ndarray | None:
    """A point drawn above the horizon slides down the picture to the farthest ground."""
    towards_camera = ground.image_to_ground[2, :2]
    is_sideways = abs(towards_camera[0]) > abs(towards_camera[1])
    downwards = np.sign(towards_camera) * ([1, 0] if is_sideways else [0, 1])
    slid_m = ground.to_metres(points_px[:, None] + _SLIDES_PX[:, None] * downwards)
    first_on_ground = np.isfinite(slid_m[..., 0]).argmax(1)
    points_m = slid_m[np.arange(len(points_px)), first_on_ground]
    return points_m if np.isfinite(points_m).all() else None
