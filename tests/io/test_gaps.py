"""Motion-triggered recordings keep their timeline, and nothing else passes for a gap."""

import time
from itertools import islice

import av
import numpy as np
import pytest
from helpers import ffmpeg, frame_times, stridecast, summary_of, table

from pipeline import Detections, InputError, Pipeline, open_source
from pipeline.apps.review.finished import FinishedRun
from pipeline.apps.review.report import report_html
from pipeline.apps.review.report_charts import people_per_bin
from pipeline.io.sinks.folder import RunFolder
from pipeline.io.video.clock import Clock
from pipeline.io.video.gaps import Gaps
from pipeline.runtime.run import Run

# Three events of 3 s each, with gaps of two minutes and two hours.
EVENTS = "gte(N,30)*120+gte(N,60)*7200"
EVENT_TIMES_S = (np.array([[0], [123], [7326]]) + np.arange(30) / 10).ravel()


def make_clip(path, delay_s, *options):
    """Ninety small frames at ten a second, each delayed by an expression of its index N."""
    pattern = "-f", "lavfi", "-i", "testsrc2=s=64x64:r=10:d=9"
    delayed = "-vf", f"setpts='PTS+({delay_s})/TB'", "-fps_mode", "passthrough"
    ffmpeg(*pattern, *delayed, "-c:v", "libx264", "-g", 10, *options, path)
    return path


def read(path, **options):
    """The frames' times, and the numbers of those that follow a gap."""
    with open_source(path, **options) as source:
        frames = list(source)
    assert not source.cut_short
    return [frame.time_s for frame in frames], [frame.number for frame in frames if frame.after_gap]


def nobody(frame):
    return Detections()


@pytest.fixture(scope="module", params=["mp4", "mkv", "ts"])
def events(request, tmp_path_factory):
    return make_clip(tmp_path_factory.mktemp("gaps") / f"events.{request.param}", EVENTS)


@pytest.mark.parametrize("options", [{}, {"fps": 10}])
def test_a_forward_jump_is_a_gap(events, options):
    times_s, after_gaps = read(events, **options)
    np.testing.assert_allclose(times_s, EVENT_TIMES_S, atol=2e-3)
    assert after_gaps == [31, 61]


@pytest.mark.parametrize(
    ("start_s", "duration_s", "after_gaps"),
    [(124, 7203, [21]), (60, 65, [1]), (123, 100, []), (7327, 60, [])],
)
def test_start_and_duration_count_the_gaps(events, start_s, duration_s, after_gaps):
    wanted_s = EVENT_TIMES_S - start_s
    wanted_s = wanted_s[(wanted_s > -0.01) & (wanted_s < duration_s - 0.01)]
    times_s, found = read(events, start_s=start_s, duration_s=duration_s)
    np.testing.assert_allclose(times_s, wanted_s, atol=2e-3)
    assert found == after_gaps


def test_a_stretch_within_a_gap_is_refused(events):
    with pytest.raises(InputError, match="no frame in the time asked for"):
        open_source(events, start_s=1000, duration_s=60)


