"""A zone's shape on the ground."""

import cv2
import numpy as np
import shapely

_MASK_CELLS = 500  # each way, which is a centimetre in a zone of 5 m
_MASK_SIDE = _MASK_CELLS + 3  # an empty border catches every point outside the bounding box
_FRACTION_BITS = 4  # OpenCV takes the corners in fixed point


class Polygon:
    """The area within corners [P, 2], in metres."""

    def __init__(self, corners_m: np.ndarray) -> None:
        self.corners_m = corners_m
        self.low_m = corners_m.min(0)
        self.high_m = corners_m.max(0)
        self._shape = shapely.Polygon(corners_m)
        shapely.prepare(self._shape)
        self._valid_shape = shapely.make_valid(self._shape)  # the horizon can flatten a zone's side
        self.area_m2: float = self._shape.area

        self._cells_per_m = _MASK_CELLS / np.maximum(self.high_m - self.low_m, 1e-6)
        corner_cells = (corners_m - self.low_m) * self._cells_per_m + 1
        outline = (corner_cells * 2**_FRACTION_BITS).round().astype(np.int32)
        self._mask = np.zeros((_MASK_SIDE, _MASK_SIDE), np.uint8)
        cv2.fillPoly(self._mask, [outline], 1, shift=_FRACTION_BITS)

    def contains(self, xy_m: np.ndarray) -> np.ndarray:
        """Whether each of points [N, 2] is inside. The edge is outside."""
        return shapely.contains_xy(self._shape, xy_m)

    def shares_inside(
        self, start_m: np.ndarray, end_m: np.ndarray, asked: np.ndarray
    ) -> np.ndarray:
        """[N]: the share of each straight step that lies inside; 0 for those not `asked` about."""
        reaches = np.maximum(start_m, end_m) > self.low_m
        reaches &= np.minimum(start_m, end_m) < self.high_m
        near = np.flatnonzero(asked & reaches.all(1) & (start_m != end_m).any(1))
        shares = np.zeros(len(start_m))
        if len(near):
            steps = shapely.linestrings(np.stack([start_m[near], end_m[near]], 1))
            inside = shapely.intersection(steps, self._valid_shape)
            shares[near] = shapely.length(inside) / shapely.length(steps)
        return shares

    def distance_m(self, xy_m: np.ndarray) -> float:
        """How far outside one point [2] is; 0 inside."""
        return self._shape.distance(shapely.points(xy_m))

    def holds(self, x_m: np.ndarray, y_m: np.ndarray) -> np.ndarray:
        """`contains` for many points, of any shape, to a five-hundredth of the zone's size."""
        # Each person's sampled paths have 1,536 points, on which Shapely takes three to eight
        # times as long as this look-up: over a millisecond more for each zone in a crowd.
        columns = self._cells(x_m, axis=0)
        rows = self._cells(y_m, axis=1)
        return self._mask.take(rows * _MASK_SIDE + columns).view(bool)

    def _cells(self, values_m: np.ndarray, axis: int) -> np.ndarray:
        cells_per_m = self._cells_per_m[axis]
        # One for the border, and a half so that truncating rounds.
        offset = 1.5 - self.low_m[axis] * cells_per_m
        return np.clip(values_m * cells_per_m + offset, 0, _MASK_SIDE - 1).astype(np.int32)
