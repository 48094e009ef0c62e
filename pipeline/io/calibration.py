"""Calibration files: the TOML that `calibrate` writes, and tables of point pairs."""

import base64
import logging
from dataclasses import asdict, replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import tomli_w
from pydantic import Field, PositiveFloat, PositiveInt

from pipeline import limits
from pipeline.core.arguments import as_path
from pipeline.core.documents import Document, read_toml, validated
from pipeline.errors import InputError
from pipeline.geometry.fitting import DisagreementError, Fit, fit_points
from pipeline.geometry.lens import Lens
from pipeline.geometry.plane import GroundPlane
from pipeline.io.tables import Table

_MOST_POINTS = 10_000  # the search for bad pairs fits them all again and again
_COLUMN_NAMES = (("u_px", "u"), ("v_px", "v"), ("x_m", "x"), ("y_m", "y"))
_HEADING = "# Stridecast calibration. image_to_ground takes (u, v, 1) to metres about origin_m.\n"
_Row = tuple[float, float, float]


class _LensFile(Document):
    model: Literal["radial", "fisheye"]
    focal_px: tuple[PositiveFloat, PositiveFloat]
    centre_px: tuple[float, float]
    coefficients: tuple[float, ...] = Field(default=(), max_length=5)


class _CalibrationFile(Document):
    format_version: Literal[1]
    kind: Literal["measured", "estimated", "image"]
    size_px: tuple[PositiveInt, PositiveInt] | None = None
    origin_m: tuple[float, float]
    error_m: float | None = None
    image_to_ground: tuple[_Row, _Row, _Row]
    picture: str | None = None  # a JPEG, in Base64
    lens: _LensFile | None = None


def load_calibration(file: str | PathLike[str]) -> GroundPlane:
    """The ground plane of a TOML file from `stridecast calibrate`, or a table of point pairs."""
    path = as_path(file, "load_calibration", "a calibration.toml or a table of points")
    if path.suffix.lower() != ".toml":
        return fit_table(path).plane
    stored = validated(_CalibrationFile, read_toml(path), path)
    if not np.linalg.det(stored.image_to_ground):
        raise InputError(f"{path}: image_to_ground maps the picture onto a line; calibrate again.")
    return GroundPlane(
        image_to_ground=np.array(stored.image_to_ground),
        size_px=stored.size_px,
        kind=stored.kind,
        origin_m=np.array(stored.origin_m),
        lens=Lens(**stored.lens.model_dump()) if stored.lens else None,
        error_m=stored.error_m,
        picture=_jpeg_of(stored.picture, path) if stored.picture else None,
    )


def calibration_text(plane: GroundPlane) -> str:
    """A plane as the TOML that `load_calibration` reads."""
    values = {
        "format_version": 1,
        "kind": plane.kind,
        "size_px": plane.size_px,
        "origin_m": plane.origin_m.tolist(),
        "error_m": plane.error_m,
        "image_to_ground": plane.image_to_ground.tolist(),
        "picture": base64.b64encode(plane.picture).decode() if plane.picture else None,
        "lens": asdict(plane.lens) if plane.lens else None,
    }
    stored = _CalibrationFile.model_validate(values)
    return _HEADING + tomli_w.dumps(stored.model_dump(exclude_none=True))


def read_matrix(path: Path) -> np.ndarray:
    """A [3, 3] matrix from a text file."""
    table = Table(path)
    if table.width == 3:
        matrix = table.read(range(3))
        if len(matrix) == 3:
            return matrix
    raise InputError(f"{path} is not a 3x3 matrix; give three rows of three numbers.")


def fit_table(
    path: Path,
    size_px: tuple[int, int] | None = None,
    lens: Lens | None = None,
    px_per_unit: np.ndarray | None = None,
    metres_per_unit: float = 1.0,
) -> Fit:
    """Fit a table of `u_px,v_px,x_m,y_m`, and name by line any pair that had to be left out.

    `px_per_unit` [2] is given when the size of the picture that was clicked on is known.
    """
    table = Table(path, list(chain(*_COLUMN_NAMES)))
    pairs = _read_pairs(table)
    uv_px = pairs[:, :2] if px_per_unit is None else pairs[:, :2] * px_per_unit
    try:
        fit = fit_points(uv_px, pairs[:, 2:] * metres_per_unit, size_px, lens)
    except DisagreementError as error:
        by_line = DisagreementError(error.rows, table.line_numbers.tolist(), "lines")
        raise InputError(f"{path}: {by_line}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if px_per_unit is None:
        fit = replace(fit, plane=replace(fit.plane, points_px=uv_px))
    for row in fit.bad_pairs:
        logging.getLogger(__name__).warning(
            f"{path}, line {table.line_numbers[row]}: this pair is {fit.errors_m[row]:.2f} m "
            "from where the others put it, and is left out; measure it again."
        )
    return fit


def _jpeg_of(text: str, path: Path) -> bytes:
    try:
        jpeg = base64.b64decode(text)
        if cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_REDUCED_GRAYSCALE_8) is not None:
            return jpeg
    except (ValueError, cv2.error):
        pass
    raise InputError(f"{path}: its picture is damaged; calibrate again, or delete that line.")


def _read_pairs(table: Table) -> np.ndarray:
    if table.has_header:
        found = [table.find(*names) for names in _COLUMN_NAMES]
        columns = [column for column in found if column is not None]
    else:
        columns = list(range(table.width))
    if len(columns) != len(_COLUMN_NAMES):
        raise InputError(
            f"{table.path} is not a table of calibration points; "
            "it needs the columns u_px, v_px, x_m and y_m."
        )
    pairs = table.read(columns)
    in_range = (np.abs(pairs) < limits.COORDINATE).all(1)
    table.require(in_range, "a value is out of range; correct or remove the row")
    if len(pairs) > _MOST_POINTS:
        raise InputError(
            f"{table.path} has more than {_MOST_POINTS} points; keep a few dozen, well spread."
        )
    return pairs
