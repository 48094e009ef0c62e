"""An interrupted run tells the truth, and no run destroys another."""

import json
import shutil
import signal

import numpy as np
import pytest
from common import ROOT
from helpers import refusal, running, summary_of, table, wait_for

from pipeline import Detections, InputError, Pipeline, Settings, open_source
from pipeline.apps.cli.review import export, report
from pipeline.apps.review.finished import FinishedRun
from pipeline.errors import OutputError
from pipeline.io.sinks.base import Sink
from pipeline.io.sinks.folder import RunFolder
from pipeline.research.evaluation.tracks import evaluate_tracks
from pipeline.runtime.offline import forecast_file, track_file
from pipeline.runtime.run import Run


class AtFrame(Sink):
    """Does something in the middle of a run."""

    def __init__(self, number, action):
        self.number = number
        self.action = action

    def write(self, result, image):
        if result.frame.number == self.number:
            self.action()


def one_walker(frame):
    return Detections.from_boxes([[9 * frame.number, 100, 9 * frame.number + 30, 180]], [0.9])


def quick_run(clip, path, *sinks, overwrite=False):
    """Two seconds, in this process."""
    folder = RunFolder(path, overwrite)
    with open_source(clip, duration_s=2) as source:
        return Run(Pipeline(detector=one_walker), source, folder).execute(sinks)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("[!.]*") if path.is_file()}


def has_frames(folder):
    return (folder / "summary.json").exists() and summary_of(folder)["frames"]


@pytest.fixture
def earlier(tmp_path):
    """A finished run of the first release, with a file of the user's own."""
    folder = shutil.copytree(ROOT / "tests/format_1/run", tmp_path / "run")
    (folder / "notes.txt").write_text("mine")
    return folder


def test_a_run_in_progress_keeps_its_folder_and_its_summary(long_clip, small_clip, tmp_path):
    with running("run", long_clip, "-o", tmp_path) as process:
        wait_for(lambda: has_frames(tmp_path) > 100)
        assert "in use by another run" in refusal("run", small_clip, "-o", tmp_path, "--overwrite")
        opened_early = FinishedRun(tmp_path)
        wait_for(lambda: has_frames(tmp_path) > opened_early.summary["frames"])
        frames = has_frames(tmp_path)
        with opened_early.folder.adding("report.html") as partial:
            partial.write_text("from a slow report")
        assert has_frames(tmp_path) >= frames
        export(tmp_path, "mot")
        frames = has_frames(tmp_path)
        wait_for(lambda: has_frames(tmp_path) > frames)
        process.kill()
        process.wait()

    # The summary was written with the last rows, and still lists what was added.
    summary = summary_of(tmp_path)
    rows = table(tmp_path / "tracks.csv")
    assert not summary["complete"]
    assert summary["frames"] == rows["frame"][-1]
    assert summary["duration_s"] == pytest.approx(summary["frames"] / 15, abs=2e-3)
    assert summary["people"] == len(set(rows["id"]))
    assert {"report.html", "mot.txt"} <= set(summary["files"])
    assert quick_run(small_clip, tmp_path, overwrite=True)["complete"], "the lock outlived its run"
    assert {path.name for path in tmp_path.iterdir()} == set(summary_of(tmp_path)["files"])


def test_the_first_rows_come_with_a_summary_and_the_duration_is_whole(small_clip, tmp_path):
    seen = []
    summary = quick_run(small_clip, tmp_path, AtFrame(1, lambda: seen.append(has_frames(tmp_path))))
    assert seen == [1]
    assert summary["duration_s"] == 2
    report(tmp_path)
    assert "<dd>0:00:02</dd>" in (tmp_path / "report.html").read_text()


def test_tables_last_as_long_as_their_frames(tmp_path):
    frames = np.arange(1, 51)
    boxes = [f"{frame},-1,{5 * frame},100,30,80,0.9" for frame in frames]
    (tmp_path / "det.txt").write_text("\n".join(boxes))
    settings = Settings().changed({"source": {"fps": 10}})
    assert track_file(tmp_path / "det.txt", RunFolder(tmp_path / "a"), settings)["duration_s"] == 5
    walk = [f"{1000 + frame / 10},1,{frame / 10},0" for frame in frames]
    (tmp_path / "walk.csv").write_text("\n".join(["time_s,id,x_m,y_m", *walk]))
    summary = forecast_file(tmp_path / "walk.csv", RunFolder(tmp_path / "b"), Settings())
    assert summary["duration_s"] == 5


def test_a_kill_between_the_rows_and_the_summary_gives_no_wrong_figure(earlier):
    truth = summary_of(earlier)
    behind = {"complete": False, "frames": 0, "duration_s": 0, "people": 0, "ground": None}
    (earlier / "summary.json").write_text(json.dumps(truth | behind))
    whole = (earlier / "tracks.csv").read_text()
    (earlier / "tracks.csv").write_text(f"{whole}9,0.5333,99,12")
    report(earlier)
    html = (earlier / "report.html").read_text()
    assert f"People tracked</dt><dd>{truth['people']}</dd>" in html
    assert "<dd>0:00:01</dd>" in html
    assert "no ground plane" not in html

    (earlier / "tracks.csv").write_text(whole.splitlines(keepends=True)[0])
    with pytest.raises(InputError, match="holds no frame yet"):
        report(earlier)


