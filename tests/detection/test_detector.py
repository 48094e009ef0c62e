"""Each hard case for a fixed camera, on a rendered scene or on an edited real clip."""

from dataclasses import replace
from itertools import islice

import cv2
import numpy as np
import pytest
from common import clip
from filming import FPS, acted, everyone, play, walker

from pipeline import Settings, open_source
from pipeline.geometry import boxes
from pipeline.research.rendering import props
from pipeline.research.rendering.crowd import walk
from pipeline.research.rendering.painter import Light
from pipeline.research.rendering.scenes import Plaza
from pipeline.research.rendering.shapes import block


def test_someone_who_stops_for_five_minutes_stays_tracked(plaza):
    images, _ = acted(plaza, [walker(-8 + 0j, (0j, 3), (9 + 0j, 0))], 95)
    still = [
        cv2.convertScaleAbs(images[40], alpha=gain)
        for gain in 1 - 0.15 * np.sin(np.linspace(0, np.pi, 30))
    ]
    results = play(
        images[:40] + [image for image in still for _ in range(50)] + images[40:], plaza.ground
    )
    assert everyone(results) == {1}
    assert all(len(result.tracks) for result in results[20:1550])


@pytest.mark.parametrize("survey", [True, False])
def test_someone_in_the_first_frame_is_found_and_leaves_no_ghost(plaza, survey):
    images, truths = acted(plaza, [walker(0j, (0j, 12), (9 + 0j, 0))], 110)
    results = play(images, plaza.ground, survey)
    for result, truth in list(zip(results, truths, strict=True))[0 if survey else 2 * FPS : 82]:
        assert (
            len(result.tracks) == 1
            and boxes.overlaps(result.tracks.xyxy_px, truth.xyxy_px)[0] > 0.5
        )
    assert len(everyone(results)) == 1


@pytest.mark.parametrize("shadow", [(1.6, 0.4), (-0.3, -1.2)])
def test_a_long_dark_shadow_is_nobody(plaza, shadow):
    results = play(
        acted(plaza, [walker(-6 + 0j, (9 + 0j, 0))], 50, light=Light((shadow,), 0.6))[0],
        plaza.ground,
    )
    assert everyone(results) == {1}


def light_on(image, number):
    lamp = cv2.GaussianBlur(
        cv2.circle(np.zeros(image.shape, np.float32), (250, 300), 170, (0.5, 0.6, 0.7), -1),
        (0, 0),
        25,
    )
    return (
        (image * (0.45 + lamp * (number > 25) + 0.2 * (number > 25))).clip(0, 255).astype(np.uint8)
    )


def exposure(image, number):
    return cv2.convertScaleAbs(image, alpha=1 + 0.35 * np.sin(number / 3))


def leaves(image, number):
    v, u = np.mgrid[: len(image), : image.shape[1]].astype(np.float32)
    sway = 4 * (v > 330) * np.sin(number * 1.3 + u / 23 + v / 31)
    return cv2.remap(
        image,
        np.float32(u + sway),
        np.float32(v + 0.5 * sway),
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REFLECT,
    )


def clock(image, number):
    return cv2.putText(
        image.copy(),
        f"2027-01-03 12:{number // 60:02}:{number * 7 % 60:02}",
        (20, 520),
        cv2.FONT_HERSHEY_SIMPLEX,
        1.4,
        (255,) * 3,
        3,
    )


def shifted(image, du, dv):
    return cv2.warpAffine(
        image,
        np.array([[1, 0, du], [0, 1, dv]], float),
        image.shape[1::-1],
        borderMode=cv2.BORDER_REFLECT,
    )


def drift(image, number):
    return shifted(image, 0.45 * number, -0.2 * number)


def shake(image, number):
    return shifted(image, *np.random.default_rng(number).normal(0, 2.5, 2) * (number > 0))


@pytest.fixture(scope="module")
def pets(shared):
    with open_source(clip("pets09_s2l1")) as source:
        images = [frame.image for frame in islice(source, 30, 90)]
    return images, play(images, fps=7)


@pytest.mark.parametrize("edit", [light_on, exposure, leaves, clock, drift, shake])
def test_a_disturbed_real_clip_invents_nobody_and_loses_few(pets, edit):
    images, plain = pets
    results = play([edit(image, number) for number, image in enumerate(images)], fps=7)
    invented = found = 0
    for number, (result, expected) in enumerate(zip(results, plain, strict=True)):
        centre_px = boxes.centres(result.tracks.xyxy_px) - np.array([0.45, -0.2]) * number * (
            edit is drift
        )
        near = (
            np.linalg.norm(centre_px[:, None] - boxes.centres(expected.possible_people_px), axis=2)
            < 30
        )
        invented, found = invented + (~near.any(1)).sum(), found + near.any(1).sum()
    assert invented == 0
    assert found > 0.85 * sum(len(result.tracks) for result in plain)
    assert not any(result.sight.camera_moves for result in results)


