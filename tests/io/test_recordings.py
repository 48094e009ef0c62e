"""Recordings as they really arrive."""

import av
import numpy as np
import pytest
from common import VIDEO
from helpers import ffmpeg, frame_times, refusal, stridecast, summary_of, table
from hypothesis import given
from hypothesis import strategies as st

from pipeline import InputError, open_source
from pipeline.io.video.clock import Clock

CALIBRATED = "--calibration", VIDEO / "pets09_s2l1/points.csv"


@pytest.fixture(scope="module")
def clean(awkward, tmp_path_factory):
    """The tracks of the clip from which the awkward ones were made."""
    folder = tmp_path_factory.mktemp("clean")
    stridecast("run", awkward / "clean.mp4", *CALIBRATED, "-o", folder)
    return table(folder / "tracks.csv")


def share_in_place(folder, clean, from_s=0):
    """The share of a run's rows that have a row of `clean` nearby at the same time."""
    rows = table(folder / "tracks.csv")
    near = np.hypot(rows["x_m"][:, None] - clean["x_m"], rows["y_m"][:, None] - clean["y_m"]) < 0.5
    same_time = np.abs(rows["time_s"][:, None] + from_s - clean["time_s"]) < 0.05
    return (near & same_time).any(1).mean()


def assert_every_frame_is_on_time(folder):
    np.testing.assert_allclose(frame_times(folder / "annotated.mp4"), np.arange(140) / 7, atol=2e-3)


def make_test_pattern(path, seconds):
    """Ten small frames a second, all different, with a key frame every 2 s."""
    pattern = f"testsrc2=s=64x64:r=10:d={seconds}"
    ffmpeg("-f", "lavfi", "-i", pattern, "-c:v", "libx264", "-bf", 0, "-g", 20, path)
    return path


def sound_of(path):
    with av.open(str(path)) as container:
        frames = list(container.decode(audio=0))
    samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
    return frames[0].time, samples, frames[0].sample_rate


@pytest.mark.parametrize(
    "name",
    [
        "rotated.mp4",
        "anamorphic.mp4",
        "interlaced.ts",
        "odd_size.mkv",
        "grey.avi",
        "hevc_10bit.mov",
        "Caméra 1 (东门) 100%.MP4",
        "late_start.ts",
        "raw.h264",
        "frames",
        "with_sound.mkv",
    ],
)
def test_the_same_scene_gives_the_same_positions(awkward, clean, tmp_path, name):
    rate = ["--fps", 7] if name == "frames" else []
    stridecast("run", awkward / name, *CALIBRATED, *rate, "-o", tmp_path)
    assert share_in_place(tmp_path, clean) >= 0.9
    assert len(table(tmp_path / "tracks.csv")) == pytest.approx(len(clean), rel=0.1)
    assert_every_frame_is_on_time(tmp_path)


def test_a_variable_rate_keeps_speeds_and_length(awkward, clean, tmp_path):
    stridecast("run", awkward / "variable_rate.mp4", *CALIBRATED, "-o", tmp_path)
    for half in (0, 1):
        speeds = [
            np.hypot(rows["vx_mps"], rows["vy_mps"])[rows["time_s"] // 10 == half]
            for rows in (table(tmp_path / "tracks.csv"), clean)
        ]
        assert np.median(speeds[0]) == pytest.approx(np.median(speeds[1]), rel=0.1)
    np.testing.assert_allclose(
        frame_times(tmp_path / "annotated.mp4"),
        frame_times(awkward / "variable_rate.mp4"),
        atol=1e-3,
    )


def test_a_cut_file_keeps_what_came_before_the_cut(awkward, clean, tmp_path):
    done = stridecast("run", awkward / "cut_short.mp4", *CALIBRATED, "-o", tmp_path, status=3)
    assert "cut short" in done.stdout
    assert not summary_of(tmp_path)["complete"]
    assert len(frame_times(tmp_path / "annotated.mp4")) > 55
    assert share_in_place(tmp_path, clean) > 0.85


@pytest.mark.parametrize(
    ("name", "frames", "people"), [("one_frame.mp4", 1, (2, 3)), ("nobody.mp4", 50, (0,))]
)
def test_one_frame_or_nobody(awkward, tmp_path, name, frames, people):
    stridecast("run", awkward / name, "-o", tmp_path)
    assert len(frame_times(tmp_path / "annotated.mp4")) == frames
    assert summary_of(tmp_path)["people"] in people
    stridecast("report", tmp_path)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("no_index.mp4", "index"),
        ("sound_only.mp4", "only sound"),
        ("empty.mp4", "empty"),
        ("frames", "--fps"),
        ("absent.mp4", "does not exist"),
    ],
)
def test_an_unusable_file_gets_one_line_and_no_outputs(awkward, tmp_path, name, cause):
    line = refusal("run", awkward / name, cwd=tmp_path)
    assert name in line
    assert cause in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("second_half", [["-output_ts_offset", 0], ["-vf", "scale=512:384"]])