def test_only_measured_metres_and_processed_frames_are_scored(earlier, tmp_path):
    rows = FinishedRun(earlier).tracks
    ones = np.ones(len(rows))
    truth = np.c_[rows.frames, rows.ids, rows.xywh_px, ones, rows.xy_m + np.array([0.3, 0]), ones]
    np.savetxt(tmp_path / "gt.txt", truth, "%g", ",")

    def scores(**changes):
        (earlier / "summary.json").write_text(json.dumps(summary_of(earlier) | changes))
        return evaluate_tracks(tmp_path / "gt.txt", earlier / "tracks.csv")

    assert scores()["median_ground_error_m"] == pytest.approx(0.3, abs=0.01)
    assert scores(ground="estimated", calibration="estimated")["median_ground_error_m"] is None
    later = truth + np.eye(10)[0] * 100
    np.savetxt(tmp_path / "gt.txt", np.r_[truth, later], "%g", ",")
    assert scores()["MOTA"] == 50
    assert scores(complete=False)["MOTA"] == 100


def test_two_runs_that_both_found_the_folder_free(small_clip, tmp_path):
    second = RunFolder(tmp_path)

    def begin_second():
        with pytest.raises(InputError, match="in use by another run"):
            second.begin({})

    assert quick_run(small_clip, tmp_path, AtFrame(5, begin_second))["complete"]
    with pytest.raises(InputError, match="holds an earlier run"):
        second.begin({})
    assert summary_of(tmp_path)["frames"] == 30


@pytest.mark.parametrize("damage", ["deleted", "replaced", "tracks.csv", "annotated.mp4"])
def test_a_run_that_loses_its_files_fails(small_clip, earlier, tmp_path, damage):
    folder = tmp_path / "new"

    def tamper():
        if "." in damage:
            (folder / damage).unlink()
        else:
            shutil.rmtree(folder)
        if damage == "replaced":
            shutil.copytree(earlier, folder)

    with pytest.raises(OutputError, match="emptied, moved or replaced"):
        quick_run(small_clip, folder, AtFrame(25, tamper))
    if "." in damage:
        assert not summary_of(folder)["complete"]
    else:
        assert contents(folder) == (contents(earlier) if damage == "replaced" else {})


def test_an_export_is_not_added_to_the_run_that_replaced_its_own(small_clip, earlier):
    opened_early = FinishedRun(earlier)
    quick_run(small_clip, earlier, overwrite=True)
    with pytest.raises(OutputError), opened_early.folder.adding("mot.txt") as partial:
        partial.write_text("old tracks")
    assert not (earlier / "mot.txt").exists()


def test_overwrite_keeps_the_earlier_run_until_the_new_one_ends(long_clip, small_clip, earlier):
    before = contents(earlier)
    for number, name in [(signal.SIGKILL, ""), (signal.SIGTERM, "-2")]:
        unfinished = earlier / f"overwrite-unfinished{name}"
        with running("run", long_clip, "-o", earlier, "--overwrite") as process:
            wait_for(lambda unfinished=unfinished: has_frames(unfinished))
            process.send_signal(number)
            printed, _ = process.communicate(timeout=20)
        assert contents(earlier) == before
    assert process.returncode == 3
    assert str(unfinished) in printed
    assert len(FinishedRun(unfinished).tracks)

    with pytest.raises(ZeroDivisionError):
        quick_run(small_clip, earlier, AtFrame(5, lambda: 1 / 0), overwrite=True)
    assert contents(earlier) == before

    quick_run(small_clip, earlier, overwrite=True)
    summary = summary_of(earlier)
    assert summary["complete"] and summary["frames"] == 30
    assert {path.name for path in earlier.iterdir()} == {*summary["files"], "notes.txt"}


def test_overwrite_spares_a_file_that_the_user_made_meanwhile(small_clip, earlier):
    mine = earlier / "scene.jpg"
    summary = summary_of(earlier)
    summary["files"].remove(mine.name)
    (earlier / "summary.json").write_text(json.dumps(summary))
    with pytest.raises(OutputError, match="the new results are in"):
        quick_run(small_clip, earlier, AtFrame(5, lambda: mine.write_text("mine")), overwrite=True)
    assert mine.read_text() == "mine"
    assert summary_of(earlier)["frames"] == 8


def test_a_live_run_is_written_in_place_and_the_earlier_one_set_aside(earlier):
    before = contents(earlier)
    del before["notes.txt"]
    camera = {"camera_driver": "lavfi", "camera_device": "testsrc2=s=64x64:r=30,realtime"}

    def look():
        assert summary_of(earlier)["live"]
        assert (earlier / "overwrite-previous/tracks.csv").read_bytes() == before["tracks.csv"]
        assert summary_of(earlier / "overwrite-previous")["complete"]

    with open_source(0, duration_s=1, **camera) as source:
        run = Run(Pipeline(detector=one_walker), source, RunFolder(earlier, overwrite=True))
        summary = run.execute([AtFrame(2, look)])
    assert summary["complete"] and summary["frames"] > 2
    assert not (earlier / "overwrite-previous").exists()
    assert (earlier / "notes.txt").exists()
