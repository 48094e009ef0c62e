"""The ground plane as a value: pixels to metres and back."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import cv2
import numpy as np

from pipeline.errors import InputError
from pipeline.geometry.lens import Lens

__all__ = ["GroundPlane", "Lens"]

# The homogeneous w is 1 where the plane was measured and falls to 0 at the horizon, where metres
# run to infinity. This keeps points up to 50 times as far away as those that were measured.
_LEAST_W_TO_GROUND = 0.02
_LEAST_W_TO_IMAGE = 1e-3  # going the other way, w is 0 beside the camera and negative behind it
_ASPECT_TOLERANCE = 0.01  # allows for sides that were rounded when a video was scaled


@dataclass(frozen=True)
class GroundPlane:
    """A homography between the picture and a flat floor, with the lens's distortion if known.

    `kind` "image" stands for a view with no floor: its "metres" are only scaled pixels.
    """

    image_to_ground: np.ndarray  # [3, 3], from undistorted pixels to metres about `origin_m`
    size_px: tuple[int, int] | None = None  # of the frames that it was made for
    kind: Literal["measured", "estimated", "image"] = "measured"
    origin_m: np.ndarray = field(default_factory=lambda: np.zeros(2))
    lens: Lens | None = None
    error_m: float | None = None  # root mean square, of points that were left out of the fit
    picture: bytes | None = field(default=None, repr=False)  # a small JPEG of the view
    points_px: np.ndarray | None = None  # [N, 2], if they were given without their picture's size

    def to_metres(self, uv_px: np.ndarray) -> np.ndarray:
        """The floor positions [..., 2] of pixels [..., 2]; NaN near and above the horizon."""
        uv_px = self.lens.undistort(uv_px) if self.lens else uv_px
        return _project(self.image_to_ground, uv_px, _LEAST_W_TO_GROUND) + self.origin_m

    def to_pixels(self, xy_m: np.ndarray) -> np.ndarray:
        """The pixels [..., 2] of floor positions [..., 2]; NaN behind the camera."""
        uv_px = _project(self._ground_to_image, xy_m - self.origin_m, _LEAST_W_TO_IMAGE)
        return self.lens.distort(uv_px) if self.lens else uv_px

    def scales_at(self, uv_px: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pixels per metre across the view [N], and the sine of the angle looked down at [N]."""
        here_m, *stepped_m = self.to_metres(uv_px + np.array([[[0, 0]], [[1, 0]], [[0, 1]]]))
        metres_per_px = np.nan_to_num(np.stack(stepped_m, 2) - here_m[..., None])
        along, across = np.linalg.svd(metres_per_px, compute_uv=False).T
        across = np.where(across > 0, across, np.nan)
        return 1 / across, across / along

    def for_frame(self, size_px: tuple[int, int]) -> "GroundPlane":
        """The same plane, for the same view at another resolution."""
        if self.size_px is None or self.size_px == size_px:
            return replace(self, size_px=size_px)
        scale = np.divide(size_px, self.size_px)
        if abs(scale[0] / scale[1] - 1) > _ASPECT_TOLERANCE:
            raise InputError(
                f"The calibration is for {self.size_px[0]}x{self.size_px[1]} frames and the source "
                f"is {size_px[0]}x{size_px[1]}, another shape; calibrate on this source."
            )
        lens = self.lens
        if lens:
            focal_px = tuple(scale * lens.focal_px)
            centre_px = tuple(scale * lens.centre_px)
            lens = replace(lens, focal_px=focal_px, centre_px=centre_px)
        matrix = self.image_to_ground / np.r_[scale, 1]
        return replace(self, image_to_ground=matrix, size_px=size_px, lens=lens, points_px=None)

    def after_drift(self, to_reference: np.ndarray) -> "GroundPlane":
        """The plane for a picture that has moved.

        `to_reference` [3, 3] leads from its pixels to those that were calibrated.
        """
        return replace(self, image_to_ground=self.image_to_ground @ to_reference)

    def scaled(self, metres_per_unit: float) -> "GroundPlane":
        """The plane in metres, where its lengths were given in another unit."""
        return replace(
            self,
            image_to_ground=self.image_to_ground * [[metres_per_unit], [metres_per_unit], [1]],
            origin_m=self.origin_m * metres_per_unit,
            error_m=self.error_m and self.error_m * metres_per_unit,
        )

    @property
    def whole_matrix(self) -> np.ndarray:
        """[3, 3], from undistorted pixels to metres, with the origin in it."""
        return self.image_to_ground + np.outer([*self.origin_m, 0], self.image_to_ground[2])

    @cached_property
    def _ground_to_image(self) -> np.ndarray:
        return np.linalg.inv(self.image_to_ground)


def _project(homography: np.ndarray, points: np.ndarray, least_w: float) -> np.ndarray:
    if not points.size:
        return np.empty(points.shape)
    flat = np.ascontiguousarray(points, float).reshape(-1, 1, 2)
    projected = cv2.perspectiveTransform(flat, homography)
    w = flat[:, 0] @ homography[2, :2] + homography[2, 2]
    projected[~(w > least_w)] = np.nan
    return projected.reshape(points.shape)
