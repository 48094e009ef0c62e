"""`stridecast calibrate`."""

import re
import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from pipeline.apps.cli import options
from pipeline.apps.cli.options import valued
from pipeline.errors import InputError

if TYPE_CHECKING:
    import numpy as np

    from pipeline.core.settings import ServerSettings, Settings
    from pipeline.core.types import Frame
    from pipeline.geometry.plane import GroundPlane, Lens

_ANY_FPS = 25  # only one frame is read, but a source with no clock needs a rate to open

Source = Annotated[str, Argument(help="A video, a picture, a camera number or a stream URL.")]
Output = Annotated[Path, options.output("FILE", "The TOML file to write.")]
PointsFile = Annotated[Path | None, valued("FILE", "A table of u_px,v_px,x_m,y_m.")]
Rectangle = Annotated[str | None, valued("WxL", "The size in metres of a rectangle on the floor.")]
Corners = Annotated[
    str | None, valued('"u,v u,v u,v u,v"', "Its corners in order; the first side is W.")
]
MatrixFile = Annotated[Path | None, valued("FILE", "A 3x3 homography from pixels to metres.")]
AxisOrder = Annotated[
    str | None, valued("uv|vu", "What the matrix takes: column then row, or row then column (ETH).")
]
PixelSize = Annotated[
    float | None, valued("M", "Metres in a pixel, for a camera that looks straight down.")
]
PointsSize = Annotated[
    str | None, valued("WxH", "The size of the picture that was measured, if not the source's.")
]
Unit = Annotated[str, valued("m|cm|mm|ft|in", "The unit of the lengths that are given.")]
Inverse = Annotated[bool, Option("--inverse", help="The matrix goes from the ground to pixels.")]
FocalLength = Annotated[
    float | None, valued("PX", "The focal length, for a lens that distorts.", min=1, max=1e6)
]
Distortion = Annotated[str | None, valued("K1,K2,...", "OpenCV's distortion coefficients.")]
LensCentre = Annotated[str | None, valued("U,V", "The lens's centre, if not the picture's.")]
Fisheye = Annotated[bool, Option("--fisheye", help="Use OpenCV's fisheye model.")]