def test_a_clock_that_restarts_and_a_change_of_size(awkward, clean, tmp_path, second_half):
    first, second = tmp_path / "a.ts", tmp_path / "b.ts"
    h264 = "-c:v", "libx264", "-preset", "veryfast"
    ffmpeg("-i", awkward / "clean.mp4", "-t", 10, *h264, first)
    ffmpeg("-ss", 10, "-i", awkward / "clean.mp4", *second_half, *h264, second)
    (tmp_path / "both.ts").write_bytes(first.read_bytes() + second.read_bytes())
    stridecast("run", tmp_path / "both.ts", *CALIBRATED, "-o", tmp_path / "run")
    assert share_in_place(tmp_path / "run", clean) >= 0.9
    assert_every_frame_is_on_time(tmp_path / "run")


def test_damaged_packets_in_the_middle(awkward, clean, tmp_path):
    path = tmp_path / "damaged.mp4"
    ffmpeg("-i", awkward / "clean.mp4", "-g", 7, "-preset", "ultrafast", path)
    content = bytearray(path.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 30_000] = np.random.default_rng(0).bytes(30_000)
    path.write_bytes(content)
    stridecast("run", path, *CALIBRATED, "-o", tmp_path / "run")
    assert summary_of(tmp_path / "run")["frames"] > 130
    assert share_in_place(tmp_path / "run", clean) >= 0.9


def test_a_stretch_and_an_untagged_pixel_aspect(awkward, clean, tmp_path):
    path = tmp_path / "untagged.mp4"
    ffmpeg("-i", awkward / "anamorphic.mp4", "-vf", "setsar=1", "-g", 14, path)
    options = "--pixel-aspect", 2, "--start", 9, "--duration", 10
    stridecast("run", path, *CALIBRATED, *options, "-o", tmp_path / "run")
    assert summary_of(tmp_path / "run")["frames"] == 70
    assert share_in_place(tmp_path / "run", clean, from_s=9) >= 0.9


@pytest.mark.parametrize("suffix", ["mp4", "ts", "avi"])
def test_start_decodes_nothing_that_comes_long_before(tmp_path, monkeypatch, suffix):
    path = make_test_pattern(tmp_path / f"long.{suffix}", 300)
    with open_source(path) as source:
        expected = [frame.image for frame in source][2505:2515]
    stamps = []
    original = Clock.read

    def noting_stamps(clock, stamp_s, next_stamps_s):
        stamps.append(stamp_s)
        return original(clock, stamp_s, next_stamps_s)

    with open_source(path, start_s=250.5, duration_s=1) as source:
        monkeypatch.setattr(Clock, "read", noting_stamps)
        np.testing.assert_array_equal([frame.image for frame in source], expected)
    assert len(stamps) < 60


@pytest.mark.parametrize("start_s", [0, 2])
def test_sound_stays_in_step_and_blur_drops_it(small_clip, tmp_path, start_s):
    beep = "aevalsrc='0.5*sin(3000*t)*between(t,4,4.5)':d=7"
    late_beep = "-itsoffset", 1, "-f", "lavfi", "-i", beep
    codecs = "-c:v", "copy", "-c:a", "pcm_mulaw", "-ar", 8000
    ffmpeg("-i", small_clip, *late_beep, *codecs, tmp_path / "beep.mkv")
    stridecast("run", tmp_path / "beep.mkv", "--start", start_s, "-o", tmp_path / "run")
    begins_s, samples, rate = sound_of(tmp_path / "run/annotated.mp4")
    beep_s = begins_s + (np.abs(samples) > 0.1).argmax() / rate
    first_frame_s = frame_times(tmp_path / "run/annotated.mp4")[0]
    assert beep_s - first_frame_s == pytest.approx(5 - start_s, abs=0.04)
    assert len(samples) / rate == pytest.approx(8 - start_s, abs=0.15)
    stridecast("run", tmp_path / "beep.mkv", "--blur", "--duration", 1, "-o", tmp_path / "blurred")
    with av.open(str(tmp_path / "blurred/annotated.mp4")) as container:
        assert not container.streams.audio


def test_a_frame_past_the_limit_is_refused(tmp_path):
    path = tmp_path / "huge.avi"
    ffmpeg("-f", "lavfi", "-i", "color=s=8200x4400", "-frames:v", 1, "-c:v", "mjpeg", path)
    with pytest.raises(InputError, match="past the limit"):
        open_source(path)


@given(
    st.lists(st.one_of(st.none(), st.floats(-1e6, 1e6), st.floats(0, 1)), min_size=1, max_size=30)
)
def test_any_stamps_give_a_clock_that_starts_at_zero_and_rises(stamps):
    timed = list(Clock(0.04).timed(enumerate(stamps)))
    assert [each.item for each in timed] == list(range(len(stamps)))
    assert timed[0].time_s == pytest.approx(0, abs=1e-9)
    assert (np.diff([each.time_s for each in timed]) > 0).all()
    assert (
        np.diff([each.time_s for each in timed]) - [each.gap_s for each in timed[1:]] <= 120
    ).all()


@pytest.mark.parametrize("suffix", ["mp4", "ts", "h264"])
@pytest.mark.parametrize("options", [{}, {"start_s": 3.04}, {"fps": 7}])
def test_sampled_frames_have_their_true_numbers(tmp_path, suffix, options):
    with open_source(make_test_pattern(tmp_path / f"clip.{suffix}", 30), **options) as source:
        images = {frame.number: frame.image for frame in source}
        for length_s in (0, 1):
            sampled = [frame for _, frame in source.sample(5, length_s)]
            assert len({frame.number for frame in sampled}) == len(sampled) >= 5
            for frame in sampled:
                np.testing.assert_array_equal(frame.image, images[frame.number])
