"""Counts at the edge of the picture, between ticks, and with no ground plane."""

import numpy as np
import pytest
from helpers import ffmpeg, refusal, stridecast, summary_of, table

from pipeline import Detections, Frame, Pipeline, Settings, load_forecaster
from pipeline.geometry import boxes

GROUNDS = {"calibrated": ["--size", "640x480", "--calibration", "above.csv"], "in pixels": []}


def track(hard_tables, folder, detections, shapes, options):
    command = "track", detections, "--fps", 10, "--config", shapes, *options, "-o", folder
    stridecast(*command, cwd=hard_tables)
    return summary_of(folder), (folder / "events.csv").read_text()


@pytest.mark.parametrize("ground", GROUNDS)
def test_seven_who_cross_a_line_and_leave(hard_tables, tmp_path, ground):
    files = "seven_leave.txt", "line_at_the_edge.toml"
    summary, events = track(hard_tables, tmp_path, *files, GROUNDS[ground])
    (door,) = summary["lines"]
    assert (door["left_to_right"], door["right_to_left"]) == (0, 7)
    assert events.count(",cross,") == 7


@pytest.mark.parametrize("ground", GROUNDS)
def test_ten_who_run_through_a_thin_zone(hard_tables, tmp_path, ground):
    summary, events = track(hard_tables, tmp_path, "ten_run.txt", "thin_zone.toml", GROUNDS[ground])
    assert (
        summary["zones"][0]["entries"] == events.count(",enter,") == events.count(",leave,") == 10
    )
    assert 0.1 < summary["zones"][0]["mean_dwell_s"] < 0.5


def test_a_zone_in_metres_needs_a_ground(hard_tables, tmp_path):
    (tmp_path / "bay.toml").write_text('[[zones]]\nname = "Bay"\npoints_m = [[0,0], [1,0], [1,1]]')
    options = "--fps", 10, "--config", tmp_path / "bay.toml", "-o", tmp_path / "run"
    assert "--calibration" in refusal("track", hard_tables / "ten_run.txt", *options)


def test_a_quiet_recording_keeps_its_zones_and_is_not_blind(hard_tables, tmp_path):
    ffmpeg("-f", "lavfi", "-i", "color=gray:s=640x480:r=10:d=8", tmp_path / "nobody.mp4")
    run = tmp_path / "run"
    stridecast(
        "run", tmp_path / "nobody.mp4", "--config", hard_tables / "thin_zone.toml", "-o", run
    )
    summary = summary_of(run)
    assert summary["ground"] is None and summary["blind_s"] == []
    assert summary["zones"][0]["peak_people"] == 0 and summary["zones"][0]["area_m2"] is None
    np.testing.assert_array_equal(table(run / "zones.csv")["people"], np.zeros(20))
    stridecast("report", run)
    assert "Kerb" in (run / "report.html").read_text()


def test_counts_carry_on_when_a_live_source_finds_its_ground():
    """One person a second walks right. The ground is estimated after ten seconds."""

    def walkers(frame):
        u_px = 20 + 75 * (frame.time_s - np.arange(12))
        here = (u_px > 0) & (u_px < 620)
        centre_px = np.c_[u_px, 100 + 25 * np.arange(12)][here]
        return Detections.from_boxes(
            boxes.around(centre_px, np.array([30, 100])), [0.9] * here.sum()
        )

    shapes = {
        "lines": [{"name": "Door", "points_px": [[320, 479], [320, 1]]}],
        "zones": [
            {"name": "Mat", "points_px": [[200, 20], [400, 20], [400, 479], [200, 479]]},
            {"name": "Far away", "points_m": [[900, -9], [901, -9], [901, -8]]},
        ],
    }
    pipeline = Pipeline(
        Settings().changed(shapes),
        detector=walkers,
        forecaster=load_forecaster("constant-velocity"),
    )
    floor = np.full((480, 640, 3), 128, np.uint8)
    results = [pipeline.step(Frame(floor, number / 10, number + 1)) for number in range(200)]
    assert results[90].ground is None and results[110].ground is not None
    assert results[90].places[0].people > 0 and results[90].places[0].density_per_m2 is None
    assert results[110].places[0].density_per_m2 > 0
    assert {result.places[1].people for result in results} == {None}
    totals = pipeline.zones.totals()
    assert totals["zones"][0]["entries"] == totals["lines"][0]["left_to_right"] == 12
