"""Folders of clips, on this machine and on a Ray cluster."""

import csv
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress

import psutil
import pytest
from helpers import ffmpeg, refusal, running, stridecast, summary_of, wait_for

from pipeline import InputError
from pipeline.core.assets import asset
from pipeline.runtime.batch import find_jobs, run_jobs

# The head's API server is left out: even with usage statistics off, it asks cloud metadata
# addresses and reports to Ray's makers.
CLUSTER_SCRIPT = """
import sys
from ray._private.node import Node
Node.start_api_server = lambda *_, **__: None

from ray.cluster_utils import Cluster
cluster = Cluster()
node = dict(num_cpus=1, object_store_memory=80 << 20, node_ip_address="127.0.0.1")
cluster.add_node(include_dashboard=False, **node)
cluster.add_node(**node)
print(cluster.address, len(cluster.list_all_nodes()), flush=True)
sys.stdin.read()
"""


@pytest.fixture
def archive(small_clip, tmp_path):
    for camera in ("north", "=south"):
        (tmp_path / "clips" / camera).mkdir(parents=True)
    ffmpeg("-stream_loop", 3, "-i", small_clip, "-c", "copy", tmp_path / "clips/north/day.mp4")
    ffmpeg("-i", small_clip, "-t", 3, "-c", "copy", tmp_path / "clips/=south/day.mp4")
    shutil.copy(asset("demo/calibration.toml"), tmp_path / "clips/north")
    (tmp_path / "clips/north/stridecast.toml").write_text(
        '[ground]\ncalibration = "calibration.toml"\n'
    )
    return tmp_path / "clips"


def statuses(output):
    rows = csv.DictReader((output / "batch.csv").read_text().splitlines())
    return {row["clip"]: row["status"] for row in rows}


def test_a_bad_clip_is_reported_and_only_what_changed_is_redone(archive):
    output = archive / "results"
    (archive / "broken.avi").write_text("not a video")
    assert "broken.avi" in stridecast("batch", archive, "-o", output, status=3).stderr
    assert statuses(output) == {
        "'=south/day.mp4": "done",
        "broken.avi": "failed",
        "north/day.mp4": "done",
    }
    assert summary_of(output / "north/day.mp4")["calibration"] == "measured"
    assert summary_of(output / "=south/day.mp4")["calibration"] == "estimated"

    (archive / "broken.avi").unlink()
    (archive / "=south/day.mp4.toml").write_text("[tracker]\nmemory_s = 1\n")
    stridecast("batch", archive, "-o", output)
    assert statuses(output) == {"'=south/day.mp4": "done", "north/day.mp4": "skipped"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_batch_lists_every_clip(small_clip, long_clip, tmp_path, number):
    clips = tmp_path / "clips"
    output = tmp_path / "results"
    clips.mkdir()
    ffmpeg("-i", small_clip, "-t", 0.3, "-c", "copy", clips / "b.mp4")
    assert [row["status"] for row in run_jobs(find_jobs(clips, output, None, {}), output)] == [
        "done"
    ]
    (clips / "a.mp4").symlink_to(long_clip)
    (clips / "c.mp4").symlink_to(small_clip)

    with running("batch", clips, "-o", output) as batch:
        wait_for((output / "a.mp4/annotated.mp4").exists)
        with pytest.raises(InputError, match="in use by another run"):
            next(run_jobs(find_jobs(clips, output, None, {}), output))
        batch.send_signal(number)
        printed, complaints = batch.communicate(timeout=20)
    assert (batch.returncode, complaints) == (3, "")
    assert "3 not reached" in printed
    assert statuses(output) == {"a.mp4": "pending", "b.mp4": "skipped", "c.mp4": "pending"}
    assert not summary_of(output / "a.mp4")["complete"]


def test_links_are_followed_but_not_round_a_loop(tmp_path):
    clips = tmp_path / "clips"
    output = tmp_path / "results"
    for folder in (clips, output, tmp_path / "disk"):
        folder.mkdir()
        (folder / "day.mp4").touch()
    (clips / "north").symlink_to(tmp_path / "disk")
    (clips / "north/back").symlink_to(clips)
    (clips / "up").symlink_to(tmp_path)
    (clips / "latest").symlink_to(output)
    (clips / "unmounted").symlink_to(tmp_path / "absent")
    jobs = find_jobs(clips, output, None, {})
    assert [job.name for job in jobs] == ["day.mp4", "north/day.mp4", "unmounted"]
    assert jobs[1].output == output / "north/day.mp4"
    assert "link to nothing" in jobs[2].settings


@pytest.fixture
def cluster():
    """Two nodes on loopback, in a process whose children are all ended afterwards."""
    with tempfile.TemporaryDirectory("", "ray", "/tmp", ignore_cleanup_errors=True) as folder:
        environment = os.environ | {
            "HOME": folder,
            "RAY_TMPDIR": folder,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        owner = psutil.Popen([sys.executable, "-c", CLUSTER_SCRIPT], env=environment, **pipes)
        try:
            address, nodes = owner.stdout.readline().split()
            assert address.startswith("127.0.0.1:") and nodes == "2"
            for child in owner.children(recursive=True):
                assert "dashboard.py" not in " ".join(child.cmdline())
            yield address, owner, environment
        finally:
            for process in (*owner.children(recursive=True), owner):
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def test_ray_survives_a_killed_worker_and_equals_a_local_run(archive, cluster, tmp_path):
    address, owner, environment = cluster
    video = tmp_path / "ray/north/day.mp4/annotated.mp4"

    def writer():
        for process in owner.children(recursive=True) if video.exists() else []:
            with suppress(psutil.Error):
                if str(video) in [file.path for file in process.open_files()]:
                    return process
        return None

    with running(
        "batch", archive, "-o", tmp_path / "ray", "--ray", address, env=environment
    ) as batch:
        wait_for(writer, 120).kill()
        assert not summary_of(video.parent)["complete"]
        assert batch.wait(120) == 0, batch.stderr.read()
    stridecast("batch", archive, "-o", tmp_path / "local")
    for path in (
        "north/day.mp4/tracks.csv",
        "north/day.mp4/forecasts.csv",
        "=south/day.mp4/tracks.csv",
    ):
        assert (tmp_path / "ray" / path).read_text() == (tmp_path / "local" / path).read_text()


def test_a_folder_without_clips_is_refused(tmp_path):
    assert "holds no clips" in refusal("batch", tmp_path, "-o", tmp_path / "results")
