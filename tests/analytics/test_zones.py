import csv

import numpy as np
import pytest
from helpers import stridecast, summary_of

from pipeline import Forecasts, Frame, Result, Settings, Tracks, load_forecaster
from pipeline.analytics.entry import Futures
from pipeline.analytics.monitor import ZoneMonitor
from pipeline.core.types import NO_IMAGE
from pipeline.geometry.fitting import from_scale
from pipeline.geometry.plane import GroundPlane
from pipeline.geometry.polygon import Polygon

PLAN = GroundPlane(np.diag([1.0, -1, 1]))
BAY = {"name": "Bay", "points_m": [[10, -2], [14, -2], [14, 2], [10, 2]]}


@pytest.fixture(scope="module")
def forecaster():
    return load_forecaster()


def walk(forecaster, path_m, ground=PLAN, **shapes):
    """The events, the first place at each tick, and the totals, as one person follows a path."""
    settings = Settings().changed(shapes)
    monitor = ZoneMonitor(settings.zones, settings.lines)
    forecaster.reset()
    events = []
    places = []
    for tick, xy_m in enumerate(path_m):
        forecasts = forecaster.update(0.4 * tick, [3], [xy_m])
        tracks = Tracks(ids=forecasts.ids, xy_m=forecasts.xy_m)
        frame = Frame(NO_IMAGE, 0.4 * tick)
        events += monitor.update(Result(frame, tracks, forecasts, ground, is_tick=True))
        places.append(monitor.places[0])
    return [*events, *monitor.finish()], places, monitor.totals()


def along_x(*x_m):
    return np.c_[x_m, np.zeros(len(x_m))]


@pytest.mark.parametrize(
    ("x_m", "directions"),
    [
        ((-2, -1, -0.2, 0.2, -0.3, 0.3, -0.1, 0.2, 1, 2), ["left_to_right"]),
        ((-2, -1, 0.2, -0.2, 0.3, -1), []),
        ((2, 1, -1, -2, -1, 1), ["right_to_left", "left_to_right"]),
        ((-2, -1, 0.1), ["left_to_right"]),  # and is lost there
        ((-0.1, 0.1, -0.1, 0.1), []),
    ],
)
def test_someone_who_dithers_on_a_line_counts_once(forecaster, x_m, directions):
    door = {"name": "Door", "points_m": [[0, -1], [0, 1]]}
    events, _, _ = walk(forecaster, along_x(*x_m), lines=[door])
    assert [event.direction for event in events] == directions


def test_a_line_in_pixels_and_walking_round_its_end(forecaster):
    door = {"name": "Door", "points_px": [[100, 400], [100, 200]]}
    ground = from_scale(0.01, (400, 400))
    _, _, totals = walk(forecaster, [[0, 1], [2, 1]], ground, lines=[door])
    assert totals["lines"][0]["left_to_right"] == 1
    events, _, _ = walk(forecaster, [[0, 1], [0, 3], [2, 3], [2, 1]], ground, lines=[door])
    assert not events


def test_one_steady_warning_then_entry_dwell_and_density(forecaster):
    path_m = along_x(*np.arange(0, 20, 0.5)) + np.random.default_rng(0).normal(0, 0.04, (40, 2))
    (warning, enter, leave), places, totals = walk(forecaster, path_m, zones=[BAY])
    assert (warning.kind, enter.kind, leave.kind) == ("warning", "enter", "leave")
    notice_s = enter.time_s - warning.time_s
    assert 3 < notice_s < 5
    assert warning.expected_s == pytest.approx(notice_s, abs=1)
    assert np.abs(np.diff([len(place.warnings) for place in places])).sum() == 2
    assert leave.dwell_s == pytest.approx(3.2, abs=0.5)
    assert totals["zones"][0]["peak_density_per_m2"] == pytest.approx(1 / 16, abs=1e-3)


def test_no_warning_for_someone_who_passes_by(forecaster):
    path_m = along_x(*np.arange(0, 20, 0.5)) + np.array([0, 4.5])
    events, _, _ = walk(forecaster, path_m, zones=[BAY])
    assert not events


def test_entry_probability_is_the_forecasts_own():
    mean_m = np.array([[[0, 0.0]] * 12, [[-50, 0]] * 12])[None]
    forecasts = Forecasts(
        ids=np.array([1]),
        xy_m=np.zeros((1, 2)),
        observed_s=np.ones(1),
        path_m=mean_m[:, 0],
        weights=np.array([[0.75, 0.25]]),
        mean_m=mean_m,
        cov_m2=np.broadcast_to(np.eye(2), (1, 2, 12, 2, 2)),
    )
    zone = Polygon(np.array([[0.5, -9], [9, -9], [9, 9], [0.5, 9]]))
    probability, _ = Futures(forecasts).entry(zone)
    assert probability[0] == pytest.approx(0.75 * 0.3085, abs=0.04)


def test_entry_probabilities_beat_constant_velocity(shared):
    from eth_ucy import brier_score

    learned = brier_score("social-lstm", "hotel", adapt=True)
    assert learned < 0.85 * brier_score("constant-velocity", "hotel", adapt=False)


def test_names_stay_text_in_tables_and_the_report(small_clip, tmp_path, browser):
    clip = tmp_path / "<i>clip.mp4"
    clip.symlink_to(small_clip)
    names = ["<b>x</b>", "=1+1"]
    corners = [[200, 100], [450, 100], [450, 300], [200, 300]]
    zones = "".join(f'[[zones]]\nname = "{name}"\npoints_px = {corners}\n' for name in names)
    (tmp_path / "zones.toml").write_text(zones)
    run = tmp_path / "run"
    stridecast("run", clip, "--config", tmp_path / "zones.toml", "-o", run)
    for file in ("events.csv", "zones.csv"):
        rows = csv.DictReader((run / file).read_text().splitlines())
        assert {row["name"] for row in rows} == {"<b>x</b>", "'=1+1"}

    stridecast("report", run)
    page = browser.new_page()
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((run / "report.html").as_uri())
    assert page.locator("h1").inner_text() == "<i>clip.mp4"
    assert page.locator("td:first-child").all_inner_texts() == names
    entries = summary_of(run)["zones"][0]["entries"]
    assert page.locator("td").nth(2).inner_text().strip() == str(entries)
    assert "Metres are estimated" in page.inner_text("body")
    assert not page.locator("b, i").count()
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 6
    assert not [url for url in requests[1:] if not url.startswith("data:")]
