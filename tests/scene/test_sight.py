"""A camera that cannot see says so, and one that can is believed."""

import json

import cv2
import numpy as np
import pytest
from accuracy import hard_clip
from common import VIDEO
from filming import acted, play, walker
from helpers import ffmpeg, picture, stridecast, summary_of, table
from pets import PETS_ZONES

from pipeline import Detections, Frame, Pipeline, Settings
from pipeline.apps.web.snapshot import Snapshot
from pipeline.overlay.regions import ForecastShapes

HALVES = Settings().changed(
    {
        "zones": [
            {"name": "Left", "points_px": [[20, 200], [300, 200], [300, 550], [20, 550]]},
            {"name": "Right", "points_px": [[450, 150], [750, 150], [750, 550], [450, 550]]},
        ]
    }
)


def with_noise(image, levels, seed=0):
    noise = np.random.default_rng(seed).normal(0, levels, (*image.shape[:2], 1))
    return (image + noise).clip(0, 255).astype(np.uint8)


def causes(results):
    return [result.sight.blind for result in results]


@pytest.mark.parametrize("scene", ["covered", "frozen"])
def test_a_blind_span_is_listed_drawn_and_not_counted(shared, tmp_path, scene):
    """Frames 301 to 500 are blind. The run takes frames 246 to 560."""
    run = tmp_path / "run"
    options = "--fps", 7, "--start", 35, "--duration", 45, "--config", PETS_ZONES
    points = VIDEO / "pets09_s2l1/points.csv"
    done = stridecast(
        "run", hard_clip(scene, tmp_path), *options, "--calibration", points, "-o", run
    )
    summary = summary_of(run)
    assert summary["blind_s"] == [
        [pytest.approx(55 / 7, abs=0.15), pytest.approx(255 / 7, abs=0.15), scene]
    ]
    assert scene in done.stdout and not summary["camera_moved"]

    zones = table(run / "zones.csv")
    is_blind = (zones["time_s"] > 54.5 / 7) & (zones["time_s"] < 254.5 / 7)
    np.testing.assert_array_equal(np.isnan(zones["people"]), is_blind)
    assert summary["zones"][0]["unseen_s"] == pytest.approx(200 / 7, abs=0.6)
    frames = table(run / "tracks.csv")["frame"]
    assert not ((frames > 75) & (frames <= 255)).any()
    assert (frames == 256 + 14).sum() >= 3

    def amber_pixels(number, name="annotated.mp4"):
        top = picture(run / name, number)[:40].astype(int)
        return (np.abs(top - [40, 190, 255]).max(2) < 40).sum()

    assert amber_pixels(150) > 1000 > amber_pixels(20)
    stridecast("report", run)
    assert "could not see for 0:00:29" in (run / "report.html").read_text()
    stridecast("export", run, "--format", "video")
    assert amber_pixels(150, "redrawn.mp4") > 1000


def test_a_batch_says_which_clips_were_blind(tmp_path):
    (tmp_path / "clips").mkdir()
    ffmpeg("-f", "lavfi", "-i", "color=black:s=320x240:r=5:d=3", tmp_path / "clips/night.mp4")
    stridecast("batch", tmp_path / "clips", "-o", tmp_path / "results")
    assert "could not see for 3 s (dark)" in (tmp_path / "results/batch.csv").read_text()