def calibrate(
    source: Source,
    output: Output = Path("calibration.toml"),
    points: PointsFile = None,
    rectangle: Rectangle = None,
    corners: Corners = None,
    matrix: MatrixFile = None,
    order: AxisOrder = None,
    scale: PixelSize = None,
    points_size: PointsSize = None,
    unit: Unit = "m",
    inverse: Inverse = False,
    focal: FocalLength = None,
    distortion: Distortion = None,
    centre: LensCentre = None,
    fisheye: Fisheye = False,
    config: options.Config = None,
    pixel_aspect: options.PixelAspect = None,
    host: options.Host = None,
    port: options.Port = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Tie pixels to metres. With no measurements given, click them in a browser."""
    import numpy as np

    from pipeline.geometry.fitting import from_scale
    from pipeline.io.calibration import fit_table
    from pipeline.io.video.opening import open_source

    measurements = (points, rectangle or corners, matrix, scale)
    if sum(given is not None for given in measurements) > 1:
        raise InputError(
            "Several kinds of measurement were given; "
            "choose one of --points, --rectangle, --matrix and --scale."
        )
    if inverse and not matrix:
        raise InputError("--inverse turns a matrix round; give the matrix with --matrix.")
    is_clicked = all(given is None for given in measurements)
    if is_clicked and (points_size or unit != "m"):
        raise InputError(
            "The page takes metres, on the source's own picture; "
            "leave out --unit and --points-size, or give the measurements as options."
        )
    metres_per_unit = _metres_per_unit(unit)
    _check_output(output, overwrite)
    settings = options.settings_from(
        config, fps=_ANY_FPS, pixel_aspect=pixel_aspect, host=host, port=port
    )
    with open_source(source, settings.source) as video:
        frame = next(iter(video))
    size_px = frame.size_px
    lens = _lens(focal, distortion, centre, fisheye, size_px)
    zoom = np.ones(2)  # from the pixels that were measured to the source's
    if points_size:
        zoom = np.divide(size_px, options.parse_size(points_size, "--points-size", "1920x1080"))

    def save(plane: "GroundPlane") -> None:
        _save(output, frame, _checked(plane, source, frame, settings))

    if points:
        save(fit_table(points, size_px, lens, zoom if points_size else None, metres_per_unit).plane)
    elif rectangle or corners:
        plane = _from_rectangle(rectangle or "", corners or "", zoom, size_px, lens)
        save(plane.scaled(metres_per_unit))
    elif matrix:
        plane = _from_matrix(matrix, (order or "").lower(), inverse, zoom, size_px, lens)
        save(plane.scaled(metres_per_unit))
    elif scale is not None:
        save(from_scale(scale * metres_per_unit / zoom[0], size_px, lens))
    else:
        _ask_in_browser(frame, lens, save, settings.server)


def _metres_per_unit(unit: str) -> float:
    from pipeline.scene.plausibility import METRES_PER_UNIT

    if unit.lower() not in METRES_PER_UNIT:
        raise InputError(f"--unit {unit} is not known; give one of {', '.join(METRES_PER_UNIT)}.")
    return METRES_PER_UNIT[unit.lower()]


def _checked(
    plane: "GroundPlane", source: str, frame: "Frame", settings: "Settings"
) -> "GroundPlane":
    """The plane with a picture of its view. Raises if the people in a recording do not fit it."""
    from pipeline.chain import Pipeline
    from pipeline.forecasting.registry import load_forecaster
    from pipeline.io.video.opening import open_source
    from pipeline.scene.reference import Reference

    pipeline = Pipeline(settings, ground=plane, forecaster=load_forecaster("constant-velocity"))
    with open_source(source, settings.source) as video:
        pipeline.survey(video)
    # The survey's picture is the better one, having no passers-by in it.
    surveyed = pipeline.ground.picture if pipeline.ground else None
    return replace(plane, picture=surveyed or Reference(frame.image).jpeg)


def _grid_picture_path(output: Path) -> Path:
    return output.with_suffix(".grid.jpg")


def _check_output(output: Path, overwrite: bool) -> None:
    from pipeline.io.calibration import load_calibration

    if output.suffix.lower() != ".toml":
        raise InputError(f"{output} does not end in .toml; give a name such as plaza.toml.")
    options.refuse_existing(output, overwrite)
    options.refuse_existing(_grid_picture_path(output), overwrite)
    if output.exists():
        try:
            load_calibration(output)
        except InputError:
            raise InputError(
                f"{output} is not a calibration, so it will not be replaced; "
                "choose another name with -o."
            ) from None


def _save(output: Path, frame: "Frame", plane: "GroundPlane") -> None:
    """Write the calibration, and beside it the frame with a one-metre grid."""
    import cv2

    from pipeline.core.files import write_atomically
    from pipeline.geometry.grid import grid_lines_px
    from pipeline.io.calibration import calibration_text
    from pipeline.overlay import drawing

    image = frame.image.copy()
    grid = [drawing.fixed_point(line[None])[0] for line in grid_lines_px(plane, frame.size_px)]
    drawing.stroke(image, grid, drawing.TEAL)
    picture = _grid_picture_path(output)
    write_atomically(output, calibration_text(plane).encode())
    write_atomically(picture, cv2.imencode(".jpg", image)[1].tobytes())
    if plane.error_m is None:
        error = "cannot be told, which takes five or more pairs that can each be left out in turn"
    else:
        error = f"is {plane.error_m:.3f} m (root mean square, on points left out of the fit)"
    print(f"Wrote {output}. Its error {error}. Check the one-metre grid in {picture}.", flush=True)


def _from_rectangle(
    size: str, corners: str, zoom: "np.ndarray", size_px: tuple[int, int], lens: "Lens | None"
) -> "GroundPlane":
    import numpy as np

    from pipeline.geometry.fitting import fit_rectangle

    coordinates_px = _parse_numbers(corners, "--corners") if size else []
    if len(coordinates_px) != 8:
        raise InputError(
            "A rectangle needs its size and four corners; "
            'give both, as in --rectangle 4x3 --corners "10,20 90,20 95,80 5,80".'
        )
    width_m, length_m = options.parse_size(size, "--rectangle", "4x2.5")
    corners_px = np.reshape(coordinates_px, (4, 2)) * zoom
    return fit_rectangle(corners_px, width_m, length_m, size_px, lens).plane


def _from_matrix(
    file: Path,
    order: str,
    inverse: bool,
    zoom: "np.ndarray",
    size_px: tuple[int, int],
    lens: "Lens | None",
) -> "GroundPlane":
    import numpy as np

    from pipeline.geometry.fitting import from_matrix
    from pipeline.io.calibration import read_matrix

    if order not in ("uv", "vu"):
        raise InputError(
            "A matrix fits the picture in either axis order; "
            "say which with --order uv, or --order vu for row first (ETH)."
        )
    row_first = order == "vu"
    matrix = read_matrix(file)
    if inverse and np.linalg.det(matrix):  # one that has no inverse is refused below
        matrix = np.linalg.inv(matrix)
    matrix = matrix / [*(zoom[::-1] if row_first else zoom), 1]
    return from_matrix(matrix, row_first, size_px, lens)


def _ask_in_browser(
    frame: "Frame",
    lens: "Lens | None",
    save: Callable[["GroundPlane"], None],
    server: "ServerSettings",
) -> None:
    """Returns once the user has saved."""
    import webbrowser

    from pipeline.apps.web.calibration import serve_calibration
    from pipeline.apps.web.server import Listener

    with Listener(server) as listener, serve_calibration(frame, lens, save, listener) as saved:
        print(f"Calibrate at {listener.address}  (Ctrl-C gives up)", file=sys.stderr)
        if sys.stderr.isatty():
            webbrowser.open(listener.address)
        saved.wait()


def _parse_numbers(text: str, option: str) -> list[float]:
    parts = re.split(r"[\s,;]+", text.strip())
    try:
        numbers = [float(part) for part in parts if part]
    except ValueError:
        numbers = None
    if numbers is None or not all(abs(number) < options.LARGEST_NUMBER for number in numbers):
        raise InputError(
            f"{option} {text} is not a list of numbers; "
            "separate them with commas, and write decimals with a point."
        )
    return numbers


def _lens(
    focal_px: float | None,
    distortion: str | None,
    centre: str | None,
    fisheye: bool,
    size_px: tuple[int, int],
) -> "Lens | None":
    from pipeline.geometry.plane import Lens

    if not (distortion or fisheye):
        return None
    coefficients = _parse_numbers(distortion or "", "--distortion")
    centre_px = _parse_numbers(centre, "--centre") if centre else [side / 2 for side in size_px]
    most_coefficients = 4 if fisheye else 5
    if not focal_px or len(centre_px) != 2 or len(coefficients) > most_coefficients:
        raise InputError(
            "A lens needs --focal, at most 5 coefficients (4 for a fisheye), "
            "and a centre of two numbers if any; check those."
        )
    return Lens(
        "fisheye" if fisheye else "radial",
        (focal_px, focal_px),
        (centre_px[0], centre_px[1]),
        tuple(coefficients),
    )
