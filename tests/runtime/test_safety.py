"""Nothing is lost, overwritten or sent anywhere, however a run ends."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
from importlib.metadata import version

import numpy as np
import pytest
from common import ROOT, YOLO
from helpers import frame_times, refusal, running, stridecast, summary_of, table, wait_for

from pipeline import InputError, Pipeline, Settings, load_calibration, load_forecaster, open_source
from pipeline.apps.cli.main import _explain
from pipeline.detection.person_model import PersonModel
from pipeline.io.sinks.base import Sink
from pipeline.io.sinks.folder import RunFolder
from pipeline.io.sinks.video import VideoSink
from pipeline.io.video.pictures import FrameConverter
from pipeline.runtime.run import Run


class FrameCounter(Sink):
    frames = 0

    def write(self, result, image):
        self.frames += 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_or_interrupted_run_leaves_usable_files(long_clip, tmp_path, number):
    tracks = tmp_path / "tracks.csv"
    with running("run", long_clip, "-o", tmp_path) as process:
        wait_for(lambda: tracks.exists() and tracks.stat().st_size > 200_000)
        process.send_signal(number)
        status = process.wait(10)
    summary = summary_of(tmp_path)
    last_frame = table(tracks)["frame"][-1]
    frames = len(frame_times(tmp_path / "annotated.mp4"))
    assert not summary["complete"]
    assert len(table(tmp_path / "forecasts.csv")) % 12 == 0
    assert frames > last_frame - 45
    if number == signal.SIGINT:
        assert status == 3 and summary["frames"] == frames == last_frame
    stridecast("report", tmp_path)


@pytest.mark.parametrize("options", [[], ["--no-video"]])
def test_a_full_disk_ends_the_run_with_one_line(long_clip, demo_run, tmp_path, options):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000))

    line = refusal("run", long_clip, *options, "-o", tmp_path, status=3, preexec_fn=small_disk)
    assert "cannot be written" in line
    assert not summary_of(tmp_path)["complete"]
    assert (tmp_path / "forecasts.csv").read_text().endswith("\n")


def test_an_unwritable_folder_gets_one_line(small_clip, tmp_path):
    (tmp_path / "file").touch()
    assert "cannot be written" in refusal("run", small_clip, "-o", tmp_path / "file/run", status=3)


@pytest.mark.parametrize(
    ("stage", "method"),
    [
        (FrameConverter, "__call__"),
        (PersonModel, "__call__"),
        (Pipeline, "step"),
        (VideoSink, "write"),
    ],
)
def test_a_failure_in_any_thread_ends_the_run(long_clip, tmp_path, monkeypatch, stage, method):
    run = Run(Pipeline(), open_source(long_clip), RunFolder(tmp_path))
    delivered = FrameCounter()
    original = getattr(stage, method)

    def failing(*arguments):
        if delivered.frames > 20:
            raise ZeroDivisionError
        return original(*arguments)

    monkeypatch.setattr(stage, method, failing)
    with pytest.raises(ZeroDivisionError):
        run.execute([delivered])
    assert not {"decode", "step"} & {thread.name for thread in threading.enumerate()}
    assert not summary_of(tmp_path)["complete"]
    assert len(frame_times(tmp_path / "annotated.mp4")) >= 20


def test_only_our_own_files_are_replaced_and_only_when_asked(demo_run, small_clip, tmp_path):
    run = shutil.copytree(demo_run, tmp_path / "run")
    (run / "notes.txt").write_text("mine")
    before = {path.name: path.read_bytes() for path in run.iterdir()}
    assert "--overwrite" in refusal("run", small_clip, "-o", run)
    assert "is an input" in refusal("run", run / "annotated.mp4", "-o", run, "--overwrite")
    assert "does not exist" in refusal("run", "absent.mp4", "-o", run, "--overwrite")
    assert "will not be replaced" in refusal(
        "export", run, "--format", "mot", "-o", run / "notes.txt", "--overwrite"
    )
    assert {path.name: path.read_bytes() for path in run.iterdir()} == before

    stridecast("run", small_clip, "--no-video", "--duration", 2, "-o", run, "--overwrite")
    assert (run / "notes.txt").read_text() == "mine"
    assert not (run / "annotated.mp4").exists()
    assert not (run / "events.csv").exists()
    (run / "annotated.mp4").write_text("mine too")
    assert "was not written by a run" in refusal("run", small_clip, "-o", run, "--overwrite")


def test_each_run_without_a_folder_gets_a_new_one(small_clip, tmp_path):
    for _ in range(2):
        stridecast("run", small_clip, "--duration", 1, cwd=tmp_path)
    assert sorted(path.name for path in (tmp_path / "runs").iterdir()) == ["small", "small-2"]


AUDITED = """
import sys
NETWORK = ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto")
def refuse(event, arguments):
    if event in NETWORK or (event == "subprocess.Popen" and "install" in str(arguments[1])):
        print("FORBIDDEN", event, arguments, file=sys.__stdout__, flush=True)
        raise OSError(event)
