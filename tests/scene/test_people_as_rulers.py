"""The ground is estimated from people, and a calibration is checked against them."""

import numpy as np
import pytest
from accuracy import hard_clip
from common import VIDEO, clip
from filming import play
from helpers import refusal, stridecast, table
from scipy.spatial.distance import pdist

from pipeline import load_calibration
from pipeline.core.types import ImageTracks
from pipeline.geometry.fitting import from_matrix
from pipeline.research.rendering.camera import Camera
from pipeline.scene.ground import estimate_plane
from pipeline.scene.plausibility import misfit
from pipeline.scene.samples import Sampler

SIZE = (1280, 720)
PETS = clip("pets09_s2l1")
ANGLES = [(15, 30), (35, 15), (60, 40), (90, 12)]


def crowd(camera, height_m=1.72, speed_mps=1.3):
    """Samples of thirty people, their last pixels, and their true places then."""
    rng = np.random.default_rng(0)
    sampler = Sampler(SIZE)
    start_m = rng.uniform(-4, 4, (30, 2))
    heading = rng.uniform(0, 7, 30)
    heights_m = height_m * rng.normal(1, 0.047, 30)
    velocity = speed_mps * rng.normal(1, 0.115, (30, 1)) * np.c_[np.cos(heading), np.sin(heading)]
    for time_s in np.arange(0, 3, 0.2):
        xy_m = start_m + time_s * velocity
        foot_px, px_per_m = camera.project(np.c_[xy_m, np.zeros(30)])
        head_px, _ = camera.project(np.c_[xy_m, heights_m])
        girth_px = (0.15 * heights_m * px_per_m)[:, None]
        low_px = np.minimum(foot_px, head_px) - girth_px
        high_px = np.maximum(foot_px, head_px) + girth_px
        if abs(camera.rotation[2, 2]) < 0.7:  # from the side, a box ends at the feet and the head
            along = np.abs(head_px - foot_px).mean(0).argmax()
            low_px[:, along] += girth_px[:, 0]
            high_px[:, along] -= girth_px[:, 0]
        noisy_px = foot_px + rng.normal(0, 1, (30, 2))
        xyxy_px = np.c_[low_px, high_px]
        tracks = ImageTracks(
            np.arange(30), xyxy_px, np.ones(30), noisy_px, heights_m * px_per_m, velocity
        )
        sampler.add(time_s, tracks)
    return sampler.samples(), foot_px, xy_m


def true_plane(camera):
    return from_matrix(np.linalg.inv(camera.ground_to_image), False, SIZE)


@pytest.mark.parametrize("roll_deg", [0, 90, 180, 270, 50])
@pytest.mark.parametrize(("elevation_deg", "distance_m"), ANGLES)
def test_the_ground_is_estimated_from_heights_and_speeds(elevation_deg, distance_m, roll_deg):
    camera = Camera.looking_at_origin(SIZE, elevation_deg, distance_m, 50, roll_deg)
    samples, foot_px, xy_m = crowd(camera)
    distance_ratios = pdist(estimate_plane(samples, SIZE).to_metres(foot_px)) / pdist(xy_m)
    assert np.mean(np.abs(distance_ratios - 1) < 0.15) > 0.9


def test_a_real_camera_on_its_side(shared, tmp_path):
    stridecast("run", hard_clip("sideways", tmp_path), "--no-video", "-o", tmp_path / "run")
    rows = table(tmp_path / "run/tracks.csv")
    # The true plane, for pixels of the picture before it was turned.
    true = load_calibration(VIDEO / "pets09_s2l1/points.csv")
    foot_px = np.c_[rows["top_px"] + rows["height_px"] / 2, 576 - rows["left_px"]][::20]
    ratios = pdist(np.c_[rows["x_m"], rows["y_m"]][::20]) / pdist(true.to_metres(foot_px))
    assert np.nanmedian(ratios) == pytest.approx(1, abs=0.08)
    assert np.mean(np.abs(ratios - 1) < 0.15) > 0.9


@pytest.mark.parametrize(("height_m", "speed_mps"), [(1.72, 1.3), (1.0, 0.7), (1.8, 4.5), (1.7, 0)])
@pytest.mark.parametrize(("elevation_deg", "distance_m"), ANGLES)
def test_children_runners_and_queues_fit(elevation_deg, distance_m, height_m, speed_mps):
    camera = Camera.looking_at_origin(SIZE, elevation_deg, distance_m, 50)
    samples, *_ = crowd(camera, height_m, speed_mps)
    assert misfit(true_plane(camera), samples) is None


@pytest.mark.parametrize(("unit", "metres"), [("cm", 0.01), ("mm", 0.001), ("ft", 0.3048)])
@pytest.mark.parametrize(("elevation_deg", "distance_m"), ANGLES)
def test_another_unit_is_named(elevation_deg, distance_m, unit, metres):
    camera = Camera.looking_at_origin(SIZE, elevation_deg, distance_m, 50)
    samples, *_ = crowd(camera)
    assert f"--unit {unit}" in misfit(true_plane(camera).scaled(1 / metres), samples)


@pytest.mark.parametrize(
    ("mistake", "words", "remedy"),
    [
        ("--points points_clicked_larger.csv", "1536x1152", "--points-size 1536x1152"),
        ("--points points_clicked_smaller.csv", "384x288", "--points-size 384x288"),
        ("--points points_in_centimetres.csv", "--unit cm", "--unit cm"),
        ("--matrix ground_to_image.txt --order uv", "--inverse", "--inverse"),
    ],
)
def test_a_mistake_is_refused_and_its_remedy_works(
    hard_tables, pets_ground, tmp_path, mistake, words, remedy
):
    command = "calibrate", PETS, *mistake.split(), "-o", tmp_path / "own.toml"
    line = refusal(*command, cwd=hard_tables)
    assert words in line and remedy.split()[0] in line
    assert not list(tmp_path.iterdir())
    stridecast(*command, *remedy.split(), cwd=hard_tables)
    spots_px = np.array([[100.0, 500], [600, 200]])
    mended = load_calibration(tmp_path / "own.toml")
    np.testing.assert_allclose(
        mended.to_metres(spots_px), pets_ground.to_metres(spots_px), atol=0.02
    )


def test_run_and_track_refuse_it_unless_told_not_to_check(hard_tables, tmp_path):
    options = "--fps", 7, "--calibration", "points_in_centimetres.csv", "-o", tmp_path / "run"
    assert "--unit cm" in refusal("run", PETS, *options, cwd=hard_tables)
    assert "--unit cm" in refusal("track", "detections.txt", *options, cwd=hard_tables)
    assert not (tmp_path / "run").exists()
    (tmp_path / "giants.toml").write_text("[ground]\ncheck = false")
    stridecast(
        "track", "detections.txt", *options, "--config", tmp_path / "giants.toml", cwd=hard_tables
    )


def test_a_live_run_withholds_metres_and_says_why(pets_images, pets_ground, caplog):
    results = play(pets_images[:20], pets_ground.scaled(100), survey=False, fps=7)
    assert len(results[-1].tracks)
    assert all(np.isnan(result.tracks.xy_m).all() for result in results)
    assert "--unit cm" in results[-1].sight.misfit and "--unit cm" in caplog.text
