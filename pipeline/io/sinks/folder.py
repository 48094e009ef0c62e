"""A run's folder: one run writes there at a time, and earlier results outlast a failure."""

import os
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4

from pipeline.core.files import replacing, write_atomically, writing
from pipeline.errors import InputError, OutputError
from pipeline.io.sinks import listing, locks
from pipeline.io.sinks.listing import SUMMARY, read_summary, write_summary

_RUN_FILES = (
    "tracks.csv",
    "forecasts.csv",
    "mixtures.jsonl",
    "events.csv",
    "zones.csv",
    "calibration.toml",
    "scene.jpg",
    "annotated.mp4",
)


def unused_folder(name: str) -> Path:
    """A new folder under `runs/`. It is made at once, so that two runs cannot pick the same one."""
    with writing(Path("runs", name)):
        return listing.new_folder(Path("runs", name))


class RunFolder:
    """Making one only checks that the run may use the folder. Nothing changes there until `begin`.

    `inputs` are the files that the run reads, which are never replaced.
    """

    def __init__(self, path: Path, overwrite: bool = False, inputs: Collection[Path] = ()) -> None:
        self.path = path
        self.location = path  # of this run's files: a subfolder, while `path` has an earlier run's
        self.files = [SUMMARY]
        self._overwrite = overwrite
        self._inputs = inputs
        self._run_id: str | None = uuid4().hex
        self._sizes: dict[str, int | None] = {}  # of this run's files, once they have been seen
        self._lock = ExitStack()
        with writing(path):
            if path.exists() and not path.is_dir():
                raise InputError(f"{path} is a file; give a folder with -o.")
            locks.refuse_if_in_use(path)
            self._check_usable()

    @classmethod
    def reopen(cls, path: Path, summary: dict[str, Any]) -> "RunFolder":
        """The run that this summary was read from, to which an export or a report may be added."""
        folder = cls.__new__(cls)
        folder.path = folder.location = path
        folder.files = summary["files"]
        folder._run_id = summary.get("run_id")
        folder._sizes = {}
        return folder

    def begin(self, summary: dict[str, Any], live: bool = False) -> None:
        """Take the folder until `release`, and write the first summary.

        An earlier run stays where it is, and this one goes into a subfolder. Other programs follow
        the files of a `live` run, so there it is the earlier run that steps aside.
        """
        with ExitStack() as lock:
            lock.enter_context(locks.using(self.path))
            with writing(self.path), locks.changing_summary(self.path):
                self._check_usable()  # again, since another run may have come and gone
                has_earlier_run = (self.path / SUMMARY).exists()
                if has_earlier_run and live:
                    listing.move_run(self.path, listing.new_folder(self.path / listing.PREVIOUS))
                elif has_earlier_run:
                    self.location = listing.new_folder(self.path / listing.UNFINISHED)
                self._write_summary(summary)
            self._lock = lock.pop_all()

    def claim(self, name: str) -> Path:
        """The path for a file of this run, once the summary lists it."""
        if name in self._sizes:
            self._check_intact()
        else:
            self._list(name)
            self._sizes[name] = None
        return self.location / name

    def let_go(self, name: str) -> None:
        """Say that a file is finished, so that the user may take it away during the run."""
        self._sizes.pop(name, None)

    def save(self, name: str, content: bytes) -> Path:
        """Claim a file and write it whole."""
        path = self.claim(name)
        write_atomically(path, content)
        self._sizes[name] = len(content)
        return path

    @contextmanager
    def adding(self, name: str) -> Iterator[Path]:
        """A path to write to. It becomes that file, if the folder then still holds this run."""
        path = self.location / name
        with writing(path), replacing(path) as partial:
            yield partial
            self._list(name)

    def summarise(self, summary: dict[str, Any]) -> None:
        """Replace the figures in `summary.json`."""
        with self._changing_summary():
            self._write_summary(summary)

    def finish(self, summary: dict[str, Any]) -> None:
        """Write the last summary of a run that reached its end, and drop the earlier results."""
        with self._changing_summary(), writing(self.path):
            for name in self._sizes:
                if not (self.location / name).exists():
                    raise self._tampered_with(self.location / name)
            self._write_summary(summary)
            if self.location != self.path:
                with locks.changing_summary(self.path):
                    listing.move_run(self.location, self.path)
                self.location = self.path
        if self._overwrite:
            for spare in listing.spare_folders(self.path):
                listing.delete_run(spare)

    def release(self) -> None:
        """Let other runs use the folder."""
        self._lock.close()

    def _list(self, name: str) -> None:
        path = self.location / name
        with self._changing_summary() as stored:
            if name in self.files:
                return
            if os.path.lexists(path):
                raise OutputError(
                    f"{path} was not written by this run, so it will not be replaced; move it away."
                )
            self.files.append(name)
            write_summary(self.location, stored, self.files)

    def _write_summary(self, summary: dict[str, Any]) -> None:
        write_summary(self.location, summary | {"run_id": self._run_id}, self.files)

    @contextmanager
    def _changing_summary(self) -> Iterator[dict[str, Any]]:
        """The summary as it is on disk, where a run and a report may both be adding files."""
        self._check_intact()  # first, because locking would make a deleted folder again
        with locks.changing_summary(self.location):
            stored = self._check_intact()
            self.files = stored["files"]
            yield stored

    def _check_intact(self) -> dict[str, Any]:
        """Returns the stored summary, unless it is not this run's or a file has lost content."""
        try:
            stored = read_summary(self.location)
        except InputError:
            raise self._tampered_with(self.path) from None
        if stored.get("run_id") != self._run_id:
            raise self._tampered_with(self.path)
        for name, earlier_size in self._sizes.items():
            size = _size_of(self.location / name)
            if earlier_size is not None and (size is None or size < earlier_size):
                raise self._tampered_with(self.location / name)
            self._sizes[name] = size
        return stored

    def _tampered_with(self, path: Path) -> OutputError:
        return OutputError(
            f"{path} was emptied, moved or replaced while it was in use, so results are lost; "
            "run the command again."
        )

    def _check_usable(self) -> None:
        path = self.path
        earlier = listing.listed_files(path)
        if (path / SUMMARY).exists() and not self._overwrite:
            raise InputError(
                f"{path} holds an earlier run; "
                "choose another folder, or replace it with --overwrite."
            )
        for name in _RUN_FILES:
            if name not in earlier and os.path.lexists(path / name):
                raise InputError(
                    f"{path / name} was not written by a run, so it will not be replaced; "
                    "move it, or choose another folder."
                )
        for folder in (path, *listing.spare_folders(path)):
            for name in (SUMMARY, *listing.listed_files(folder)):
                self._refuse_input(folder / name)

    def _refuse_input(self, file: Path) -> None:
        if file.exists() and any(
            os.path.exists(one) and one.samefile(file) for one in self._inputs
        ):
            raise InputError(
                f"{file} is an input of this run, so it will not be replaced; "
                "choose another folder."
            )


def _size_of(file: Path) -> int | None:
    try:
        return file.stat().st_size
    except OSError:
        return None
