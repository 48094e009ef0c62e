"""Metres are right or withheld, wherever the camera has turned."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from cameras import CAMERAS
from common import VIDEO, clip
from filming import everyone, play
from helpers import ffmpeg, stridecast, summary_of, table
from scipy.spatial.distance import cdist

from pipeline import Settings, load_calibration, open_source
from pipeline.geometry.lens import Lens
from pipeline.scene.reference import Reference

POINTS = VIDEO / "pets09_s2l1/points.csv"
MAT = {"name": "Mat", "points_px": [[350, 200], [600, 200], [600, 400], [350, 400]]}
EDGE = {"name": "Edge", "points_px": [[5, 200], [70, 200], [70, 400], [5, 400]]}


def turned(image, pan_rad, tilt_rad=0.0, roll_rad=0.0):
    """What the camera would show after turning on its mount."""
    lens = np.array([[1200, 0, 384], [0, 1200, 288], [0, 0, 1]])
    rotation, _ = cv2.Rodrigues(np.array([tilt_rad, pan_rad, roll_rad]))
    motion = lens @ rotation @ np.linalg.inv(lens)
    return cv2.warpPerspective(image, motion, (768, 576), borderValue=(90, 90, 90))


def error_m(results, expected):
    """The median distance from each position to the nearest one of an undisturbed run."""
    pairs = zip(results, expected, strict=True)
    return np.median(np.concatenate([cdist(a.tracks.xy_m, b.tracks.xy_m).min(1) for a, b in pairs]))


@pytest.fixture(scope="module")
def steady(pets_images, pets_ground):
    return play(pets_images[:60], pets_ground, fps=7)


@pytest.fixture(scope="module")
def elsewhere(shared):
    with open_source(clip("tud_stadtmitte"), duration_s=3) as source:
        return [cv2.resize(frame.image, (768, 576)) for frame in source][::4]


@pytest.mark.parametrize("survey", [True, False])
@pytest.mark.parametrize("turn", [(-0.1, 0.02, 0.03), (-0.018, 0, 0)])
def test_the_calibration_is_carried_over_a_knock(pets_images, pets_ground, steady, turn, survey):
    images = [*pets_images[:25], *(turned(image, *turn) for image in pets_images[25:60])]
    settings = Settings().changed({"zones": [MAT, EDGE]})
    results = play(images, pets_ground, survey, settings, fps=7)
    assert not any(result.sight.camera_moves for result in results)
    assert error_m(results[25:], steady[25:]) < 0.15
    assert len(set(results[24].tracks.ids) & set(results[28].tracks.ids)) >= 4
    mat, edge = results[-1].places
    assert mat.people is not None
    assert (edge.people is None) == (turn[0] == -0.1)  # that knock takes it out of the frame


@pytest.mark.parametrize("survey", [True, False])
def test_a_cut_to_another_view_has_no_metres(pets_images, pets_ground, steady, elsewhere, survey):
    images = [*pets_images[:20], *elsewhere[:18], *pets_images[38:60]]
    results = play(images, pets_ground, survey, Settings().changed({"zones": [MAT]}), fps=7)
    assert [result.ground is None for result in results] == [False] * 20 + [True] * 18 + [
        False
    ] * 22
    assert results[37].places[0].people is None
    assert not everyone(results[:20]) & everyone(results[20:])
    assert error_m(results[45:], steady[45:]) < 0.15


@pytest.mark.parametrize("survey", [True, False])
def test_a_title_before_the_view_is_not_taken_for_it(pets_images, pets_ground, steady, survey):
    title = np.full_like(pets_images[0], 120)
    for row in range(60, 560, 50):
        cv2.putText(title, "EXPORTED FROM RECORDER 4", (20, row), 0, 1.6, (255, 255, 255), 3)
    results = play([title] * 3 + pets_images[3:60], pets_ground, survey, fps=7)
    assert error_m(results[30:], steady[30:]) < 0.15


def test_a_sag_too_slow_to_see_is_caught(pets_images, pets_ground):
    """Half a pixel in ten seconds, which adds up to 15 px, or 0.7 m."""
    images = [turned(pets_images[0], 0, 0.0002 * step) for step in range(62)]
    last = play(images, pets_ground, survey=False, fps=0.2)[-1]
    spot_px = np.array([[384.0, 288]])
    sagged_px = spot_px - [0, 1200 * 0.0122]
    assert cdist(last.ground.to_metres(sagged_px), pets_ground.to_metres(spot_px)) < 0.25


def test_a_lens_that_distorts_is_not_carried_far(pets_images, pets_ground):
    ground = replace(pets_ground, lens=Lens("radial", (1200, 1200), (384, 288), (-0.05,)))
    images = [*pets_images[:10], *(turned(image, 0.1) for image in pets_images[10:14])]
    assert play(images, ground, survey=False, fps=7)[-1].ground is None


@pytest.mark.parametrize("survey", [True, False])
def test_a_move_between_calibrating_and_running(
    pets_images, pets_ground, steady, elsewhere, survey
):
    ground = replace(pets_ground, size_px=(768, 576), picture=Reference(pets_images[-1]).jpeg)
    at_night = [255 - turned(image, 0, 0) // 2 for image in pets_images[:5]]
    assert play(at_night, replace(ground, kind="estimated"), survey, fps=7)[-1].ground
    results = play(
        [turned(image, 0.08, -0.03) for image in pets_images[:30]], ground, survey, fps=7
    )
    assert error_m(results[10:], steady[10:30]) < 0.15
    assert all(result.ground is None for result in play(elsewhere[:8], ground, survey, fps=7))


def test_the_command_stores_the_view_and_says_from_when(shared, tmp_path):
    pets = clip("pets09_s2l1")
    stridecast("calibrate", pets, "--points", POINTS, "-o", tmp_path / "own.toml")
    assert 5_000 < len(load_calibration(tmp_path / "own.toml").picture) < 40_000
    joined = "[0]trim=end_frame=30[a];[1]scale=768:576,setsar=1,trim=end_frame=30[b];[a][b]concat"
    inputs = "-r", 7, "-i", pets, "-r", 7, "-i", clip("tud_stadtmitte")
    ffmpeg(*inputs, "-filter_complex", joined, "-preset", "veryfast", tmp_path / "cut.mp4")
    run = tmp_path / "run"
    options = "--calibration", tmp_path / "own.toml", "--blur", "-o", run
    done = stridecast("run", tmp_path / "cut.mp4", *options)
    ((start_s, end_s, cause),) = summary_of(run)["no_metres_s"]
    assert (start_s, end_s) == pytest.approx((30 / 7, 60 / 7), abs=0.01) and cause == "camera moved"
    assert "From 4.3 s" in done.stderr
    rows = table(run / "tracks.csv")
    np.testing.assert_array_equal(np.isnan(rows["x_m"]), rows["frame"] > 30)
    assert load_calibration(run / "calibration.toml").picture is None  # it might show someone


def test_noise_and_moving_shadows_are_no_pan(pets_images, pets_ground, steady):
    rng = np.random.default_rng(0)
    noisy = [
        cv2.add(image, rng.integers(-35, 36, image.shape, np.int16), dtype=cv2.CV_8U)
        for image in pets_images[:30]
    ]
    results = play(noisy, pets_ground, fps=7)
    assert error_m(results[5:], steady[5:30]) < 0.3
    with open_source(next((CAMERAS / "overhead_door_sun_shadows").glob("video.*"))) as source:
        shadows = [cv2.resize(frame.image, (640, 400)) for frame in source if frame.number % 5 == 1]
    assert not any(result.sight.camera_moves for result in results + play(shadows, fps=6))
