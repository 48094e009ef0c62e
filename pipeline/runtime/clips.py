"""Finds the clips under a folder."""

from collections.abc import Iterator
from pathlib import Path

from pipeline.errors import InputError
from pipeline.io.sinks.listing import read_summary

_CLIP_SUFFIXES = {
    *(".mp4", ".m4v", ".mov", ".3gp", ".avi", ".mkv", ".webm", ".ogv", ".flv", ".wmv", ".asf"),
    *(".ts", ".mts", ".m2ts", ".mpg", ".mpeg", ".mxf", ".dav"),
    *(".h264", ".264", ".h265", ".265", ".hevc", ".mjpeg", ".mjpg"),  # with no container
}


def find_clips(
    folder: Path, output: Path, above: tuple[Path, ...] = ()
) -> Iterator[tuple[Path, str | None]]:
    """Each clip with None, and each place that may hide clips with why it cannot be searched.

    Links are followed. `output` is left out. `above` holds the real folders on the way here.
    """
    real = folder.resolve()
    is_loop = any(each.is_relative_to(real) for each in above)
    if is_loop or real.is_relative_to(output):
        return
    try:
        entries = sorted(folder.iterdir())
        subfolders = {path for path in entries if path.is_dir()}
    except OSError as error:
        yield folder, f"It cannot be read ({error.strerror}); check its permissions."
        return
    for path in entries:
        if path in subfolders:
            yield from find_clips(path, output, (*above, real))
        elif path.name.startswith("."):
            continue
        elif path.is_symlink() and not path.exists():
            yield path, "It is a link to nothing; mount what it points to, or remove it."
        elif _is_clip(path):
            yield path, None


def _is_clip(path: Path) -> bool:
    """An earlier run's annotated video is not one."""
    if path.suffix.lower() not in _CLIP_SUFFIXES:
        return False
    try:
        return path.name not in read_summary(path.parent)["files"]
    except InputError:  # not a run's folder
        return True
