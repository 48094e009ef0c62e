import cv2
import numpy as np
import pytest
from common import TRAJECTORIES
from helpers import refusal, stridecast
from hypothesis import given
from hypothesis import strategies as st

from pipeline import InputError, load_calibration
from pipeline.core.assets import asset
from pipeline.geometry.fitting import DisagreementError, fit_points, fit_rectangle, from_matrix
from pipeline.geometry.lens import Lens
from pipeline.io.calibration import calibration_text, read_matrix
from pipeline.research.rendering.camera import Camera

SIZE = (1280, 720)
CLIP = asset("demo/plaza.mp4")
LENSES = [
    None,
    Lens("radial", (900, 905), (650, 355), (-0.2, 0.05, 0.001, -0.002)),
    Lens("fisheye", (500, 500), (640, 360), (0.05, -0.01)),
]


def view(elevation_deg=30, count=12, seed=0):
    """The pixels of random points on the floor, and those points."""
    xy_m = np.random.default_rng(seed).uniform(-5, 5, (count, 2))
    camera = Camera.looking_at_origin(SIZE, elevation_deg, 20, 50)
    uv_px, _ = camera.project(np.c_[xy_m, np.zeros(count)])
    return uv_px, xy_m


@given(st.floats(15, 90), st.sampled_from(LENSES), st.sampled_from([0, 5.4e6]), st.integers(0, 99))
def test_pixels_to_metres_and_back_and_through_a_file(
    tmp_path_factory, elevation_deg, lens, origin_m, seed
):
    uv_px, xy_m = view(elevation_deg, seed=seed)
    if lens:
        uv_px = lens.distort(uv_px)
    path = tmp_path_factory.getbasetemp() / "plane.toml"
    path.write_text(calibration_text(fit_points(uv_px, xy_m + origin_m, SIZE, lens).plane))
    plane = load_calibration(path)
    np.testing.assert_allclose(plane.to_metres(uv_px), xy_m + origin_m, atol=1e-3, rtol=0)
    np.testing.assert_allclose(plane.to_pixels(plane.to_metres(uv_px + 7)), uv_px + 7, atol=1e-4)
    np.testing.assert_allclose(
        plane.for_frame((640, 360)).to_metres(uv_px / 2), xy_m + origin_m, atol=1e-3, rtol=0
    )


@pytest.mark.parametrize("lens", LENSES[1:])
def test_lenses_bend_as_opencvs_do(lens):
    rays = np.c_[np.random.default_rng(0).uniform(-0.5, 0.5, (20, 2)), np.ones(20)]
    matrix = np.diag([*lens.focal_px, 1.0])
    matrix[:2, 2] = lens.centre_px
    coefficients = np.array([*lens.coefficients, 0, 0][:4])
    project = cv2.fisheye.projectPoints if lens.model == "fisheye" else cv2.projectPoints
    expected_px, _ = project(rays[None], np.zeros(3), np.zeros(3), matrix, coefficients)
    distorted_px = lens.distort((rays @ matrix.T)[:, :2])
    np.testing.assert_allclose(distorted_px, expected_px.reshape(-1, 2), atol=1e-6)


@pytest.mark.parametrize("model", ["radial", "fisheye"])
def test_a_lens_is_exact_up_to_its_fold_and_nan_beyond(model):
    lens = Lens(model, (600, 600), (0, 0), (-0.35,))
    fold_px = 390.4  # the greatest value of 600 r (1 - 0.35 r^2)
    radii_px = np.arange(0.0, 700, 5)
    uv_px = radii_px[:, None] * [0.8, 0.6]
    within = radii_px < fold_px - 1
    undistorted_px = lens.undistort(uv_px)
    np.testing.assert_allclose(lens.distort(undistorted_px[within]), uv_px[within], atol=1e-6)
    assert np.isnan(undistorted_px[radii_px > fold_px]).all()
    assert np.isnan(lens.distort(np.array([[1200.0, 0]]))).all()


def test_the_horizon_and_what_is_behind_the_camera_have_no_place():
    plane = fit_points(*view(12), SIZE).plane
    distance_m = plane.to_metres(np.c_[np.full(720, 640), np.arange(720)])[:, 1]
    assert np.isnan(distance_m[:148]).all()
    assert (np.diff(distance_m[160:]) < 0).all()
    assert np.nanmax(distance_m) < 1200
    assert np.isnan(plane.to_pixels(np.array([[0, -30.0]]))).all()


def test_another_shape_of_frame_is_refused():
    with pytest.raises(InputError, match="another shape"):
        fit_points(*view(), SIZE).plane.for_frame((704, 576))


@pytest.mark.parametrize(
    ("uv_px", "words"),
    [
        ([[0, 0], [9, 0], [0, 9]], "at least 4"),
        ([[0, 0], [50, 50], [99, 99], [0, 99]], "one line"),
        ([[0, 0], [0, 0], [9, 9], [0, 9]], "at least 4"),
    ],
)
def test_too_few_or_collinear_points_are_refused(uv_px, words):
    with pytest.raises(InputError, match=words):
        fit_points(np.array(uv_px, float), np.array(uv_px) / 10)


