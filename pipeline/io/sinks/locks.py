"""Locks between processes. The system frees them when their holder dies, even by `kill -9`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from pipeline.core.files import writing
from pipeline.errors import InputError

RUN_LOCK = ".run.lock"  # held for as long as a run or a batch writes into a folder
SUMMARY_LOCK = ".summary.lock"  # held for a moment, by whoever changes the summary
_RUN_WAIT_S = 0.5  # outlasts another process that only looks whether the folder is free
_SUMMARY_WAIT_S = 60.0  # outlasts the deleting of a large run on a slow disk


@contextmanager
def using(folder: Path) -> Iterator[None]:
    """Makes the folder, and keeps other runs out of it. Raises `InputError` if one is there."""
    with _locked(folder / RUN_LOCK, _RUN_WAIT_S):
        yield


@contextmanager
def changing_summary(folder: Path) -> Iterator[None]:
    """Keeps a run and a report from undoing each other's changes to the summary."""
    with _locked(folder / SUMMARY_LOCK, _SUMMARY_WAIT_S):
        yield


def refuse_if_in_use(folder: Path) -> None:
    """Raises `InputError` if a run is writing into the folder."""
    if (folder / RUN_LOCK).exists():
        with using(folder):
            pass


@contextmanager
def _locked(file: Path, wait_s: float) -> Iterator[None]:
    lock = FileLock(file, timeout=wait_s)
    with writing(file.parent):
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except Timeout:
            raise InputError(
                f"{file.parent} is in use by another run; "
                "wait for it to end, or choose another folder."
            ) from None
        inode = file.stat().st_ino
    try:
        yield
    finally:
        # Deleted while held, which filelock's waiters notice. In a folder that was emptied
        # meanwhile, the file of that name is another run's.
        with suppress(OSError):
            if file.stat().st_ino == inode:
                file.unlink()
        lock.release()
