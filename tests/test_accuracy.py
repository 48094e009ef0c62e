"""The headline figures, on real clips, with default settings."""

import accuracy
import cameras
import numpy as np
import pets
import pytest
from common import VIDEO, YOLO, clip, pets_options
from helpers import frame_times, stridecast, summary_of

from pipeline.research.evaluation.tracks import evaluate_tracks


def test_pets_with_the_built_in_detector(pets_run):
    scores = evaluate_tracks(pets.PETS_TRUTH, pets_run / "tracks.csv")
    assert scores["HOTA"] >= 63 and scores["median_ground_error_m"] <= 0.25
    assert summary_of(pets_run)["people"] <= 25
    np.testing.assert_allclose(
        frame_times(pets_run / "annotated.mp4"), np.arange(795) / 7, atol=1e-3
    )


@pytest.mark.parametrize("name", ["pets09_s2l1", "tud_stadtmitte"])
def test_yolo(shared, tmp_path, name):
    stridecast(
        "run",
        *(pets_options() if "pets" in name else [clip(name)]),
        "--detector",
        YOLO,
        "--no-video",
        "-o",
        tmp_path,
    )
    assert evaluate_tracks(VIDEO / name / "gt.txt", tmp_path / "tracks.csv")["HOTA"] >= 60


def test_forecasts_from_video_beat_a_kalman_filter(pets_run):
    ours, kalman = pets.forecast_errors_on_pets(pets_run).values()
    assert ours[0] < kalman[0] and ours[1] < kalman[1]
    assert 0.85 < summary_of(pets_run)["forecasts"]["cover90"] < 0.95


def test_crossings_and_warnings_on_pets(pets_run):
    counts = pets.counts_on_pets(pets_run)
    assert sum(counts["crossings"]) == pytest.approx(sum(counts["true_crossings"]), rel=0.1)
    assert counts["precision"] > 0.6 and counts["recall"] > 0.6


def test_distances_on_pets_with_no_calibration(shared, tmp_path):
    stridecast("run", clip("pets09_s2l1"), "--fps", 7, "--no-video", "-o", tmp_path)
    assert summary_of(tmp_path)["calibration"] == "estimated"
    assert pets.share_of_distances_within_15_percent(tmp_path) >= 0.8


def test_a_real_crowd_from_straight_above(shared, tmp_path):
    stridecast("run", clip(name := "overhead_fisheye_crossing"), "--no-video", "-o", tmp_path)
    ((*_, matched, unmatched),) = [
        row for row in accuracy.against_labels(tmp_path, name) if row[1] == 121
    ]
    assert matched >= 25 and unmatched <= 5


def test_a_rendered_crowd_from_straight_above(tmp_path):
    assert accuracy.straight_down(tmp_path)["HOTA"] >= 70


@pytest.mark.parametrize("scene", ["night_switch", "exposure_steps", "clock"])
def test_a_cameras_day_costs_little(pets_run, tmp_path, scene):
    plain = evaluate_tracks(pets.PETS_TRUTH, pets_run / "tracks.csv")
    assert accuracy.hard_scene(scene, tmp_path)["MOTA"] > plain["MOTA"] - 5


def test_fifteen_real_cameras(shared, tmp_path):
    f1 = {name: scores["f1"] for name, scores in cameras.camera_scores(tmp_path).items()}
    assert len(f1) == 15 and np.mean(list(f1.values())) >= 0.76
    assert f1["overhead_dense_bottleneck"] >= 0.6
    assert min(f1["office_seated"], f1["reception_fisheye_queue"]) >= 0.7