def test_corners_out_of_order_are_refused():
    with pytest.raises(InputError, match="in order"):
        fit_rectangle(np.array([[100, 100], [400, 100], [90, 300], [420, 310.0]]), 4, 3, SIZE)


@given(st.integers(0, 999), st.integers(5, 14))
def test_a_typo_is_never_blamed_on_a_good_point(seed, count):
    uv_px, xy_m = view(count=count, seed=seed)
    rng = np.random.default_rng(seed)
    typed_m = xy_m + rng.normal(0, 0.02, xy_m.shape)
    typed_m[2, seed % 2] += rng.choice([-3, 2, 5])
    try:
        fit = fit_points(uv_px, typed_m)
    except DisagreementError as error:
        assert 2 in error.rows
        return
    # A typo that the rest cannot contradict shows in the error, or leaves none to state.
    assert fit.bad_pairs == [2] or (not fit.bad_pairs and (fit.plane.error_m or 1) > 0.3)


@given(st.integers(0, 999), st.integers(5, 14))
def test_ordinary_measuring_is_accepted_whole(seed, count):
    uv_px, xy_m = view(count=count, seed=seed)
    rng = np.random.default_rng(seed)
    fit = fit_points(uv_px + rng.normal(0, 1, (count, 2)), xy_m + rng.normal(0, 0.04, (count, 2)))
    assert not fit.bad_pairs
    assert (fit.plane.error_m or np.inf) > np.sqrt(np.mean(fit.errors_m**2))


def test_a_typo_along_a_row_of_points_names_the_whole_row(hard_tables, tmp_path):
    points = hard_tables / "points_one_typo.csv"
    line = refusal("calibrate", CLIP, "--points", points, "-o", tmp_path / "own.toml")
    assert "lines 2, 3 and 4" in line
    assert not list(tmp_path.iterdir())


def test_calibrate_names_a_bad_pair_and_draws_the_grid(tmp_path):
    uv_px, xy_m = view()
    pairs = np.c_[uv_px, xy_m]
    pairs[4, 2:] += 2
    np.savetxt(tmp_path / "points.csv", pairs, "%.2f", ",", header="u_px,v_px,x_m,y_m", comments="")
    command = "calibrate", CLIP, "--points", tmp_path / "points.csv", "-o", tmp_path / "own.toml"
    done = stridecast(*command)
    assert "line 6" in done.stderr
    assert "error is 0.00" in done.stdout
    plane = load_calibration(tmp_path / "own.toml")
    grid = cv2.imread(str(tmp_path / "own.grid.jpg")).astype(int)
    np.testing.assert_allclose(plane.to_metres(uv_px), xy_m, atol=0.02)
    on_line, off_line = (
        grid[round(v), round(u)] for u, v in plane.to_pixels(np.array([[1, -4], [1.5, -4.5]])) - 0.5
    )
    assert plane.size_px == SIZE
    assert on_line[0] - on_line[2] > off_line[0] - off_line[2] + 15
    assert "--overwrite" in refusal(*command)


def test_calibrate_from_a_rectangle_a_scale_and_a_matrix(tmp_path):
    blank = tmp_path / "blank.png"  # with nobody in it to contradict these planes
    cv2.imwrite(str(blank), np.full((720, 1280, 3), 128, np.uint8))

    def made(*options):
        stridecast("calibrate", blank, *options, "-o", tmp_path / "own.toml", "--overwrite")
        return load_calibration(tmp_path / "own.toml").to_metres(
            np.array([[100.0, 600], [500, 300]])
        )

    np.testing.assert_allclose(
        made("--rectangle", "4x3", "--corners", "100,600 500,600 500,300 100,300"),
        [[0, 0], [4, 3]],
        atol=1e-4,
    )
    np.testing.assert_allclose(made("--scale", 0.01), [[1, 1.2], [5, 4.2]])
    (tmp_path / "H.txt").write_text("0.01 0 0\n0 0.02 0\n0 0 1\n")
    np.testing.assert_allclose(
        made("--matrix", tmp_path / "H.txt", "--order", "vu"), [[6, 2], [3, 10]]
    )
    np.testing.assert_allclose(
        made("--scale", 2, "--unit", "CM", "--points-size", "640x360"), [[1, 1.2], [5, 4.2]]
    )
    assert "--order" in refusal(
        "calibrate", CLIP, "--matrix", tmp_path / "H.txt", "-o", tmp_path / "other.toml"
    )


def test_eths_matrix_takes_the_row_first(shared):
    matrix = read_matrix(TRAJECTORIES / "formats/eth/H.txt")
    x, y, w = matrix @ [300, 120, 1]
    np.testing.assert_allclose(
        from_matrix(matrix, True, (640, 480)).to_metres(np.array([[120.0, 300]])), [[x / w, y / w]]
    )