sys.addaudithook(refuse)
from pipeline.apps.cli.main import main
main()
"""


@pytest.mark.parametrize("detector", ["topview", YOLO])
def test_a_first_run_opens_no_connection_and_installs_nothing(
    request, small_clip, tmp_path, detector
):
    if detector == YOLO:
        request.getfixturevalue("shared")
    clean = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "PYTHONPATH": str(ROOT)}
    options = ["--detector", detector, "--duration", "1", "-o", tmp_path / "run"]
    command = [sys.executable, "-c", AUDITED, "run", small_clip, *options]
    done = subprocess.run(command, env=clean, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "FORBIDDEN" not in done.stdout and summary_of(tmp_path / "run")["complete"]
    assert {path.name for path in tmp_path.iterdir()} <= {".cache", "run"}


def test_the_model_cache_is_shared_rebuilt_and_optional(small_clip, tmp_path):
    def command(name):
        return "run", small_clip, "--duration", 3, "--no-video", "-o", tmp_path / name

    cache = {"STRIDECAST_CACHE": str(tmp_path / "cache")}
    with (
        running(*command("first"), env=cache) as first,
        running(*command("second"), env=cache) as second,
    ):
        assert first.wait(200) == second.wait(200) == 0

    damaged = {}
    for number, path in enumerate((tmp_path / "cache").iterdir()):
        content = path.read_bytes()
        middle = len(content) // 2
        with_hole = content[:middle] + bytes(64) + content[middle + 64 :]
        damaged[path] = content[:100] if number == 1 else with_hole
        path.write_bytes(damaged[path])
    stridecast(*command("rebuilt"), env=cache)
    assert len(damaged) == 4
    assert all(path.read_bytes() != content for path, content in damaged.items())

    (tmp_path / "home").touch()  # nothing can be made under a file, even by root
    no_cache = {"STRIDECAST_CACHE": "", "XDG_CACHE_HOME": "", "HOME": str(tmp_path / "home")}
    stridecast(*command("homeless"), env=no_cache)
    names = ("first", "second", "rebuilt", "homeless")
    assert len({(tmp_path / name / "forecasts.csv").read_text() for name in names}) == 1


def test_help_and_a_warm_run_import_nothing_heavy(small_clip, demo_run, tmp_path):
    def imported(*arguments):
        profile = stridecast(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        return {line.split("|")[-1].strip() for line in profile.splitlines()}

    assert "numpy" not in imported("--help") | imported("--version")
    by_a_run = imported("run", small_clip, "--duration", 1, "-o", tmp_path)
    assert not {"torch", "ultralytics", "matplotlib", "skimage", "timm"} & by_a_run


def test_version():
    assert stridecast("--version").stdout == f"stridecast {version('stridecast')}\n"


WITHOUT_MODULE = """
import sys
sys.modules[sys.argv.pop(1)] = None  # importing it now fails, as if it were not installed
from pipeline.apps.cli.main import main
main()
"""


@pytest.mark.parametrize(
    ("module", "start", "status", "words"),
    [
        ("skimage", "topview", 2, "needs scikit-image; install"),
        ("timm", "imagenet", 2, "needs timm; install"),
        ("torch", "topview", 1, "Unexpected ModuleNotFoundError"),
    ],
)
def test_a_missing_train_extra_gets_one_line(tmp_path, module, start, status, words):
    training = ["train", "detector", "--from", start, "--steps", "1", "-o", "new.safetensors"]
    command = [sys.executable, "-c", WITHOUT_MODULE, module, *training]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    (line,) = done.stderr.splitlines()
    assert done.returncode == status
    assert words in line
    assert ("[train]" in line) == (status == 2)


def test_the_extra_is_named_wherever_its_import_fails():
    status, message = _explain(ModuleNotFoundError(name="skimage.data"))
    assert status == 2
    assert "needs scikit-image; install the train extra" in message


def test_files_of_format_version_1_still_open(tmp_path):
    stored = ROOT / "tests/format_1"
    assert Settings.load(stored / "settings.toml").zones[0].name == "Emblem"

    calibration = stored / "run/calibration.toml"
    centre_m = load_calibration(calibration).to_metres(np.array([[640.0, 360]]))
    np.testing.assert_allclose(centre_m, [[0, 0]], atol=1e-6)

    forecaster = load_forecaster(stored / "rnn.safetensors")
    for tick in range(8):
        forecasts = forecaster.update(0.4 * tick, [1], [[0.5 * tick, 0]])
    assert forecasts.path_m[0, -1] == pytest.approx([9.5, 0], abs=1)

    shutil.copytree(stored / "run", tmp_path / "run")
    stridecast("report", tmp_path / "run")
    stridecast("export", tmp_path / "run", "--format", "mot")
    exported = np.loadtxt(tmp_path / "run/mot.txt", delimiter=",")
    assert len(exported) == len(table(stored / "run/tracks.csv"))

    newer = tmp_path / "newer.toml"
    newer.write_text(calibration.read_text().replace("format_version = 1", "format_version = 2"))
    with pytest.raises(InputError, match="upgrade"):
        load_calibration(newer)
