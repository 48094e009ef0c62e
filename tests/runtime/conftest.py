"""A clip that lasts long enough to be interrupted."""

import pytest
from helpers import ffmpeg


@pytest.fixture(scope="session")
def long_clip(small_clip, tmp_path_factory):
    path = tmp_path_factory.mktemp("long") / "long.mp4"
    ffmpeg("-stream_loop", 200, "-i", small_clip, "-c", "copy", path)
    return path