@pytest.mark.parametrize("survey", [True, False])
def test_a_clip_that_fades_in_and_blacks_out(pets, survey):
    images, plain = pets
    gains = np.r_[0, 0, 0.2, 0.5, 0.8, np.ones(20), 0, 0, np.ones(33)]
    results = play(
        [cv2.convertScaleAbs(image, alpha=gain) for image, gain in zip(images, gains, strict=True)],
        survey=survey,
        fps=7,
    )
    assert not any(result.sight.camera_moves for result in results)
    assert sum(len(each.tracks) for each in results[32:]) == pytest.approx(
        sum(len(each.tracks) for each in plain[32:]), rel=0.2
    )


def test_metres_hold_while_the_picture_drifts(plaza):
    images, _ = acted(plaza, [walker(-3 + 0j, (0j, 99)), walker(5 - 2j, (-9 - 2j, 0), seed=1)], 60)
    tracks = play(
        [drift(image, number) for number, image in enumerate(images)], plaza.ground, survey=False
    )[-1].tracks
    steady = play(images, plaza.ground, survey=False)[-1].tracks
    np.testing.assert_allclose(tracks.xy_m, steady.xy_m, atol=0.15)


@pytest.mark.parametrize("kind", ["pan", "handheld"])
def test_a_moving_camera_is_reported_and_gets_no_metres(pets, caplog, kind):
    moves = (
        np.outer(np.arange(60), [4, 0])
        if kind == "pan"
        else 30 * np.sin(np.outer(np.arange(60), [0.5, 0.37]))
    )
    results = play(
        [
            image[int(60 + v) :, int(40 + u) :][:400, :480].copy()
            for image, (u, v) in zip(pets[0], moves, strict=True)
        ],
        fps=7,
    )
    assert "fix it in place" in caplog.text
    assert all(
        result.sight.camera_moves
        and np.isnan(result.tracks.xy_m).all()
        and not len(result.forecasts)
        for result in results[30:]
    )
    assert max(len(result.tracks) for result in results) <= 7


def test_a_passing_car_is_nobody(plaza):
    people, images = [walker(-6 + 4j, (9 + 4j, 0))], []
    for number in range(50):
        images.append(
            plaza.render(
                people,
                [props.car(np.random.default_rng(1), np.array([12 - 0.5 * number, -2]), np.pi)],
            )[0]
        )
        walk(people, 1 / FPS)
    assert everyone(play(images, plaza.ground)) == {1}


@pytest.mark.parametrize("thing", ["pram", "bicycle", "bag"])
def test_what_someone_brings_along_does_not_double_them(plaza, thing):
    colour, carrier = np.array([40.0, 40, 150]), walker(-6 + 0j, (9 + 0j, 0))
    parts = {
        "pram": props.pram(colour),
        "bicycle": props.bicycle(colour, -0.45),
        "bag": [block(colour, [-0.2, 0.2], [-0.35], [0.3, 0.75], 0.1)],
    }
    results = play(
        acted(plaza, [replace(carrier, person=replace(carrier.person, extras=parts[thing]))], 45)[
            0
        ],
        plaza.ground,
    )
    assert everyone(results) == {1} and all(len(result.tracks) for result in results)


@pytest.mark.parametrize("height_px", [20, 300])
def test_very_small_and_very_large_people(height_px):
    plaza = Plaza((960, 540), 20, 25, height_px / 1.65, oversample=2 if height_px < 50 else 1)
    images, truths = acted(
        plaza, [walker(-2 - 2j, (9 - 2j, 0)), walker(2 - 3j, (-9 - 3j, 0), seed=1)], 18
    )
    results = play(images, plaza.ground)
    best = [
        boxes.overlaps(truth.xyxy_px[:, None], result.tracks.xyxy_px[None]).max(1, initial=0)
        for result, truth in zip(results, truths, strict=True)
    ]
    assert np.mean(np.concatenate(best) > 0.5) > 0.85 and len(everyone(results)) <= 3


@pytest.mark.parametrize("elevation_deg", [40, 90])
def test_a_dense_group_and_where_each_of_them_stands(elevation_deg):
    plaza = Plaza((800, 600), elevation_deg, 6 if elevation_deg == 90 else 16, 55)
    starts = [complex(-6 + 0.8 * (n % 4), 0.8 * (n // 4) + 0.2 * (n % 2) - 2.5) for n in range(12)]
    images, truths = acted(
        plaza, [walker(start, (start + 20, 0), seed=n) for n, start in enumerate(starts)], 36
    )
    in_view = list(zip(play(images, plaza.ground), truths, strict=True))[12:30]
    apart_m = [
        np.linalg.norm(plaza.ground.to_metres(truth.foot_px)[:, None] - result.tracks.xy_m, axis=2)
        for result, truth in in_view
    ]
    assert np.mean([len(result.tracks) for result, _ in in_view]) == pytest.approx(12, abs=1)
    assert np.median([each.min(1) for each in apart_m]) < 0.25


def test_an_ignored_region_hides_whoever_is_in_it(plaza):
    settings = Settings().changed(
        {"detector": {"ignore_px": [[[0, 0], [320, 0], [320, 480], [0, 480]]]}}
    )
    results = play(
        acted(plaza, [walker(-6 + 0j, (9 + 0j, 0))], 45)[0], plaza.ground, settings=settings
    )
    assert not everyone(results[:20]) and everyone(results[30:]) == {1}
