"""Reads a table that a run may still be writing, or was killed while writing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def whole_rows(path: Path, is_complete: bool) -> Iterator[Path]:
    """The table or, for an incomplete run, a copy without a last row that is only partly there."""
    if is_complete or not path.is_file():
        yield path
        return
    with TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        with path.open("rb") as original, copy.open("wb") as file:
            file.writelines(line for line in original if line.endswith(b"\n"))
        yield copy