@pytest.mark.parametrize("length_s", [0, 0.5])
def test_samples_are_spread_over_what_was_recorded(events, length_s):
    with open_source(events) as source:
        images = {frame.number: frame.image for frame in source}
        sampled = [frame for _, frame in source.sample(6, length_s)]
    per_event = np.bincount([(frame.number - 1) // 30 for frame in sampled], minlength=3)
    assert per_event.min() >= len(sampled) / 6
    for frame in sampled:
        np.testing.assert_array_equal(frame.image, images[frame.number])


def test_a_file_too_large_to_scan_still_has_its_gaps(events, monkeypatch):
    monkeypatch.setattr("pipeline.io.video.timeline._MOST_SCANNED_BYTES", 0)
    times_s, after_gaps = read(events, start_s=124)
    np.testing.assert_allclose(times_s, EVENT_TIMES_S[40:] - 124, atol=2e-3)
    assert after_gaps == [21]
    with open_source(events) as source:
        sampled_s = [frame.time_s for _, frame in source.sample(6)]
    assert len(sampled_s) == 6
    assert np.median(np.diff(sampled_s)) > 0.5, "the samples are bunched after a gap"


def test_no_field_of_interlaced_video_is_put_inside_a_gap(tmp_path):
    times_s, after_gaps = read(make_clip(tmp_path / "fields.ts", EVENTS, "-flags", "+ildct+ilme"))
    np.testing.assert_allclose(times_s[::2], EVENT_TIMES_S, atol=2e-3)
    np.testing.assert_allclose(times_s[1::2], EVENT_TIMES_S + 0.05, atol=2e-3)
    assert after_gaps == [61, 121]


@pytest.mark.parametrize(
    "delay_s",
    ["N*7.9", "N*7.9+gte(N,40)*8", "(clip(N,30,40)-30)*20", "N*2+sin(N*N)"],
    ids=["time lapse", "time lapse that loses a frame", "idling camera", "uneven and slow"],
)
def test_a_slow_camera_has_no_gaps(tmp_path, delay_s):
    path = make_clip(tmp_path / "slow.mkv", delay_s)
    times_s, after_gaps = read(path)
    np.testing.assert_allclose(times_s, frame_times(path), atol=2e-3)
    assert not after_gaps


@pytest.mark.parametrize(("index", "error_s"), [(40, 5000), (40, -20), (40, 2), (89, 5000)])
def test_one_corrupt_stamp_is_no_gap(tmp_path, index, error_s):
    clean = make_clip(tmp_path / "clean.ts", 0, "-bf", 0)
    with av.open(str(clean)) as original, av.open(str(tmp_path / "corrupt.ts"), "w") as corrupt:
        stream = corrupt.add_stream_from_template(original.streams.video[0])
        for count, packet in enumerate(islice(original.demux(), 90)):
            # All are shown later, since the muxer refuses one that is shown before it is decoded.
            packet.pts += round((30 + error_s * (count == index)) / packet.time_base)
            packet.stream = stream
            corrupt.mux(packet)
    times_s, after_gaps = read(tmp_path / "corrupt.ts")
    np.testing.assert_allclose(times_s, np.arange(90) / 10, atol=2e-3)
    assert not after_gaps


def test_a_corrupt_stamp_beside_a_gap_and_a_clock_that_is_set():
    stamps_s = [0, 1, 2, 9000, 604, 605, 606, 1.8e9, 1.8e9 + 1]
    timed = list(Clock(1.0).timed(enumerate(stamps_s)))
    assert [each.time_s for each in timed] == [0, 1, 2, 3, 604, 605, 606, 607, 608]
    assert [each.gap_s for each in timed if each.gap_s] == [600]


@pytest.mark.parametrize(
    ("offsets_s", "gap_s"),
    [((95_438, 95_447), 0), ((9000, 0), 0), ((60_000, 0), 0), ((0, 9009), 9000)],
    ids=["wrap-around", "restart", "late restart", "gap"],
)
def test_joined_transport_streams(tmp_path, offsets_s, gap_s):
    parts = [make_clip(tmp_path / f"{each}.ts", 0, "-output_ts_offset", each) for each in offsets_s]
    (tmp_path / "both.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    times_s, after_gaps = read(tmp_path / "both.ts")
    wanted_s = np.arange(180) / 10 + np.repeat([0, gap_s], 90)
    np.testing.assert_allclose(times_s, wanted_s, atol=0.21)  # FFmpeg delays a part from 0
    assert after_gaps == [91] * bool(gap_s)


def test_watching_skips_the_gaps(tmp_path):
    path = make_clip(tmp_path / "events.mp4", EVENTS)
    started_s = time.monotonic()
    with open_source(path, start_s=125.5, duration_s=7201) as source:
        summary = Run(Pipeline(detector=nobody), source, None, paced=True).execute()
    assert summary["frames"] == 10
    assert 0.7 < time.monotonic() - started_s < 20


@pytest.mark.parametrize(
    ("gap_s", "start_s"), [(7200, 0), (50_000, 0), (3 * 86_400, 0), (7200, 100)]
)
def test_the_video_and_its_sound_keep_their_times(tmp_path, gap_s, start_s):
    beeps = "aevalsrc='0.5*sin(3000*t)*between(mod(t,3),1,1.5)':d=9"
    inputs = "-f", "lavfi", "-i", "testsrc2=s=64x64:r=10:d=9", "-f", "lavfi", "-i", beeps
    delayed = f"setpts='PTS+gte(T,3)*{gap_s}/TB'"
    codecs = "-c:v", "libx264", "-c:a", "pcm_s16le", "-fps_mode", "passthrough"
    ffmpeg(*inputs, "-vf", delayed, "-af", f"a{delayed}", *codecs, tmp_path / "beeps.mkv")
    with open_source(tmp_path / "beeps.mkv", start_s=start_s) as source:
        Run(Pipeline(detector=nobody), source, RunFolder(tmp_path / "run")).execute()

    video = tmp_path / "run/annotated.mp4"
    np.testing.assert_allclose(
        frame_times(video)[-60:], gap_s + 3 - start_s + np.arange(60) / 10, atol=2e-3
    )
    with av.open(str(video)) as container:
        sounds = list(container.decode(audio=0))
    loud_s = np.array([sound.time for sound in sounds if sound.to_ndarray().max() > 0.1])
    beeps_s = loud_s[np.diff(loud_s, prepend=-9) > 1] + start_s
    wanted_s = [each for each in (1, gap_s + 4, gap_s + 7) if each > start_s]
    np.testing.assert_allclose(beeps_s, wanted_s, atol=0.05, rtol=0)
    assert len(sounds) < 500, "the gap was filled with silence"


def test_a_run_lists_its_gaps_and_its_report_leaves_them_out(small_clip, tmp_path):
    delayed = "-vf", "setpts='PTS+gte(T,4)*7200/TB'", "-fps_mode", "passthrough"
    ffmpeg("-i", small_clip, *delayed, "-preset", "ultrafast", tmp_path / "events.mp4")
    run = tmp_path / "run"
    assert "7200 s in 1 span" in stridecast("run", tmp_path / "events.mp4", "-o", run).stdout
    summary = summary_of(run)
    assert summary["gaps_s"] == [[4, 7204]]
    assert summary["duration_s"] == 7208
    assert summary["source_fps"] == 15
    assert summary["ground"] == "estimated"
    rows = table(run / "tracks.csv")
    np.testing.assert_allclose(rows["time_s"][rows["frame"] == 120], 7207.933, atol=1e-3)

    finished = FinishedRun(run)
    people, edges_s = people_per_bin(finished.tracks, summary, Gaps(summary["gaps_s"]))
    assert edges_s[-1] == pytest.approx(8)
    assert people.min() > 3
    assert people.mean() == pytest.approx(len(rows) / 120, rel=0.02)
    html = report_html(finished)
    assert "<dd>2:00:08</dd>" in html
    assert "<dd>0:00:08</dd>" in html
    assert "<td>0:00:04</td><td>2:00:04</td>" in html