SPOILERS = {
    "hand": (
        "covered",
        lambda image: np.linspace(0.5, 1, 768)[:, None] * [70, 90, 160] + 0 * image,
    ),
    "out of focus": ("covered", lambda image: cv2.GaussianBlur(image, (0, 0), 30)),
    "torch": ("washed out", lambda image: cv2.convertScaleAbs(image, alpha=6, beta=170)),
    "lights out": ("dark", lambda image: image // 80 + 5),
}


@pytest.mark.parametrize("spoiler", SPOILERS)
def test_other_ways_of_not_seeing(pets_images, spoiler):
    cause, spoil = SPOILERS[spoiler]
    spoilt = [with_noise(spoil(pets_images[20]), 3, seed) for seed in range(10)]
    results = play([*pets_images[:20], *spoilt, *pets_images[30:45]], settings=HALVES, fps=7)
    assert causes(results) == [None] * 20 + [cause] * 10 + [None] * 15
    assert [place.people for place in results[29].places] == [None, None]
    assert len(results[-1].tracks) >= 3
    assert not any(result.sight.camera_moves for result in results)


@pytest.mark.parametrize("survey", [True, False])
def test_people_under_a_lamp_are_found_and_the_rest_is_too_dark(pets_images, survey):
    images = [image // 60 for image in pets_images[:28]]
    for image, lit in zip(images, pets_images, strict=False):
        image[140:260, 400:560] = lit[140:260, 400:560]
    results = play(images, survey=survey, settings=HALVES, fps=7)
    assert set(causes(results)) == {"dark"}
    assert np.mean([len(result.tracks) > 0 for result in results[:14]]) > 0.5
    assert not any(result.sight.trusted for result in results)  # so all of it is blurred


def test_dim_footage_is_read(pets_images):
    dim = play([image // 16 for image in pets_images[:40]], fps=7)
    plain = play(pets_images[:40], fps=7)
    assert not any(causes(dim))
    rows, plain_rows = (sum(len(each.tracks) for each in results) for results in (dim, plain))
    assert rows == pytest.approx(plain_rows, rel=0.1)


def test_only_the_zone_in_a_hidden_half_goes_uncounted(pets_images):
    images = [image.copy() for image in pets_images[:24]]
    for image in images[14:]:
        image[:, :380] = 30
    left, right = play(images, survey=False, settings=HALVES, fps=7)[-1].places
    assert left.people is None and right.people is not None


def test_a_noiseless_scene_is_not_frozen_when_empty_or_when_someone_stops(plaza):
    leaves, _ = acted(plaza, [walker(4 + 0j, (14 + 0j, 0))], 25)
    stops, _ = acted(plaza, [walker(-3 + 0j, (9 + 0j, 0))], 15)
    for images in (leaves + [plaza.render([])[0]] * 30, stops + stops[-1:] * 30):
        assert not any(causes(play(images, survey=False)))


def test_an_empty_scene_is_frozen_when_its_noise_stops(plaza):
    floor, _ = plaza.render([])
    live = [with_noise(floor, 2, seed) for seed in range(15)]
    results = play([*live, *live[-1:] * 25, *live[:3]], survey=False)
    assert causes(results)[-4] == "frozen" and causes(results)[-2:] == [None, None]
    assert results[-4].sight.blind_since_s == pytest.approx(14 / 5)


def test_a_slow_camera_whose_frames_are_repeated_is_not_frozen(pets_images):
    images = [image for image in pets_images[:126:7] for _ in range(4)]
    assert not any(causes(play(images, survey=False, fps=2)))


def test_subscribers_are_told_and_get_no_empty_lists(pets_images):
    result = play([np.full_like(pets_images[0], 16)], survey=False)[0]
    snapshot = Snapshot(result, result.frame.image, ForecastShapes(), None, None, 7, 0)
    message = json.loads(snapshot.tick_message.removeprefix(b"data: "))
    assert message["blind"] == "covered" and message["tracks"] is None
    status = snapshot.status(is_live=True)
    assert (status["state"], status["people"]) == ("cannot see", None)


def test_a_program_that_brings_its_own_people_may_pass_black_pictures():
    pipeline = Pipeline(
        HALVES, detector=lambda _: Detections.from_boxes([[90, 300, 130, 400]], [0.9])
    )
    black = np.zeros((576, 768, 3), np.uint8)
    results = [pipeline.step(Frame(black, number / 5)) for number in range(10)]
    assert {result.places[0].people for result in results} == {1}
