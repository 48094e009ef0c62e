"""A run folder's summary, which lists the files that Stridecast wrote. Only those are touched."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from pipeline.core.documents import check_format_version
from pipeline.core.files import write_atomically
from pipeline.errors import InputError, OutputError
from pipeline.io.sinks.locks import RUN_LOCK, SUMMARY_LOCK

FORMAT_VERSION = 1
SUMMARY = "summary.json"
# While one run replaces another, one of the two is in a subfolder whose name starts like this.
UNFINISHED = "overwrite-unfinished"
PREVIOUS = "overwrite-previous"
_SPARE_NAME = re.compile(rf"({UNFINISHED}|{PREVIOUS})(-\d+)?")
_MOVING = {"complete": False, "problem": "It was stopped while one run replaced another."}


def read_summary(folder: Path) -> dict[str, Any]:
    """The `summary.json` of a run that this release can open."""
    try:
        summary = json.loads((folder / SUMMARY).read_text("utf-8"))
        version = int(summary["format_version"])
        summary["files"] = list(summary["files"])
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(
            f"{folder} is not a run folder: it has no summary.json from Stridecast; "
            "give a folder that a run wrote."
        ) from None
    check_format_version(folder, version, FORMAT_VERSION)
    return summary


def write_summary(folder: Path, summary: dict[str, Any], files: list[str]) -> None:
    """Replace `summary.json`, adding the format's version and the list of files."""
    document = {"format_version": FORMAT_VERSION, **summary, "files": files}
    write_atomically(folder / SUMMARY, json.dumps(document, indent=1).encode())


def listed_files(folder: Path) -> list[str]:
    """The names that a folder's summary lists and that are there, apart from the summary's own."""
    if not (folder / SUMMARY).exists():
        return []
    present = set(os.listdir(folder)) - {SUMMARY}
    return [name for name in read_summary(folder)["files"] if name in present]


def new_folder(wanted: Path) -> Path:
    """Makes that folder or, if it exists, one with a number added. No two callers get the same."""
    path = wanted
    number = 1
    while True:
        try:
            path.mkdir(parents=True)
            return path
        except FileExistsError:
            number += 1
        path = wanted.with_name(f"{wanted.name}-{number}")


def move_run(origin: Path, target: Path) -> None:
    """Move a run's files into a folder, in place of those of any run that is there.

    At every moment each file is listed, and no summary has figures for files that are not there.
    """
    summary = read_summary(origin)
    names = listed_files(origin)
    replaced = listed_files(target)
    for name in names:
        if name not in replaced and os.path.lexists(target / name):
            raise OutputError(
                f"{target / name} was not written by a run, so it will not be replaced; "
                f"the new results are in {origin}."
            )
    write_summary(target, _MOVING, [SUMMARY, *sorted({*names, *replaced})])
    write_summary(origin, summary | _MOVING, summary["files"])
    for name in replaced:
        (target / name).unlink()
    for name in names:
        (origin / name).replace(target / name)
    write_summary(target, summary, summary["files"])
    (origin / SUMMARY).unlink()


def spare_folders(folder: Path) -> list[Path]:
    """The subfolders in which overwriting has left runs."""
    named = (path for path in folder.glob("*") if _SPARE_NAME.fullmatch(path.name))
    return [path for path in named if not path.is_symlink()]


def delete_run(folder: Path) -> None:
    """Delete what a run wrote, and then the folder unless something else is in it."""
    with suppress(OSError, InputError):  # what is left does no harm
        partial = [file.name for file in folder.glob(".*.partial")]
        for name in (*listed_files(folder), *partial, RUN_LOCK, SUMMARY_LOCK, SUMMARY):
            (folder / name).unlink(missing_ok=True)
        folder.rmdir()
