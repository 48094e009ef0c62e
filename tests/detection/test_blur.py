"""Blurring fails closed."""

import shutil
import subprocess

import cameras
import numpy as np
import pytest
from common import TOOLS
from filming import Film, acted, new_pipeline, walker
from helpers import need

from pipeline import Frame, Settings, open_source
from pipeline.overlay.blur import hide_people

BLUR = Settings().changed({"overlay": {"blur": True}})


def blurred(pipeline, frames):
    """Each frame's image, and the same with its people hidden."""
    for frame in frames:
        hidden = frame.image.copy()
        hide_people(hidden, pipeline.step(frame))
        yield frame.image, hidden


def is_all_hidden(hidden):
    return len(np.unique(hidden[::7, ::7].reshape(-1, 3), axis=0)) <= 8 * 11


@pytest.mark.parametrize(
    "camera", ["office_seated", "reception_fisheye_queue", "shop_aisle_ceiling"]
)
def test_no_labelled_head_is_readable(shared, camera):
    heads, readable, hidden_share = cameras.blurring(camera)
    assert heads >= 10 and readable == 0
    assert hidden_share < 0.8, "hiding everything is no answer"


def test_someone_in_an_ignored_region_is_hidden_too(plaza):
    everywhere = [[0, 0], [640, 0], [640, 480], [0, 480]]
    pipeline = new_pipeline(BLUR.changed({"detector": {"ignore_px": [everywhere]}}), plaza.ground)
    # Long enough for the doubts of the first sweep, which knows no sizes yet, to expire.
    images, truths = acted(plaza, [walker(-3 + 0j, (0j, 99))], 60)
    *_, (image, hidden) = blurred(pipeline, Film(images))
    assert pipeline.tracker.people == 0
    assert not cameras.head_is_readable(image, hidden, truths[-1].xyxy_px[0])
    np.testing.assert_array_equal(hidden[-60:], image[-60:])


def test_everything_is_hidden_at_the_start_in_a_change_of_light_and_after_a_knock(plaza):
    floor, _ = plaza.render([])
    dimmed = floor // 2
    knocked = np.roll(dimmed, 6, 1)
    images = [floor] * 20 + [dimmed] * 20 + [knocked] * 20
    all_hidden = [is_all_hidden(hidden) for _, hidden in blurred(new_pipeline(BLUR), Film(images))]
    for start in (0, 20, 40):
        assert all(all_hidden[start : start + 4]) and not any(all_hidden[start + 12 : start + 20])


def test_a_picture_too_dark_to_trust_is_all_hidden(shared, tmp_path):
    need(shutil.which("ffmpeg"), "ffmpeg")
    subprocess.run(["bash", TOOLS / "make_hard_scenes.sh", tmp_path, "dark"], check=True)
    pipeline = new_pipeline(BLUR)
    with open_source(tmp_path / "dark.mp4", duration_s=20) as source:
        pipeline.survey(source)
        for _, hidden in blurred(pipeline, source):
            under_lamp = hidden[140:260, 470:600]
            assert len(np.unique(under_lamp.reshape(-1, 3), axis=0)) <= 9


def test_a_silent_camera_shows_nobody(plaza):
    (image,), _ = acted(plaza, [walker(0j, (0j, 9))], 1)
    ((_, hidden),) = blurred(new_pipeline(BLUR), [Frame(image, 0, signal=False)])
    assert is_all_hidden(hidden)
