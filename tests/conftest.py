"""Clips, finished runs and a browser, each made once and shared."""

import os
import shutil
import subprocess
import sys

import pytest
from common import SHARED, TOOLS, VIDEO, clip, pets_options
from helpers import ffmpeg, need, stridecast
from hypothesis import settings

from pipeline import load_calibration, open_source
from pipeline.core.assets import asset
from pipeline.research.rendering.scenes import Plaza

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ.setdefault("STRIDECAST_CACHE", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def shared():
    need(SHARED.is_dir(), "the shared data (set STRIDECAST_SHARED)")
    return SHARED


@pytest.fixture(scope="session")
def pets_run(shared, tmp_path_factory):
    from pets import PETS_ZONES

    folder = tmp_path_factory.mktemp("pets")
    stridecast("run", *pets_options(), "--config", PETS_ZONES, "-o", folder)
    return folder


@pytest.fixture(scope="session")
def demo_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    stridecast("demo", "--duration", 12, "-o", folder)
    return folder


@pytest.fixture(scope="session")
def plaza():
    return Plaza((640, 480), elevation_deg=35, distance_m=18, px_per_m=45)


@pytest.fixture(scope="session")
def small_clip(tmp_path_factory):
    """Eight seconds of the demo at 640x360, as a camera would send it."""
    path = tmp_path_factory.mktemp("small") / "small.mp4"
    encoding = "-t 8 -vf scale=640:360 -g 15 -bf 0 -preset veryfast"
    ffmpeg("-i", asset("demo/plaza.mp4"), *encoding.split(), path)
    return path


@pytest.fixture(scope="session")
def awkward(shared, tmp_path_factory):
    need(shutil.which("ffmpeg"), "ffmpeg")
    folder = tmp_path_factory.mktemp("awkward")
    subprocess.run(["bash", TOOLS / "make_awkward_clips.sh", folder], check=True)
    return folder


@pytest.fixture(scope="session")
def hard_tables(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tables")
    subprocess.run([sys.executable, TOOLS / "make_hard_tables.py", folder], check=True)
    return folder


@pytest.fixture(scope="session")
def pets_images(shared):
    """The first 20 s of PETS, at 7 frames a second."""
    with open_source(clip("pets09_s2l1"), fps=7, duration_s=20) as source:
        return [frame.image for frame in source]


@pytest.fixture(scope="session")
def pets_ground(shared):
    return load_calibration(VIDEO / "pets09_s2l1/points.csv")


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    need(shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        yield launched
        launched.close()
